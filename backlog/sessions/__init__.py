"""A session's whole life. `lifecycle.py` has the rules."""
