"""The entry point for assistants. Only `endpoint` is light: the rest imports the MCP SDK."""
