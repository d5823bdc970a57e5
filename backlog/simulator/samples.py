"""Believable things for a simulated agent to produce."""

import struct
import zlib

GREETING = '''\
def greet(name: str) -> str:
    """Greet someone by name, or as a guest."""
    return f"Hello, {name.strip() or 'guest'}!"
'''

GREETING_TESTS = """\
from simulated.greeting import greet


def test_a_name_is_greeted():
    assert greet("team") == "Hello, team!"


def test_a_blank_name_is_a_guest():
    assert greet(" ") == "Hello, guest!"
"""


def new_file_patch(path: str, text: str) -> str:
    """A git patch that adds a file, and so applies to any repository."""
    lines = text.splitlines()
    return (
        f"diff --git a/{path} b/{path}\nnew file mode 100644\n"
        f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n"
    ) + "".join(f"+{line}\n" for line in lines)


CODE_PATCH = new_file_patch("simulated/greeting.py", GREETING)
FULL_PATCH = CODE_PATCH + new_file_patch("simulated/test_greeting.py", GREETING_TESTS)


def screenshot() -> bytes:
    """A small PNG that suggests a web page: a header above three lines of text."""
    width = 320
    header, paper, ink = b"\x4f\x5b\xd5", b"\xf7\xf7\xf9", b"\xc4\xc7\xd0"
    blank = [paper * width] * 20
    rows = [header * width] * 32 + blank
    for length in (260, 220, 140):
        rows += [paper * 24 + ink * length + paper * (width - 24 - length)] * 12 + blank
    return (
        b"\x89PNG\r\n\x1a\n"
        + _png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, len(rows), 8, 2, 0, 0, 0))
        + _png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
        + _png_chunk(b"IEND", b"")
    )


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
