"""The product as it is installed, with no checkout and none of the development tools."""

import re
import shlex
import shutil
import subprocess
import sys

import httpx
import pytest

from tests import requirements
from tests.dispatcher.installing import install_tool, uv
from tests.dispatcher.journeys import assistant_at, submit
from tests.dispatcher.manual import example
from tests.processes import PATIENCE_SECONDS, ROOT, Server

pytestmark = pytest.mark.slow


def from_the_wheel(folder):
    uv("build", "--out-dir", folder, cwd=ROOT)  # By way of the source distribution.
    [wheel] = folder.glob("*.whl")
    return install_tool(wheel, folder)


def from_a_git_url(folder):
    if not (ROOT / ".git").exists():
        requirements.missing("needs a git checkout")
    return install_tool(f"git+{ROOT.as_uri()}", folder)


def as_the_dockerfile_does(folder):
    """Its last install step, on only what .dockerignore lets into the build."""
    context = folder / "context"
    context.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    step = re.findall(r"^RUN uv (.+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[-1]
    uv(*shlex.split(step), cwd=context, UV_PROJECT_ENVIRONMENT=str(folder / "opt"))
    shutil.rmtree(context)
    return folder / "opt" / "bin" / "dispatcher"


@pytest.mark.parametrize("install", [from_the_wheel, from_a_git_url, as_the_dockerfile_does])
def test_the_demo_takes_a_dispatch_to_the_end(install, deployment, tmp_path):
    command = [install(tmp_path), "serve", "--demo", "--port", "0"]
    server = deployment.start(command, kind=Server, PYTHONPATH="")

    with httpx.Client(base_url=server.url, timeout=PATIENCE_SECONDS, trust_env=False) as browser:
        board = browser.get(server.link, follow_redirects=True).text
        assets = re.findall(r'"(/static/[^"#]+)', board)
        assert {browser.get(asset).status_code for asset in set(assets)} == {200}
        created = submit(browser, "/settings/assistants/new/", form_at="/", label="test")
        token = re.search(r"Bearer ([\w-]+)", created.text)[1]

        with assistant_at(server.url, token) as assistant:
            task = {"prompt": "Fix the total", "repo": "example-shop/storefront", "agent": "jules"}
            session = assistant.call("create_session", **task)
            ended = assistant.call("wait_for_session", session_id=session["id"], wait_seconds=300)
        assert ended["badge"] == "Jules: Needs Review"
        assert ended["pull_request_url"] in browser.get(f"/items/{ended['item_id']}/").text

    assert server.stop() == 0
    assert "Traceback" not in server.output


def test_the_documented_unit_is_valid(tmp_path):
    unit = tmp_path / "dispatcher.service"
    unit.write_text(example("ini").replace("/opt/dispatcher", sys.prefix))
    command = [requirements.program("systemd-analyze"), "verify", unit]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.returncode == 0
    assert unit.name not in result.stderr
