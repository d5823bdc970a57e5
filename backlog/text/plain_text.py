"""Untrusted text for chat and e-mail, where every service has markup of its own."""

import re

from django.utils.text import Truncator

LIMIT = 300

# No escape is understood everywhere, so each active character becomes its full-width twin.
_TWINS = {ord(character): ord(character) + 0xFEE0 for character in "@<>[]*`~|\\&{}"}
# Markup only by position: emphasis at a word's edge, a heading or list at the start, a bare link.
_ACTIVE_IN_PLACE = re.compile(r"(?<![^\W_])_|_(?![^\W_])|^[#+/-]|:(?=//)")


def inert(text: str) -> str:
    """One short line that reads the same, but mentions nobody and formats nothing."""
    printable = "".join(c if c.isprintable() else " " for c in text[: LIMIT * 2])
    line = Truncator(" ".join(printable.split())).chars(LIMIT)
    return _ACTIVE_IN_PLACE.sub(lambda found: chr(ord(found[0]) + 0xFEE0), line).translate(_TWINS)
