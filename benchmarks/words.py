"""Filler text in which, as in prose, a few words are everywhere and most are rare."""

import random
from itertools import accumulate, product

SYLLABLES = ["ba", "ce", "di", "fo", "gu", "la", "me", "ni", "po", "ru", "sa", "te", "vi", "zö"]
# The commonest comes first.
WORDS = ["".join(parts) for parts in product(SYLLABLES, repeat=3)]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def sentence(chance: random.Random, length: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=_WEIGHTS, k=length)).capitalize()
