"""The index on SQLite. Django loads this package as its database backend."""
