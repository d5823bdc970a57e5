"""docker-compose.yml as Compose reads it, and its own commands run as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests import requirements
from tests.dispatcher.journeys import dispatch_to_the_end, set_up_for_jules, sign_in
from tests.processes import (
    PATIENCE_SECONDS,
    ROOT,
    Server,
    free_port,
    postgresql_database,
    wait_until,
)

SECRETS = {
    "POSTGRES_PASSWORD": "p@ss/word:1",
    "DISPATCHER_SECRET_KEY": "0123456789abcdef" * 4,
    "DISPATCHER_ENCRYPTION_KEY": "fedcba9876543210" * 4,
}
LASTING = {"postgres", "redis", "web", "worker", "beat"}


@pytest.fixture
def config(tmp_path):
    """`config(**VARIABLES)` runs `compose config` with those added to a copy of .env.example."""

    def config_(**variables):
        shutil.copy(ROOT / "docker-compose.yml", tmp_path)
        lines = [f"{name}={value}\n" for name, value in variables.items()]
        (tmp_path / ".env").write_text((ROOT / ".env.example").read_text() + "".join(lines))
        return subprocess.run(
            [*requirements.compose(), "config", "--format", "json"],
            cwd=tmp_path,
            env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
            capture_output=True,
            text=True,
        )

    return config_


def test_it_is_valid_and_exposes_only_the_web_port(config):
    result = config(**SECRETS)
    assert (result.returncode, result.stderr) == (0, "")
    project = json.loads(result.stdout)
    services = project["services"]

    assert set(services) == LASTING | {"migrate"}
    assert {name for name, service in services.items() if "healthcheck" in service} == LASTING
    assert [
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    ] == [("web", "127.0.0.1", "8000")]
    for name in ("web", "worker", "beat"):
        condition = services[name]["depends_on"]["migrate"]["condition"]
        assert condition == "service_completed_successfully"
    [network] = project["networks"]["default"]["ipam"]["config"]
    assert services["web"]["environment"]["FORWARDED_ALLOW_IPS"] == network["subnet"]
    assert services["web"]["environment"]["PGPASSWORD"] == SECRETS["POSTGRES_PASSWORD"]
    assert re.findall(r"^USER (.+)", (ROOT / "Dockerfile").read_text(), re.M) == ["dispatcher"]


@pytest.mark.parametrize("secret", SECRETS)
def test_it_names_a_secret_that_is_missing(config, secret):
    result = config(**SECRETS | {secret: ""})

    assert result.returncode != 0
    assert secret in result.stderr


class Stack:
    """The services on loopback. Only addresses are changed, since there is no container network."""

    def __init__(self, deployment, services):
        self.deployment, self.services = deployment, services
        web, redis = free_port(), free_port()
        self.changes = {
            "postgresql://dispatcher@postgres/dispatcher": deployment.enter_context(
                postgresql_database()
            ),
            "//redis": "//127.0.0.1",
            "0.0.0.0": "127.0.0.1",
            "8000": str(web),
            "6379": str(redis),
            "$$": "$",
        }
        environment = services["web"]["environment"]
        deployment.env |= {name: self.localise(value) for name, value in environment.items()}
        deployment.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def localise(self, text):
        pattern = "|".join(rf"(?<!\d){re.escape(old)}(?!\d)" for old in self.changes)
        return re.sub(pattern, lambda found: self.changes[found[0]], text)

    def up(self, name, *extra, **options):
        command = [self.localise(word) for word in self.services[name]["command"]]
        return self.deployment.start([*command, *extra], **options)

    def is_healthy(self, name):
        form, *words = map(self.localise, self.services[name]["healthcheck"]["test"])
        command = ["sh", "-c", *words] if form == "CMD-SHELL" else words
        return self.deployment.start(command).wait() == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the commands are written for Linux")
def test_its_commands_take_a_dispatch_to_the_end(config, deployment, jules_server):
    requirements.program("redis-server")
    jules = {"JULES_API_URL": jules_server.url, "JULES_API_KEY": jules_server.key}
    result = config(**SECRETS, **jules, DISPATCHER_POLL_SECONDS="1", SUBNET="127.0.83.0/24")
    services = json.loads(result.stdout)["services"]
    stack = Stack(deployment, services)

    assert not stack.is_healthy("redis")
    stack.up("redis", "--bind", "127.0.0.1")
    wait_until(lambda: stack.is_healthy("redis"))
    assert stack.up("migrate").wait() == 0
    assert not any(map(stack.is_healthy, ["web", "worker", "beat"]))

    web, worker, beat = stack.up("web", kind=Server), stack.up("worker"), stack.up("beat")
    for name, process in {"web": web, "worker": worker, "beat": beat}.items():
        wait_until(lambda name=name: stack.is_healthy(name), lambda p=process: p.output)
    item = dispatch_to_the_end(web.url, set_up_for_jules(deployment), jules_server)
    assert item["status"] == "review"

    def sign_in_from(source, visitor, *password):
        transport = httpx.HTTPTransport(local_address=source)
        options = {"headers": {"X-Forwarded-For": visitor}, "timeout": PATIENCE_SECONDS}
        with httpx.Client(base_url=web.url, transport=transport, **options) as client:
            return sign_in(client, *password).status_code

    gateway, outsider = "127.0.83.1", "127.0.84.1"
    assert [sign_in_from(gateway, "192.0.2.1", "guess") for _ in range(5)][-1] == 429
    assert sign_in_from(gateway, "192.0.2.2") == 302
    assert [sign_in_from(outsider, f"192.0.2.{n}", "guess") for n in range(10, 15)][-1] == 429

    assert (worker.stop(), beat.stop(), web.stop()) == (0, 0, 0)
