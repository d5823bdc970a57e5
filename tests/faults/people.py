"""A fault test's people. They ask again until they are answered, and log what they were told."""

import itertools
import math
import random
import re
import threading
import time

from tests.faults.client import NoAnswer, Refused
from tests.faults.evidence import Period

TRUSTED, REVOKED, SECRET = "acme/shop", "acme/revoked", "acme/secret"
SETTINGS = "/settings/agents/jules"
# Longer than the queue rests after a few setbacks in a row.
PATIENCE_SECONDS = 600


class Abandoned(Exception):
    """Another part of the fault test has failed."""


class People:
    def __init__(self, client, evidence, *, seed, dispatches):
        self.client, self.evidence, self.seed, self.dispatches = client, evidence, seed, dispatches
        self.tally = evidence.tally
        self.over = threading.Event()
        self.abandoned = False
        self.at_daily_cap = threading.Event()
        self._numbers = itertools.count(1)

    @property
    def dispatched(self):
        return len(self.evidence.acknowledged_sessions)

    def prepare(self):
        self.evidence.without_consent.append(Period(SECRET, 0, math.inf))
        for repo in (TRUSTED, REVOKED):
            self.client.post(f"/consent/jules/{repo}/")
        self.raise_daily_cap(self.dispatches // 3)

    def keep_dispatching(self):
        while self.dispatched < self.dispatches:
            number = next(self._numbers)
            dice = random.Random(f"{self.seed} order {number}")
            order = {
                "title": f"Order {number}",
                "prompt": dice.choices(["Do it.", "Try it. [sim:fail]"], [9, 1])[0],
                "repo": dice.choices([TRUSTED, REVOKED, SECRET], [12, 7, 1])[0],
                "open_pull_request": dice.random() < 0.9,
                "queue": dice.random() < 0.4,
            }
            item = self.dispatch(**order)
            if dice.random() < 0.2:
                self.insist(self.client.call, "add_note", item_id=item, text=f"Note {number}")
                self.evidence.acknowledged_notes[item] = f"Note {number}"

    def dispatch(self, *, title, **order):
        """Ask until it is recorded, or refused for a reason other than a cap. Give its item."""
        order |= {"title": title, "request_id": title, "branch": "main"}
        for _ in self._attempts():
            try:
                session = self.insist(self.client.call, "create_session", **order)
            except Refused as refusal:
                reason = self._reason(str(refusal))
                self.tally[f"refused: {reason}"] += 1
                item = int(re.search(r"Item (\d+) was created", str(refusal))[1])
                self.evidence.acknowledged_items[title] = item
                if reason == "no consent":
                    return item
            else:
                self.evidence.acknowledged_items[title] = session["item_id"]
                self.evidence.acknowledged_sessions[title] = session["id"]
                self.tally["queued" if order.get("queue") else "direct"] += 1
                return session["item_id"]
        raise AssertionError(f"“{title}” was still being refused when time ran out.")

    def keep_changing_consent(self):
        dice = random.Random(f"{self.seed} consent")
        while not self.over.wait(dice.uniform(2, 8)):
            self.insist(self.client.post, f"{SETTINGS}/revoke/", repo=REVOKED)
            revoked_at = time.monotonic()
            self.tally["consent revoked"] += 1
            self.over.wait(dice.uniform(2, 5))
            self.evidence.without_consent.append(Period(REVOKED, revoked_at, time.monotonic()))
            self.insist(self.client.post, f"/consent/jules/{REVOKED}/")

    def keep_raising_the_daily_cap(self):
        """Each time, the board is first left pressing against it."""
        while not self.over.wait(0.5):
            if self.at_daily_cap.is_set() and not self.over.wait(3):
                self.raise_daily_cap(self.dispatches // 3)
                self.at_daily_cap.clear()

    def raise_daily_cap(self, by):
        caps = self.evidence.daily_caps
        daily = by + (caps[-1][1] if caps else 0)
        caps.append((time.monotonic(), daily))
        slots = self.evidence.slots
        self.insist(self.client.post, f"{SETTINGS}/caps/", concurrent=slots, daily=daily)

    def insist(self, request, /, *arguments, **fields):
        for _ in self._attempts():
            try:
                return request(*arguments, **fields)
            except NoAnswer:
                self.tally["unanswered requests"] += 1
        raise AssertionError(f"The board never answered {arguments}.")

    def _attempts(self):
        for _ in range(PATIENCE_SECONDS):
            if self.abandoned:
                raise Abandoned
            yield
            time.sleep(1)

    def _reason(self, refusal):
        if "daily cap" in refusal:
            self.at_daily_cap.set()
            return "daily cap"
        if "at its cap" in refusal:
            return "no slot"
        if "needs a person's consent" in refusal:
            return "no consent"
        assert "but not started" in refusal, f"Refused with no good reason: {refusal}"
        return "failed at once"
