"""The schema snapshot and docs/mcp-tools.md, both written from what the server lists."""

import json
import textwrap

INTRODUCTION = """\
# MCP tools

<!-- Generated: UPDATE_SNAPSHOTS=1 uv run pytest tests/mcp/test_schemas.py -->

To connect a client, see [Assistants](assistants.md). Every tool returns structured content.
A refusal is a tool error that says what to do next. Text that is cut says where the rest is.

A null for an optional argument means that it was left out, as does an empty string for anything but
free text. An empty `description`, `branch` or `repo` in `update_item` clears that field.
"""
HINTS = {
    "readOnlyHint": "read-only",
    "destructiveHint": "destructive",
    "idempotentHint": "safe to repeat",
    "openWorldHint": "may call the agent",
}


def snapshot(tools):
    """Many tools share a result, so each result's schema is kept once."""
    brief = [tool | {"outputSchema": tool["outputSchema"]["title"]} for tool in tools]
    whole = {"tools": brief, "results": _results(tools)}
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


def reference(tools):
    inputs = [each for tool in tools for each in tool["inputSchema"].get("$defs", {}).values()]
    shapes = [*_results(tools).values(), *{each["title"]: each for each in inputs}.values()]
    objects = [each for each in shapes if "properties" in each]
    choices = [f"### {each['title']}\n\n{_type(each)}" for each in shapes if "enum" in each]
    sections = [INTRODUCTION.strip(), _index(tools), *map(_tool, tools), "## Shapes"]
    return "\n\n".join([*sections, *(_result(each, objects) for each in objects), *choices]) + "\n"


def _results(tools):
    results = {}
    for tool in tools:
        schema = dict(tool["outputSchema"])
        results |= schema.pop("$defs", {}) | {schema["title"]: schema}
    return dict(sorted(results.items()))


def _index(tools):
    rows = [
        (
            f"[`{tool['name']}`](#{tool['name']})",
            _link(tool["outputSchema"]["title"]),
            ", ".join(words for hint, words in HINTS.items() if tool["annotations"][hint]),
        )
        for tool in tools
    ]
    return _table(("Tool", "Returns", "Hints"), rows)


def _tool(tool):
    schema = tool["inputSchema"]
    rows = [
        (f"`{name}`", _type(field), _default(field), field["description"])
        for name, field in schema["properties"].items()
    ]
    parts = [
        f"## {tool['name']}",
        textwrap.fill(tool["description"], 100),
        _table(("Argument", "Type", "Default", "Meaning"), rows) if rows else "",
        f"Returns {_link(tool['outputSchema']['title'])}.",
    ]
    return "\n\n".join(filter(None, parts))


def _result(schema, results):
    fields, parts = schema["properties"], [f"### {schema['title']}"]
    if bases := [each for each in results if each["properties"].items() < fields.items()]:
        base = max(bases, key=lambda each: len(each["properties"]))
        fields = {name: field for name, field in fields.items() if name not in base["properties"]}
        parts.append(f"All of {_link(base['title'])}, and:")
    rows = [
        (f"`{name}`", _type(field), field.get("description", "")) for name, field in fields.items()
    ]
    return "\n\n".join([*parts, _table(("Field", "Type", "Notes"), rows)])


def _type(schema):
    match schema:
        case {"$ref": target}:
            return _link(target.rpartition("/")[2])
        case {"anyOf": choices}:
            return " or ".join(map(_type, choices))
        case {"enum": values}:
            return ", ".join(f"`{value}`" for value in values)
        case {"items": each}:
            return f"list of {_type(each)}"
        case {"minimum": least, "maximum": most}:
            return f"{schema['type']}, {least} to {most}"
    return schema.get("format", schema["type"])


def _default(field):
    if "default" not in field:
        return "required"
    return "" if field["default"] is None else f"`{str(field['default']).lower()}`"


def _link(result):
    return f"[{result}](#{result.lower()})"


def _table(headings, rows):
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])
