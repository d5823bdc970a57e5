from django.db import OperationalError

from backlog.items import once
from tests.conftest import REPO


def test_a_call_that_loses_the_database_says_that_its_outcome_is_unknown(
    assistant_of, member, monkeypatch
):
    def lose_connection(**_):
        raise OperationalError('connection to server at "db.internal" failed')

    monkeypatch.setattr(once, "create_item", lose_connection)

    words = assistant_of(member).refusal("create_item", title="Fix the cart", repo=REPO)

    assert "may or may not" in words
    assert "db.internal" not in words
