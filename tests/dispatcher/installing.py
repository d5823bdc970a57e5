import os
import shutil
import subprocess

from tests import requirements
from tests.processes import ROOT


def uv(*arguments, cwd, **env):
    program = shutil.which("uv", path=ROOT / ".uv" / "bin") or requirements.program("uv")
    env = os.environ | env | {"UV_COMPILE_BYTECODE": "1"}  # Or the first start would do it.
    result = subprocess.run([program, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def install_tool(source, folder):
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    uv("tool", "install", source, cwd=folder, **places)
    return folder / "bin" / "dispatcher"
