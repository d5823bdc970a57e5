"""Branches for an agent that reports none."""

import pytest

from backlog.core.refusals import Invalid
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.draft import draft_dispatch
from tests.conftest import REPO
from tests.mcp.harness import assistant_of, mcp_url  # noqa: F401


def test_they_come_from_github(member, cursor, github, consent, item):
    draft = draft_dispatch(actor=member, item_id=item.pk)
    assert (draft.branch, sorted(draft.branches)) == ("trunk", ["dev", "trunk"])
    with pytest.raises(Invalid, match="not on GitHub"):
        dispatch_item(actor=member, item_id=item.pk, branch="unpushed")
    assert dispatch_item(actor=member, item_id=item.pk).branch == "trunk"


@pytest.mark.parametrize("lacking", ["token", "access"])
def test_else_a_person_names_one(member, cursor, github, consent, item, settings, lacking):
    if lacking == "token":
        settings.API_KEYS = {**settings.API_KEYS, "github": ""}
    else:
        github.hide(REPO)
    assert draft_dispatch(actor=member, item_id=item.pk).branch == ""
    with pytest.raises(Invalid, match="Name a branch"):
        dispatch_item(actor=member, item_id=item.pk)
    assert not cursor.sessions
    assert dispatch_item(actor=member, item_id=item.pk, branch="dev").branch == "dev"


def test_an_assistant_sees_them_too(assistant_of, member, jules, cursor, github, settings):  # noqa: F811
    assistant = assistant_of(member)
    assert "name one as agent" in assistant.refusal("get_source", repo=REPO)
    assert assistant.call("get_source", repo=REPO, agent="cursor")["default_branch"] == "trunk"

    settings.API_KEYS = {**settings.API_KEYS, "jules": ""}
    assert [row["agent"] for row in assistant.call("list_sources")["sources"]] == ["cursor"]
