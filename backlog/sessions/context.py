"""What the team knows about an item, to go with its prompt: the plan, the notes, earlier work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from django.utils.text import Truncator

from backlog.agents.protocol import Profile
from backlog.models import BacklogItem, EventKind, Repository
from backlog.queries.runners import Fleet
from backlog.queries.terms import find_consent
from backlog.states import Status

# In characters. With their headings, they come to less than limits.CONTEXT.
AIM, NOTES, COMMENTS, DELIVERED = 4_000, 7_000, 4_000, 4_000
LONGEST_SUMMARY = 1_000
CUT = "… (cut here)"


@dataclass
class Context:
    sections: list[str] = field(default_factory=list)
    # Those whose text was left out, since they have no consent for this agent.
    withheld: set[str] = field(default_factory=set)

    @property
    def text(self) -> str:
        return "\n\n".join(self.sections)

    @property
    def digest(self) -> str:
        return sha256(self.text.encode()).hexdigest()[:16]


def context_for(
    item: BacklogItem, profile: Profile, *, sender_id: int | None, prompt: str = ""
) -> Context:
    """A note that is in `prompt` already, as after a retry, is not repeated."""
    context = Context()

    def may_go(*repositories: Repository | None) -> bool:
        others = {each for each in repositories if each and each != item.repository}
        lacking = {each.name for each in others if not _is_covered(each, item, profile, sender_id)}
        context.withheld |= lacking
        return not lacking

    def add(heading: str, entries: Sequence[str], room: int) -> None:
        if entries:
            context.sections.append(f"{heading}\n\n{_newest(entries, room)}")

    told = [item]
    if (plan := item.parent) and may_go(plan.repository, _issues_home(plan)):
        aim = "\n\n".join(filter(None, [plan.title, plan.description]))
        add("This task is one step of a plan. Do only this step. The plan's aim:", [aim], AIM)
        told = [plan, item]
    notes = [note for each in told for note in _notes(each) if note[1] not in prompt]
    add("Notes from the team, oldest first:", [f"{who}: {text}" for who, text in notes], NOTES)
    issues = [each.issue for each in told if hasattr(each, "issue") and each.issue.comments]
    comments = [text for issue in issues if may_go(issue.repository) for text in issue.comments]
    add("Comments on its issue, oldest first:", comments, COMMENTS)

    finished = item.blocked_by.wanted().filter(status__in=(Status.DONE, Status.ARCHIVED))
    finished = finished.select_related("repository", "latest_session__pull_request")
    delivered = []
    for blocker in finished.order_by("pk"):
        session = blocker.latest_session
        pulls = [pull for pull in session.pull_requests if pull.merged_at] if session else []
        homes = (session.repository if session else None, *(pull.repository for pull in pulls))
        if may_go(blocker.repository, _issues_home(blocker), *homes):
            delivered.append(_delivery(blocker, [pull.url for pull in pulls]))
    add("Earlier work that this builds on, all done:", delivered, DELIVERED)
    return context


def _is_covered(
    other: Repository, item: BacklogItem, profile: Profile, sender_id: int | None
) -> bool:
    """On a runner the agent reaches the hosts of the item's consent, so both must name them."""
    theirs = find_consent(other.name, profile)
    if theirs is None or not profile.on_runners:
        return theirs is not None
    ours = find_consent(item.repository.name, profile) if item.repository else None
    if ours is None:
        return Fleet.load().is_covered(theirs, sender_id)
    return all(set(hosts) <= theirs.hosts_for(whose) for whose, hosts in ours.reach.items())


def _issues_home(item: BacklogItem) -> Repository | None:
    return item.issue.repository if item.issue_url and hasattr(item, "issue") else None


def _notes(item: BacklogItem) -> Iterator[tuple[str, str]]:
    yield from item.events.filter(kind=EventKind.NOTE, for_agent=True).values_list("actor", "text")


def _delivery(blocker: BacklogItem, urls: list[str]) -> str:
    """Without any words that may be a stranger's."""
    session = blocker.latest_session
    pull = session.pull_request if session else None
    is_agents = bool(session and pull and not pull.attached_by)
    summary = session.pull_request_description if session and is_agents else ""
    heading = f"#{blocker.pk}" if blocker.unread else blocker.title
    lines = [heading, *urls, Truncator(summary.strip()).chars(LONGEST_SUMMARY, CUT)]
    return "\n".join(filter(None, lines))


def _newest(entries: Sequence[str], room: int) -> str:
    """As many as fit, saying how many do not."""
    kept = [Truncator(entries[-1]).chars(room, CUT)]
    for entry in reversed(entries[:-1]):
        if sum(len(each) + 2 for each in kept) + len(entry) > room:
            kept.append(f"({len(entries) - len(kept)} earlier left out for length.)")
            break
        kept.append(entry)
    return "\n\n".join(reversed(kept))
