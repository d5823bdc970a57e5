"""Keeping right-to-left text, and the controls that steer it, from reordering other text."""

import re
import unicodedata

# Embeddings, overrides and isolates. One that is left open acts on whatever follows it.
_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def with_controls_shown(code: str) -> str:
    """Unseen, they could make a line of code read differently from how it runs."""
    return _CONTROLS.sub(lambda found: f"<U+{ord(found[0]):04X}>", code)


def isolated(text: str) -> str:
    """For quoting inside a sentence: what <bdi> does in a page."""
    text = without_controls(text)
    if any(unicodedata.bidirectional(character) in ("R", "AL") for character in text):
        return f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"
    return text
