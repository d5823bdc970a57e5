import pytest

from backlog.core.refusals import Invalid
from backlog.items.edit import create_item, update_item
from backlog.items.fields import plain_fields
from backlog.models import BacklogItem, Source
from backlog.queries.board import Filters, matching
from backlog.sessions.queue import queue_items
from tests.looks import fresh


def spellings(item):
    fields = plain_fields(BacklogItem.objects.get(pk=item.pk))
    return fields["repo"], fields["labels"]


def test_an_edit_of_capitals_respells_them_on_every_item(member):
    one, two = (create_item(actor=member, title="A", repo="a/shop", labels=["ios"]) for _ in "12")
    update_item(actor=member, item_id=one.pk, repo="A/Shop", labels=["iOS"])

    assert spellings(one) == spellings(two) == ("A/Shop", ["iOS"])
    assert "repository and labels" in one.events.last().text
    assert matching(Filters(repo="a/shop", label="ios")).count() == 2


def test_naming_them_on_another_item_takes_the_spelling_that_they_have(member):
    create_item(actor=member, title="A", repo="A/Shop", labels=["iOS"])
    other = create_item(actor=member, title="B", repo="a/shop", labels=["ios"])
    assert spellings(other) == ("A/Shop", ["iOS"])


def test_an_agents_own_spelling_stays_and_the_edit_says_so(member, item):
    Source.objects.create(repository=item.repository, agent="jules")
    with pytest.raises(Invalid, match="Jules spells it acme/shop"):
        update_item(actor=member, item_id=item.pk, repo="Acme/Shop")


def test_new_capitals_leave_an_item_in_the_queue(member, item, make_item, runner):
    item.blocked_by.add(make_item())
    [session] = queue_items(actor=member, item_ids=[item.pk], agent="claude").sessions
    update_item(actor=member, item_id=item.pk, repo="Acme/Shop")
    assert (fresh(session).phase, fresh(session).repository.name) == ("waiting", "Acme/Shop")
