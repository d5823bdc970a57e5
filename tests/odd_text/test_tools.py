"""Odd text and numbers in every argument of every tool, as raw JSON that no client has tidied."""

import json

import httpx
import pytest

from backlog.models import AgentAccount, BacklogItem
from backlog.people.tokens import create_token
from tests.conftest import REPO
from tests.odd_text.values import NUL, NUMBERS, NUMERALS, SURROGATE, TEXTS
from tests.test_roles import TOOLS, filled


def shaped_for(schema, values):
    """Each value in each form that an argument takes, so that it gets past the type check."""
    for form in schema.get("anyOf", [schema]):
        match form.get("type"):
            case "string" if "enum" not in form:
                yield from (value for value in values if isinstance(value, str))
            case "integer" | "number":
                yield from (value for value in values if isinstance(value, int))
            case "array":
                yield from ([value] for value in shaped_for(form["items"], values))


@pytest.fixture
def call(transactional_db, mcp_url, admin):
    headers = {
        "Authorization": f"Bearer {create_token(actor=admin, user=admin.user)}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
    }

    def post(tool, arguments):
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return http.post(mcp_url, content=json.dumps(message))

    with httpx.Client(headers=headers, trust_env=False, timeout=30) as http:
        yield post


@pytest.mark.parametrize(
    "values",
    [[NUL, 2**63], pytest.param([*TEXTS, *NUMBERS, *NUMERALS], marks=pytest.mark.slow)],
    ids=["NUL and a huge number", "everything"],
)
def test_no_tool_crashes(things, call, crashes, make_item, assistant_of, admin, values):
    AgentAccount.objects.update(max_concurrent=1000, max_daily=1000)
    schemas = {tool.name: tool.input_schema for tool in assistant_of(admin).tools()}
    failures = []
    for tool, (_, sound) in TOOLS.items():
        for name, schema in schemas[tool]["properties"].items():
            for value in shaped_for(schema, values):
                arguments = filled(sound, things | {"item_id": make_item().pk}) | {name: value}
                answer = call(tool, arguments)
                if (
                    (errors := crashes())
                    or answer.is_server_error
                    or '"jsonrpc"' not in answer.text
                ):
                    failures.append(f"{tool} {name}={value!a:.20}: {answer.status_code} {errors}")
    assert not failures, "\n".join(failures)


def test_half_an_emoji_is_refused_with_its_cause(call):
    answer = call("create_item", {"title": SURROGATE, "repo": REPO})
    assert "surrogate pair" in answer.json()["error"]["message"]
    assert not BacklogItem.objects.exists()
