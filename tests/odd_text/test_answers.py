"""Odd text and numbers in what the agents and GitHub answer, from dispatch to a closed pull."""

from contextlib import suppress

import pytest
from django.db import transaction

from backlog.agents.http import WireModel
from backlog.agents.registry import PROFILES
from backlog.connections.agents import _client
from backlog.connections.sources import refresh_sources
from backlog.core.refusals import Refusal
from backlog.history.discovery import adopt_as_item
from backlog.models import AgentSession
from backlog.sessions.dispatch import dispatch_item
from backlog.simulator.cursor import run
from backlog.simulator.exchange import Response
from backlog.states import Phase
from tests.agents.test_contract import vendor
from tests.odd_text.mutants import fields_of, oddities, spoiled
from tests.odd_text.values import EMOJI, LONG, NUL, RIGHT_TO_LEFT, SURROGATE

__all__ = ["vendor"]

ODD = NUL + SURROGATE + EMOJI + RIGHT_TO_LEFT + LONG
PROSE = ("title", "description", "body", "text", "result", "message", "stdout", "output", "command")


class Wire:
    """Between the simulators and the product. It notes each field, and spoils the chosen ones."""

    def __init__(self, monkeypatch):
        self.seen, self.spoils = set(), {}
        as_json, frame = Response.json, run.frame
        monkeypatch.setattr(Response, "json", lambda data, *rest: as_json(self.carry(data), *rest))
        monkeypatch.setattr(run, "frame", lambda kind, data: frame(kind, self.carry(data)))

    def carry(self, document):
        self.seen |= fields_of(document)
        for field, odd in self.spoils.items():
            document = spoiled(document, field, odd)
        return document


def names_read_in(packages, model=WireModel):
    """The fields that these packages' models take. The product never sees any other."""
    ours = model.model_fields if model.__module__.startswith(packages) else {}
    names = {field.alias or name for name, field in ours.items()}
    return names.union(*(names_read_in(packages, each) for each in model.__subclasses__()))


@pytest.fixture(params=PROFILES)
def profile(request):
    return PROFILES[request.param]


@pytest.fixture
def wire(monkeypatch):
    monkeypatch.setattr("backlog.sessions.dispatch.REFUSAL_WAIT_SECONDS", 0)
    return Wire(monkeypatch)


@pytest.fixture
def live_a_life(profile, vendor, github, admin, consent, make_item, clock, tick, client):
    """Follow one session of ours and one from elsewhere, look at them, and undo it all."""
    client.force_login(admin.user)

    def wait():
        clock(120)
        tick()

    def live():
        item = make_item()
        vendor.add_session()
        with suppress(Refusal):
            refresh_sources(actor=admin, agent=profile.name)
        with suppress(Refusal):
            dispatch_item(actor=admin, item_id=item.pk, agent=profile.name, branch="dev")
        for remote in vendor.sessions:
            remote.work(**({} if profile is PROFILES["copilot"] else {"command": "make test"}))
        wait()
        for remote in vendor.sessions:
            remote.complete()
        wait()
        for pull in github.pulls[-2:]:
            pull.set_check("Tests", "failure")
            pull.set_status("Deploy", "failure")
            pull.review("changes_requested", "Not yet", [("cart.py", 1, "Round this")])
        wait()
        for pull in github.pulls[-2:]:
            pull.close("Not needed")
        wait()
        for session in AgentSession.objects.all():
            with suppress(Refusal):
                adopt_as_item(actor=admin, session_id=session.pk)
            assert client.get(f"/sessions/{session.pk}/").status_code == 200
        assert client.get(f"/items/{item.pk}/dispatch/?retry").status_code < 500
        return item.sessions.first()

    def live_and_undo():
        _client.cache_clear()
        try:
            with transaction.atomic():
                session = live()
                transaction.set_rollback(True)
            return session
        finally:
            for remote in list(vendor.sessions):
                remote.vanish()

    return live_and_undo


def test_odd_words_hold_nothing_up(wire, live_a_life, crashes):
    wire.spoils = dict.fromkeys(PROSE, ODD)
    session = live_a_life()
    assert (session.phase, crashes()) == (Phase.CLOSED, [])
    assert (
        f"a\ufffdba\ufffd\ufffdb{EMOJI}"
        in session.pull_request_title + session.title + session.note
    )


@pytest.mark.slow
def test_no_field_crashes_the_poller(wire, live_a_life, crashes, profile, vendor, github):
    assert live_a_life().phase == Phase.CLOSED
    # Every agent's pull requests are read alike, so once is enough for GitHub's own fields.
    shared = ("backlog.forge", "backlog.agents.http") if vendor is github else ()
    read = names_read_in((f"backlog.agents.{profile.name}", *shared)) - set(PROSE)
    fields, failures = {field for field in wire.seen if field[0] in read}, []
    assert len(fields) > 10
    for name, odd in oddities(fields, [ODD, 2**63]):
        wire.spoils = {name: odd}
        try:
            live_a_life()
        except Exception as error:
            failures.append(f"{name}: {error!r:.200}")
        failures += [f"{name}: {crash}" for crash in set(crashes())]
    assert not failures, "\n".join(failures)
