"""Google's `fields` parameter, as in `nextPageToken,sessions(id,outputs.pullRequest.url)`."""

import re
from collections import deque
from typing import Any

from backlog.simulator.exchange import Refusal

Path = tuple[str, ...]


def parse(text: str) -> list[Path]:
    """Flatten a mask: `a(b,c.d)` gives (a, b) and (a, c, d)."""
    tokens = deque(re.findall(r"[\w./*]+|\S", text))
    paths = _parse_list(tokens)
    if tokens:
        raise Refusal(400, f"Invalid field selection {text}")
    return paths


def check(mask: list[Path], known: list[Path]) -> None:
    for path in mask:
        if not any(field[: len(path)] == path for field in known):
            raise Refusal(400, f"Invalid field selection {'.'.join(path)}")


def apply(mask: list[Path], value: Any) -> Any:
    if isinstance(value, list):
        return [apply(mask, item) for item in value]
    if () in mask or not isinstance(value, dict):
        return value
    return {
        name: apply(inner, item)
        for name, item in value.items()
        if (inner := [path[1:] for path in mask if path[0] == name])
    }


def _parse_list(tokens: deque[str]) -> list[Path]:
    paths = _parse_field(tokens)
    while _take(tokens, ","):
        paths += _parse_field(tokens)
    return paths


def _parse_field(tokens: deque[str]) -> list[Path]:
    if not tokens:
        raise Refusal(400, "Invalid field selection: a name is missing")
    path = tuple(name for name in re.split(r"[./]", tokens.popleft()) if name != "*")
    if not _take(tokens, "("):
        return [path]
    children = _parse_list(tokens)
    if not _take(tokens, ")"):
        raise Refusal(400, "Invalid field selection: a bracket is not closed")
    return [path + child for child in children]


def _take(tokens: deque[str], expected: str) -> bool:
    found = bool(tokens) and tokens[0] == expected
    if found:
        tokens.popleft()
    return found
