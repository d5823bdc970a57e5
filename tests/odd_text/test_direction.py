import pytest

from backlog.core.refusals import CapReached
from backlog.items.edit import create_item
from backlog.models import AgentAccount
from backlog.text.highlighting import stretch_of
from backlog.text.patches import split_files

# Persian spelling and emoji need their joiners, and a direction mark acts on nothing but itself.
KEPT = "می\u200cخواهم\u200f 👩\u200d💻"  # noqa: RUF001


def test_a_title_loses_only_what_would_steer_the_text_after_it(member):
    assert create_item(actor=member, title=f"\u202e{KEPT}\u2067").title == KEPT


def test_a_title_is_isolated_where_a_refusal_quotes_it(dispatch, make_item):
    AgentAccount.objects.update(max_concurrent=1)
    title = "עגלה"
    dispatch(make_item(title))
    with pytest.raises(CapReached, match=f"“\u2068{title}\u2069”"):
        dispatch(make_item())


def test_a_diff_shows_what_would_disguise_a_line():
    [file] = split_files("--- a/a.txt\n+++ b/a.txt\n@@ -0,0 +1 @@\n+user\u202e admin\n")
    assert stretch_of(file).lines[1].html == "user&lt;U+202E&gt; admin"
