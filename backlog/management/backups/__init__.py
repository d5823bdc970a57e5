"""`dispatcher backup` and `dispatcher restore`. A backup is a plain SQLite file."""
