"""The promises. Each check yields a sentence for every breach that the evidence shows."""

from collections import Counter

# Written out, so that a mistake in the product's own table cannot excuse itself.
COLUMN_FOR = {"needs_review": "review", "done": "review", "failed": "ready", "stopped": "ready"}


def started_twice(evidence):
    for title, count in Counter(task.title for task in evidence.tasks).items():
        if count > 1:
            yield f"“{title}” was started {count} times."


def sent_without_consent(evidence):
    """Creates go out singly, so only the first after a revocation can have been under way."""
    for repo, start, end in evidence.without_consent:
        since = [create for create in evidence.creates if start < create.at < end]
        for create in since[1:] if start else since:
            if create.repo == repo:
                yield f"{repo} was sent without consent, at {create.at:.2f}."


def sent_at_a_cap(evidence):
    for count, task in enumerate(evidence.tasks, start=1):
        if task.concurrent > evidence.slots:
            yield f"“{task.title}” made {task.concurrent} at once, past {evidence.slots}."
        daily = max(cap for asked_at, cap in evidence.daily_caps if asked_at < task.at)
        if count > daily:
            yield f"“{task.title}” made {count} in a day, past {daily}."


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
        if item["status"] != (COLUMN_FOR.get(phase) if phase else "ready"):
            yield f"Item {item['id']} is in {item['status']}, and its session is {phase}."
    followed = set()
    for session in evidence.sessions:
        name, phase = f"Session {session['id']}", session["phase"]
        said = session["pull_request_url"] or session["note"]
        if session["item_id"] is None:
            yield f"{name} was taken for one started elsewhere."
        elif session["remote_id"]:
            followed.add(session["remote_id"])
            truth = evidence.endings.get(session["remote_id"])
            if truth is None or phase != truth.phase or not _agrees(said, truth):
                yield f"{name} is {phase} ({said!r}), but at the agent it is {truth}."
        elif phase not in ("failed", "stopped") or not said:
            yield f"{name} never started, and is {phase} ({said!r})."
    for task in evidence.tasks:
        if task.id not in followed:
            yield f"“{task.title}” started, and no session follows it."


def _agrees(said, truth):
    return said == truth.detail if truth.phase == "needs_review" else truth.detail in said


CHECKS = (started_twice, sent_without_consent, sent_at_a_cap, lost_writes, unsettled)


def breaches(evidence):
    """By the name of each check that fails."""
    return {check.__name__: found for check in CHECKS if (found := list(check(evidence)))}
