"""Text as a search sees it: without case, accents or line breaks.

`index/postgresql.py` does the same in SQL. A change here needs a migration that indexes afresh.
"""

import re
from unicodedata import normalize

# Accents, and the vowel marks that Hebrew and Arabic mostly leave out. Python and PostgreSQL read
# these two patterns alike.
MARKS = r"[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670\ufe0f]"
GAPS = r"[\u0001-\u0020\u007f]{2,}|[\u0001-\u001f\u007f]"
# What Unicode does not take apart, as it is typed on a keyboard that lacks it.
SPELLINGS = {
    "ß": "ss",
    "æ": "ae",
    "œ": "oe",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
    "\N{GREEK SMALL LETTER FINAL SIGMA}": "\N{GREEK SMALL LETTER SIGMA}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}


def fold(text: str) -> str:
    if not text.isascii():
        text = re.sub(MARKS, "", normalize("NFKD", text)).lower()
        for letter, spelling in SPELLINGS.items():
            text = text.replace(letter, spelling)
        # Korean syllables and Japanese kana come apart too, and must be whole again.
        text = normalize("NFC", text)
    return re.sub(GAPS, " ", text.lower())
