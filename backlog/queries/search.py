"""Which items a search finds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, Self

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from backlog import index
from backlog.models import ItemText, NoteText
from backlog.text.storable import storable

# Up to this many matches are listed from the index. More are so thick on the ground that reading
# items in order soon fills a page, and nobody needs them counted.
MOST_LISTED = 2_000

# A phrase need not be closed, since the board searches while it is being typed.
_TERM = re.compile(r'["“„«]([^"“”»]+)["“”»]?|(\S+)')
_NUMBERS = re.compile(r"(#?[1-9][0-9]{0,17}(,|$))+")


class Found(NamedTuple):
    condition: Q
    # If not, the condition reads each item that it is put to. Ask for a page, and never a count.
    are_few: bool


@dataclass(frozen=True)
class Search:
    # Folded words and phrases, of which an item must have all. The longest comes first.
    terms: list[str]
    # Numbers written as #12, of which it must be one.
    named: set[int]
    # Bare numbers. An item that is one of them need not have any of them in its text.
    numbered: set[int]

    @classmethod
    def parse(cls, query: str) -> Self:
        parts = _TERM.findall(storable(query))
        numbers = [word for _, word in parts if _NUMBERS.fullmatch(word)]
        ids = {int(digits) for word in numbers for digits in re.findall("[0-9]+", word)}
        # In "#12, 15" both are items, but in "#12 error 404" only the first is.
        if len(numbers) == len(parts) and "#" in query:
            return cls([], ids, set())
        marked = [word for word in numbers if "#" in word]
        named = {int(digits) for word in marked for digits in re.findall("[0-9]+", word)}
        texts = index.folded([phrase or word for phrase, word in parts if word not in marked])
        terms = {text.strip(" ") for text in texts} - {""}
        return cls(sorted(terms, key=lambda term: (-len(term), term)), named, ids - named)


def find(query: str) -> Found:
    search = Search.parse(query)
    terms = search.terms
    if search.named:
        return Found(Q(pk__in=search.named) & _mentioning(terms), are_few=True)
    if not terms:
        return Found(Q(), are_few=False)
    ids = _listed(terms)
    condition = _mentioning(terms) if ids is None else Q(pk__in=ids)
    if search.numbered:
        words = [term for term in terms if not _NUMBERS.fullmatch(term)]
        condition |= Q(pk__in=_having(words, among=search.numbered))
    return Found(condition, are_few=ids is not None)


def _listed(terms: Sequence[str]) -> set[int] | None:
    """The items that have every term, unless there are too many."""
    items, notes = ItemText.objects.all(), NoteText.objects.all()
    each = [Q(text__contains=term) for term in terms]
    by_themselves = _few(index.candidates(items, [terms]).filter(*each))
    if by_themselves is None:
        return None
    # Any other match has at least one of the terms in a note.
    noted = _few(index.candidates(notes, [[term] for term in terms]).filter(reduce(or_, each)))
    if noted is not None:
        return by_themselves | _having(terms, among=noted - by_themselves)
    # One of them is all over the notes, so start from whichever is least so.
    rarest = min(terms[:4], key=lambda t: index.candidates(notes, [[t]])[:MOST_LISTED].count())
    in_item = _few(index.candidates(items, [[rarest]]).filter(_mentioning(terms)))
    in_note = _few(index.candidates(notes, [[rarest]]).filter(_mentioning(terms, item="item")))
    return None if in_item is None or in_note is None else in_item | in_note


def _few(texts: QuerySet[Any]) -> set[int] | None:
    """The items that they belong to, unless there are too many."""
    item = "item" if texts.model is NoteText else "pk"
    ids = list(texts.values_list(item, flat=True)[: MOST_LISTED + 1])
    return set(ids) if len(ids) <= MOST_LISTED else None


def _having(terms: Sequence[str], *, among: set[int]) -> set[int]:
    items = ItemText.objects.filter(_mentioning(terms), pk__in=among)
    return set(items.values_list("pk", flat=True))


def _mentioning(terms: Sequence[str], *, item: str = "pk") -> Q:
    """Reads one item's text, and its notes for any term that the text lacks."""
    if not terms:
        return Q()
    notes = NoteText.objects.filter(item=OuterRef("pk"))
    each = (Q(text__contains=term) | _any(notes.filter(text__contains=term)) for term in terms)
    return _any(ItemText.objects.filter(*each, pk=OuterRef(item)))


def _any(texts: QuerySet[Any]) -> Q:
    """Not EXISTS, which PostgreSQL may answer by reading the whole table first."""
    return Q(IsNull(Subquery(texts.values("pk")[:1]), False))
