"""Assistants rely on these schemas, so a change to one has to show in a diff."""

import os

import pytest

from tests.mcp.reference import reference, snapshot
from tests.processes import ROOT

UPDATE = "UPDATE_SNAPSHOTS=1 uv run pytest tests/mcp/test_schemas.py"


@pytest.fixture
def tools(assistant):
    return [
        tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in assistant.tools()
    ]


@pytest.mark.parametrize(
    ("name", "render"), [("tests/mcp/tools.json", snapshot), ("docs/mcp-tools.md", reference)]
)
def test_what_is_generated_from_the_schemas_is_up_to_date(tools, name, render):
    path, text = ROOT / name, render(tools)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8")

    assert path.read_text(encoding="utf-8") == text, f"If the change is meant, run: {UPDATE}"


def test_a_model_is_told_about_every_tool_and_argument(assistant, tools):
    assert "untrusted" in assistant.client.instructions
    for tool in tools:
        assert tool["description"]
        assert tool["outputSchema"]["properties"]
        assert all(field["description"] for field in tool["inputSchema"]["properties"].values())


def test_no_tool_is_about_consent_keys_or_caps(tools):
    names = [name for tool in tools for name in (tool["name"], *tool["inputSchema"]["properties"])]
    words = {word for name in names for word in name.split("_")}

    assert not words & {"consent", "egress", "key", "cap", "caps", "concurrent", "daily"}
