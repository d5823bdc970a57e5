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
AGENTS = ("claude", "copilot", "cursor", "jules")
PLANNERS = ("claude", "jules")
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
        self.daily_step = dispatches // len(AGENTS) // 2
        self._full = set()
        self._numbers = itertools.count(1)

    @property
    def dispatched(self):
        return len(self.evidence.acknowledged_sessions)

    def is_held_up(self, agent):
        """Whether no more can reach the agent until one of its tasks ends."""
        return agent in self._full or self.dispatched >= self.dispatches

    def prepare(self):
        for agent in AGENTS:
            self.evidence.without_consent.append(Period(agent, SECRET, 0, math.inf))
            for repo in (TRUSTED, REVOKED):
                self.client.agree(f"/consent/{agent}/{repo}/")
        self.raise_daily_cap(self.daily_step)

    def keep_dispatching(self, colleague):
        """The agents take turns, and so does what the colleague then does with each one's tasks."""
        errands = [colleague.follow_up, colleague.retry, colleague.follow_up, colleague.stop, None]
        while self.dispatched < self.dispatches:
            number = next(self._numbers)
            dice = random.Random(f"{self.seed} order {number}")
            agent, errand = AGENTS[number % len(AGENTS)], errands[number % len(errands)]
            chances = {
                "[fail]": 0.1,
                "[no pull]": 0.1,
                "[ask]": 0.3 * (agent != "copilot"),
                "[plan]": 0.4 * (agent in PLANNERS),
            }
            course = [word for word, chance in chances.items() if dice.random() < chance]
            title = f"Order {number}"
            item = self.dispatch(
                title=title,
                agent=agent,
                prompt=" ".join([title, *course]),
                repo=dice.choices([TRUSTED, REVOKED, SECRET], [12, 7, 1])[0],
                require_plan_approval="[plan]" in course,
                open_pull_request="[no pull]" not in course,
                queue=dice.random() < 0.4,
            )
            if errand and (session := self.evidence.acknowledged_sessions.get(title)):
                colleague.errands.append(errand(session))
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
                if reason == "no slot":
                    self._full.add(order["agent"])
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
        while not self.over.wait(dice.uniform(0, 2)):
            agent = dice.choice(AGENTS)
            self.insist(self.client.post, f"/settings/agents/{agent}/revoke/", repo=REVOKED)
            revoked_at = time.monotonic()
            self.tally["consent revoked"] += 1
            self.over.wait(dice.uniform(2, 5))
            period = Period(agent, REVOKED, revoked_at, time.monotonic())
            self.evidence.without_consent.append(period)
            self.insist(self.client.agree, f"/consent/{agent}/{REVOKED}/")

    def keep_raising_the_daily_cap(self):
        """Each time, the board is first left pressing against it."""
        while not self.over.wait(0.5):
            if self.at_daily_cap.is_set() and not self.over.wait(3):
                self.raise_daily_cap(self.daily_step)
                self.at_daily_cap.clear()

    def raise_daily_cap(self, by):
        caps = self.evidence.daily_caps
        daily = by + (caps[-1][1] if caps else 0)
        caps.append((time.monotonic(), daily))
        for agent in AGENTS:
            path = f"/settings/agents/{agent}/caps/"
            self.insist(self.client.post, path, concurrent=self.evidence.slots, daily=daily)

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
