"""The promises. Each check yields a sentence for every breach that the evidence shows."""

from collections import Counter

# Written out, so that a mistake in the product's own table cannot excuse itself.
COLUMN_FOR = {"needs_review": "review", "done": "review", "failed": "ready", "stopped": "ready"}
ON_RUNNER = "claude"


def sent_twice(evidence):
    heard = Counter(words for task in evidence.heard.values() for words in task)
    for words, count in heard.items():
        if count > 1:
            yield f"“{words}” reached an agent {count} times."


def sent_without_consent(evidence):
    """Creates go out singly, so only the first after a revocation can have been under way."""
    for agent, repo, start, end in evidence.without_consent:
        since = [create for create in evidence.creates[agent] if start < create.at < end]
        # A runner's is timed from when it asked, so none of those was under way.
        for create in since[1:] if start and agent != ON_RUNNER else since:
            if create.repo == repo:
                yield f"{repo} was sent to {agent} without consent, at {create.at:.2f}."


def sent_at_a_cap(evidence):
    counts = Counter()
    for task in evidence.tasks:
        counts[task.agent] += 1
        if task.concurrent > evidence.slots:
            yield f"{task} is past {evidence.slots} at once."
        daily = max(cap for asked_at, cap in evidence.daily_caps if asked_at < task.at)
        if counts[task.agent] > daily:
            yield f"{task} made {counts[task.agent]} in a day, past {daily}."


def stale_actions(evidence):
    for plan in evidence.plans_approved:
        if not any(plan in read for read in evidence.plans_read):
            yield f"“{plan}” was approved, and nobody had read it."
    for task in evidence.heard.values():
        for words in evidence.stale_messages.intersection(task):
            yield f"“{words}” was typed before a stop, and sent after it."


def outlived_a_stop(evidence):
    for session in evidence.sessions:
        truth = evidence.endings.get(session["remote_id"])
        if session["id"] not in evidence.stopped:
            continue
        if session["phase"] != "stopped":
            yield f"Session {session['id']} was stopped, and is {session['phase']}."
        elif truth and truth.phase == "alive" and session["agent"] != "copilot":
            yield f"Session {session['id']} was stopped, and is alive at {session['agent']}."


def lost_writes(evidence):
    for kind, acknowledged, rows in [
        ("item", evidence.acknowledged_items, evidence.items),
        ("session", evidence.acknowledged_sessions, evidence.sessions),
    ]:
        kept = {(row["title"], row["id"]) for row in rows}
        for title, number in acknowledged.items() - kept:
            yield f"The {kind} {number}, “{title}”, is gone."
    for item, note in evidence.acknowledged_notes.items():
        if note not in evidence.notes.get(item, []):
            yield f"The note on item {item} is gone."


def unsettled(evidence):
    """Each item is in the column that its ending calls for, and each ending is the true one."""
    for title, count in Counter(item["title"] for item in evidence.items).items():
        if count > 1:
            yield f"“{title}” is on the board {count} times."
    for item in evidence.items:
        phase = item["session"] and item["session"]["phase"]
        column = COLUMN_FOR.get(phase) if phase else "ready"
        if column and item["id"] in evidence.reviewed:
            column = "review"  # Whatever became of a follow-up, since nobody closes a pull request.
        if item["status"] != column:
            yield f"Item {item['id']} is in {item['status']}, and its session is {phase}."
    followed = set()
    for session in evidence.sessions:
        name, phase = f"Session {session['id']}", session["phase"]
        said = session["pull_request_url" if phase == "needs_review" else "note"]
        if session["item_id"] is None:
            yield f"{name} was taken for one started elsewhere."
        elif session["remote_id"]:
            followed.add(session["remote_id"])
            truth = evidence.endings.get(session["remote_id"])
            if not (said and _is_true(session, said, truth, evidence)):
                yield f"{name} is {phase} ({said!r}), but at the agent it is {truth}."
        elif phase not in ("failed", "stopped") or not said:
            yield f"{name} never started, and is {phase} ({said!r})."
    for task in evidence.tasks:
        if task.id not in followed:
            yield f"{task} started, and no session follows it."


def _is_true(session, said, truth, evidence):
    # A runner's job has its id from when it is offered, and can end before any runner has it.
    on_runner, phase = session["agent"] == ON_RUNNER, session["phase"]
    if phase == "stopped":  # Its task may have ended first, in any way.
        return session["id"] in evidence.stopped and (truth or on_runner)
    if on_runner and phase == "failed" and said.startswith("Not started: consent"):
        is_follow_up = session["item_id"] in evidence.reviewed
        return not truth or (is_follow_up and truth.phase != "alive")
    if not truth or phase != truth.phase:
        return False
    return said == truth.detail if truth.phase == "needs_review" else truth.detail in said


CHECKS = (
    sent_twice,
    sent_without_consent,
    sent_at_a_cap,
    stale_actions,
    outlived_a_stop,
    lost_writes,
    unsettled,
)


def breaches(evidence):
    """By the name of each check that fails."""
    return {check.__name__: found for check in CHECKS if (found := list(check(evidence)))}
