"""Holding a call's arguments to its tool's schema, and saying in a sentence what is wrong."""

from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool
from pydantic import ValidationError

Schema = dict[str, Any]

KINDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}


class CheckingServer(MCPServer):
    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        tool = next((tool for tool in await self.list_tools() if tool.name == name), None)
        if tool is None:
            return await super().call_tool(name, arguments, context)
        _refuse_unknown(tool, arguments)
        try:
            return await super().call_tool(name, _without_placeholders(tool, arguments), context)
        except UnexpectedToolError:
            raise  # A crash of ours, even if its cause is a ValidationError.
        except ToolError as error:
            if isinstance(error.__cause__, ValidationError):
                raise ToolError(_explain(tool, error.__cause__)) from error.__cause__
            raise


def _refuse_unknown(tool: Tool, arguments: dict[str, Any]) -> None:
    """The SDK drops an argument that it does not know, so a misspelt option would go unnoticed."""
    known = tool.input_schema["properties"]
    if unknown := sorted(arguments.keys() - known.keys()):
        raise ToolError(
            f"{tool.name} has no argument “{unknown[0]:.50}”, so nothing was done. "
            f"It takes: {', '.join(known) or 'none'}."
        )


def _without_placeholders(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """Models fill in arguments that they have no use for. Only free text can mean to be empty."""
    known, required = tool.input_schema["properties"], tool.input_schema.get("required", ())
    return {
        name: value
        for name, value in arguments.items()
        if name in required or value not in (None, "") or (value == "" and _is_text(known[name]))
    }


def _explain(tool: Tool, error: ValidationError) -> str:
    problems = {str(each["loc"][0]): each["type"] for each in error.errors()}
    clauses = [
        f"“{name}” {'is missing, and ' if problem == 'missing' else ''}"
        f"must be {_allowed(tool.input_schema['properties'][name])}"
        for name, problem in problems.items()
    ]
    return f"{tool.name} did nothing: {'; '.join(clauses)}."


def _forms(schema: Schema) -> list[Schema]:
    return [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]


def _is_text(schema: Schema) -> bool:
    return all(form.get("type") == "string" and "enum" not in form for form in _forms(schema))


def _allowed(schema: Schema) -> str:
    return " or ".join(map(_in_words, _forms(schema)))


def _in_words(form: Schema) -> str:
    if "enum" in form:
        return f"one of {', '.join(map(str, form['enum']))}"
    if "items" in form:
        return f"a list in which each entry is {_allowed(form['items'])}"
    least = f" from {form['minimum']}" if "minimum" in form else ""
    most = f" up to {form['maximum']}" if "maximum" in form else ""
    return KINDS.get(form.get("type", ""), "an object as its schema describes") + least + most
