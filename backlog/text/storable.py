"""Characters that JSON and files can spell, but a database cannot hold."""

import re

# PostgreSQL cannot store a NUL, and UTF-8 cannot encode half of a surrogate pair.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """For text that nobody can be asked to correct, such as a log."""
    return UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)
