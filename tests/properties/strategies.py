"""Text and JSON as a careless or broken sender might write them."""

from copy import deepcopy

from hypothesis import strategies as st

ODD_WORDS = (
    *("", " ", ".", "..", "/", "a/b", "a/b/c", "%", "?#", "\n", "\0", "\ud800", "é😀\u202e"),
    *("x" * 300, "https://[", "javascript:alert(1)", "https://github.com/a/b/pull/0"),
    *("0001-01-01T00:00:00+23:00", "1970-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00"),
    *("2026-03-01T09:00:00", "2026-03-01", "²", "-1"),
)
ODD_NUMBERS = (0, -1, 2**31, 2**63, 10**30, 0.5, 1e308, float("inf"), float("nan"))

scalars = st.sampled_from([None, True, False, *ODD_WORDS, *ODD_NUMBERS]) | st.text(max_size=8)
any_json = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)


def text_of(*pieces, max_size=12):
    """Text that is rich in a format's own syntax."""
    piece = st.sampled_from(pieces) | st.text(max_size=2)
    return st.lists(piece, max_size=max_size).map("".join)


@st.composite
def mutations_of(draw, document):
    """The document with one part, or the whole, left out, replaced or taken from elsewhere."""
    root = [deepcopy(document)]
    places = list(_places(root))
    holder, key = draw(st.sampled_from(places))
    match draw(st.sampled_from(["replace", "replace", "remove", "borrow"])):
        case "replace":
            holder[key] = draw(any_json)
        case "remove":
            del holder[key]
        case "borrow":
            lender, name = draw(st.sampled_from(places))
            holder[key] = deepcopy(lender[name])
    return root[0] if root else None


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
