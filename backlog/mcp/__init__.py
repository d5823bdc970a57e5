"""The door for assistants. Only `door` is light: the other modules import the MCP SDK."""
