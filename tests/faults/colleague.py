"""Someone who answers the agents, and stops, retries and follows up on what others dispatch."""

import itertools
import random
import threading
import time

from tests.faults.client import NoAnswer, Refused

NOT_STARTED = ("waiting", "sending")
OPEN = (*NOT_STARTED, "queued", "running", "needs_approval", "needs_reply", "paused")


class Colleague:
    """Each errand is a generator, which yields whenever it has to wait for the board."""

    def __init__(self, people, jules):
        self.people, self.jules = people, jules
        self.client, self.evidence, self.tally = people.client, people.evidence, people.tally
        self.errands = []
        self.finished = threading.Event()
        self._numbers = itertools.count(1)
        self._dice = random.Random(f"{people.seed} colleague")
        self._plans_seen = set()
        self._phases = {}  # Of the open sessions, as last listed.

    def work(self):
        while not self.finished.wait(1):
            errands = list(self.errands)
            active = self.people.insist(
                self.client.rows, "list_sessions", "sessions", active_only=True
            )
            self._phases = {row["id"]: row["phase"] for row in active}
            for session_id, phase in self._phases.items():
                if phase.startswith("needs_"):
                    self._answer(self._ask("get_session", session_id=session_id))
            for errand in errands:
                if next(errand, "over") == "over":
                    self.errands.remove(errand)

    def stop(self, session_id):
        """Then a reply that was typed before the stop, which must not restart it."""
        patience = self._dice.choice([NOT_STARTED, NOT_STARTED, ("waiting",)])
        page = yield from self._wait(session_id, past=patience)
        self.evidence.let_go.add(_order(page))
        try:
            self._ask("stop_session", session_id=session_id)
        except Refused:
            return  # It had just ended.
        self.evidence.stopped.add(session_id)
        self.tally[f"stops at {page['agent']}"] += 1
        if page["phase"] in OPEN:
            self._write(page, "Carry on.", stale=True)

    def retry(self, session_id):
        """From a dialog, which is sent again until it is answered, and then once more."""
        yield from self.stop(session_id)
        page = yield from self._wait(session_id, past=OPEN)
        path = f"/items/{page['item_id']}/dispatch/"
        form = {
            **{name: page[name] for name in ("agent", "repo", "branch")},
            "prompt": f"Retry {_order(page)}",
            "seen_session_id": session_id,
            "open_pull_request": "on",
            "queue": "on",
        }
        if self.people.insist(self.client.submit, path, **form).is_redirect:
            self.tally[f"retries at {page['agent']}"] += 1
            retry = self._ask("get_item", item_id=page["item_id"])["session"]["id"]
            yield from self._wait(retry, past=OPEN)
            self.people.insist(self.client.submit, path, **form)

    def follow_up(self, session_id):
        page = yield from self._wait(session_id, past=OPEN)
        if page["phase"] != "needs_review":
            return
        self.evidence.reviewed.add(page["item_id"])
        ending = self._dice.choice(["works", "works", "fails", "is stopped"])
        for _ in range(10):  # The agent may have no slot free.
            # One that is given up on may arrive all the same, and start work with no slot.
            self.evidence.let_go.add(_order(page))
            if working := self._write(page, "[fail]" if ending == "fails" else "Rename it."):
                self.tally[f"follow-ups at {page['agent']}"] += 1
                if ending == "is stopped":
                    yield from self.stop(working["id"])
                return
            yield

    def _answer(self, page):
        if page["phase"] == "needs_reply":
            if self._write(page, "PostgreSQL."):
                self.tally[f"replies at {page['agent']}"] += 1
        elif page["plan_id"]:
            if page["id"] not in self._plans_seen:
                self._plans_seen.add(page["id"])
                self._have_replaced(page)
            self._approve(page)

    def _have_replaced(self, page):
        """So that the first approval of each session comes from a stale page."""
        self.tally["approvals from a stale page"] += 1
        if page["agent"] == "jules":
            self.jules.replace_plan(page["remote_id"])
        elif self._write(page, "Plan it another way."):
            for _ in range(10):
                if self._ask("get_session", session_id=page["id"])["plan_id"]:
                    return
                time.sleep(0.2)

    def _approve(self, page):
        self.evidence.plans_read.add(page["plan"])
        if self._try("approve_plan", session_id=page["id"], plan_id=page["plan_id"]):
            self.tally[f"approvals at {page['agent']}"] += 1

    def _write(self, page, text, *, stale=False):
        """No two messages are alike, so the board alone can be to blame for a repeat."""
        words = f"Message {_order(page)}.{next(self._numbers)}"
        if stale:
            self.evidence.stale_messages.add(words)
            self.tally["messages from a stale page"] += 1
        seen = {"phase": page["phase"], "activity_id": page["activity_id"]}
        return self._try("send_message", session_id=page["id"], message=f"{words} {text}", **seen)

    def _wait(self, session_id, *, past):
        while True:
            if self._phases.get(session_id) not in past:
                page = self._ask("get_session", session_id=session_id)
                if page["phase"] not in past:
                    return page
            yield

    def _ask(self, tool, **arguments):
        return self.people.insist(self.client.call, tool, **arguments)

    def _try(self, tool, **arguments):
        try:
            return self.client.call(tool, **arguments)
        except (Refused, NoAnswer):
            return None


def _order(page):
    return int(page["title"].removeprefix("Order "))
