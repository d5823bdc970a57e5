"""Filled databases. Each size is filled once in a run, and every board of that size gets a copy."""

import atexit
import json
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from tests.processes import Deployment, postgresql_database

# The largest board takes a minute to fill on a quick machine.
PATIENCE_SECONDS = 900

_filling = threading.Lock()
_originals = ExitStack()
atexit.register(_originals.close)


@contextmanager
def deployment_with(items: int | None, *, postgresql: bool, **env: str) -> Iterator[Deployment]:
    """With no number of items, its database has not even been migrated."""
    with _filling:
        original = None if items is None else _original(items, postgresql)
    with _copy_of(original, postgresql, env) as deployment:
        yield deployment


def inside(deployment: Deployment, function: str, **arguments: object) -> Any:
    """Call `module.function` of this folder in a process that has the deployment's settings."""
    module, _, name = function.partition(".")
    code = (
        f"import json, sys; from benchmarks.{module} import {name}; "
        f"print(json.dumps({name}(**json.load(sys.stdin))))"
    )
    command = ("shell", "--no-imports", "--command", code)
    result = deployment.run(*command, stdin=json.dumps(arguments), patience=PATIENCE_SECONDS)
    return json.loads(result.stdout)


@cache
def _original(items: int, postgresql: bool) -> Deployment:
    deployment = _originals.enter_context(_copy_of(None, postgresql, {}))
    inside(deployment, "seed.fill", items=items)
    return deployment


@contextmanager
def _copy_of(
    original: Deployment | None, postgresql: bool, env: dict[str, str]
) -> Iterator[Deployment]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="dispatcher-bench-")))
        if postgresql:
            template = urlsplit(original.env["DATABASE_URL"]).path[1:] if original else "template1"
            env = env | {"DATABASE_URL": stack.enter_context(postgresql_database(template))}
        deployment = stack.enter_context(Deployment(folder, **env))
        if original:
            shutil.copytree(original.data_dir, deployment.data_dir)
        yield deployment
