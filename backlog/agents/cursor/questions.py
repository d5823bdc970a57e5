"""Cursor has no state for waiting on a person: an agent asks by ending its run with a question."""

import re

CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
# The marks of Latin, CJK and Arabic script, and whatever may close a line after one.
MARK = "[?\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}][*_)\"'”]{0,4}"
ENDS_ASKING = re.compile(f"{MARK}$")
HOLDS_QUESTION = re.compile(rf"{MARK}\s")
CHOICE = re.compile(r"([-*•]|\w[.)]|\d\d[.)])\s")
PLEA = re.compile(r"\b(let me know|tell me|please|once you)\b", re.IGNORECASE)
# Only the end matters, and a result can be long.
TAIL = 4000


def ends_with_question(text: str) -> bool:
    """Choices, or a plea for an answer, may follow the question. Other words mean it went on."""
    for line in reversed(CODE.sub("code", text)[-TAIL:].splitlines()):
        line = line.strip()
        pleads = PLEA.search(line)
        if ENDS_ASKING.search(line) or (pleads and HOLDS_QUESTION.search(line)):
            return True
        if line and not (pleads or CHOICE.match(line)):
            break
    return False
