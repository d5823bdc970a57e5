"""All that must hold before work goes out: the item, its agent, consent, blockers and caps."""

from django.conf import settings
from django.utils import timezone
from django.utils.timesince import timeuntil

from backlog import limits
from backlog.agents.errors import AgentError, Delivery
from backlog.agents.protocol import Capability, Profile
from backlog.connections.agents import NoKey
from backlog.connections.forge import calling_forge
from backlog.core.actors import Actor
from backlog.core.cleaning import clean_agent
from backlog.core.refusals import (
    AgentRefused,
    Blocked,
    CapReached,
    Conflict,
    ConsentRequired,
    Invalid,
)
from backlog.core.workers import wake
from backlog.forge import types as forge
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    PullRequest,
    Repository,
    Source,
)
from backlog.queries.blockers import numbered
from backlog.queries.forge import label as forge_label
from backlog.queries.forge import parse_pull_request, suits
from backlog.queries.offers import Offers
from backlog.queries.runners import Fleet
from backlog.queries.terms import Terms, find_consent
from backlog.queries.usage import Usage, usage_of
from backlog.states import Status
from backlog.text.direction import isolated

SLOT_HOLDERS_NAMED = 5


class AlreadyDispatched(Conflict):
    def __init__(self, session: AgentSession) -> None:
        by = f" by {session.sent_by}" if session.sent_by else ""
        step = "Follow that session, or stop it first" if session.is_open else "Look at that first"
        super().__init__(
            f"Item {session.item_id} was already dispatched{by}: session {session.pk} is "
            f"“{session.badge}”. {step}."
        )
        self.session = session


def require_ready(item: BacklogItem) -> Repository:
    """Give the repository that would be sent."""
    if item.latest_session and item.latest_session.is_open:
        raise AlreadyDispatched(item.latest_session)
    require_sendable(item)
    if item.status != Status.READY:
        raise Conflict(
            f"Item {item.pk} is in {item.get_status_display()}. Move it to Ready to dispatch it."
        )
    if item.repository is None:
        raise Conflict("Give this item a repository first.")
    return item.repository


def require_sendable(item: BacklogItem) -> None:
    if any(step.status not in (Status.DONE, Status.ARCHIVED) for step in item.steps.all()):
        raise Conflict(f"#{item.pk} is a plan. Its steps go to agents: queue those from its page.")
    if hasattr(item, "issue") and item.issue.is_closed:
        raise Conflict(f"#{item.pk} is not sent, since its issue is closed: {item.issue_url}")
    if why := plan_objection(item):
        raise Conflict(f"#{item.pk} is not sent, since {why}")


def plan_objection(item: BacklogItem) -> str:
    if (plan := item.parent) is None:
        return ""
    if hasattr(plan, "issue") and plan.issue.is_closed:
        return f"the issue of its plan, #{plan.pk}, is closed."
    return f"its plan, #{plan.pk}, is archived." if plan.status == Status.ARCHIVED else ""


def require_read(item: BacklogItem) -> None:
    """A stranger's text, in the item or in its plan, goes only once a member has seen it."""
    for each in (item, item.parent):
        if each and each.unread:
            raise Conflict(
                f"The text of #{each.pk} is from someone without write access, and no member has "
                f"read it yet. A person can, at {settings.PUBLIC_URL}{each.get_absolute_url()}"
            )


def require_unchanged(item: BacklogItem, seen: BacklogItem) -> None:
    """Under the lock: the item is still as it was when the agent was asked about it."""
    # Even one that has ended since: this request was racing it, not retrying it.
    if item.latest_session and item.latest_session != seen.latest_session:
        raise AlreadyDispatched(item.latest_session)
    if item.repository != seen.repository:
        raise Conflict("The item's repository has just been changed. Check it and try again.")


def require_plan_support(profile: Profile) -> None:
    if not profile.can(Capability.APPROVE_PLAN):
        raise Invalid(
            f"{profile.label} cannot wait for its plan to be approved. Dispatch without that.",
            field="require_plan_approval",
        )


def pushed_branch(branch: str, source: Source | None, profile: Profile) -> str:
    branch = branch or (source.default_branch if source else "")
    if not branch and profile.on_runners:
        return ""  # Its clone shows the runner the default.
    if not branch:
        raise Invalid(
            "We could not learn the repository's default branch. Name a branch. "
            f"{'' if source else profile.likely_cause}".strip(),
            field="branch",
        )
    if source and source.branches and branch not in {*source.branches, source.default_branch}:
        raise Invalid(
            f"The branch “{branch}” is not on {forge_label()}. Push it, or choose one that is.",
            field="branch",
        )
    return branch


class NoAgentNamed(Invalid):
    pass


def choose_agent(agent: str | None, repository: Repository | None) -> Profile:
    """The agent that was named, or that goes without saying, provided that it can be used."""
    offers = Offers.load()
    name = clean_agent(agent).name if agent else offers.implied_by(repository)
    if name is None and not offers.enabled:
        raise Conflict("No agent is switched on. An admin can turn one on in Settings.")
    if name is None:
        raise NoAgentNamed(
            f"Several agents are switched on, so name one as agent: {', '.join(offers.enabled)}. "
            "An admin can also give the repository a default agent in Settings.",
            field="agent",
        )
    profile = offers.profiles[name]
    if name not in offers.enabled:
        raise Conflict(f"{profile.label} is switched off. An admin can turn it on in Settings.")
    if obstacle := offers.enabled[name]:
        raise Conflict(obstacle)
    return profile


def consent_meaning(repo: str, profile: Profile) -> str:
    """What consent that was given now would mean for everyone's tasks."""
    return Terms.load(repo, profile, None).meaning


def has_consent(repo: str, profile: Profile, actor: Actor | None = None) -> bool:
    """Whether it stands, and names all that one of the runners for this person can reach."""
    consent = find_consent(repo, profile)
    if consent is None or not profile.on_runners:
        return consent is not None
    return Fleet.load().is_covered(consent, actor.user_id if actor else None)


def require_consent(repository: Repository, profile: Profile, actor: Actor | None = None) -> None:
    if not has_consent(repository.name, profile, actor):
        terms = Terms.load(repository.name, profile, actor.user if actor else None)
        raise ConsentRequired(
            f"{terms.meaning} That needs a person's consent. "
            f"Give it at {settings.PUBLIC_URL}{terms.path}",
            repo=repository.name,
            agent=profile.name,
        )


def require_unblocked(item: BacklogItem) -> None:
    if ids := list(item.blocked_by.unfinished().order_by("pk").values_list("pk", flat=True)):
        raise Blocked(
            f"#{item.pk} is blocked by {numbered(ids)}. Queue it, and it starts when "
            f"{'that is' if len(ids) == 1 else 'those are'} done."
        )


class NoRunner(Blocked):
    """The task can wait in the queue for one."""


def require_runner(profile: Profile, actor: Actor) -> None:
    if profile.on_runners and (obstacle := Fleet.load().obstacle(profile, actor.user_id)):
        raise NoRunner(obstacle)


def require_room_in_queue(length: int) -> None:
    if length >= limits.QUEUE_COUNT:
        raise Conflict(
            f"The queue is full: it holds at most {limits.QUEUE_COUNT:,} items. "
            "Wait for some to start, or cancel some."
        )


def require_slot(account: AgentAccount) -> Usage:
    """Call this inside `change()` when about to take one, so that nobody else can."""
    usage = usage_of(account)
    if not usage.slots_left:
        raise CapReached(
            f"{account} is at its cap of {usage.slots} at once{_slot_holders(account)}. "
            "Wait for one to finish, stop one, or raise the cap in Settings."
        )
    return usage


def require_capacity(account: AgentAccount) -> None:
    """A new task takes a share of the daily cap too. A message to an old one does not."""
    usage = require_slot(account)
    if not usage.daily_left:
        wait = (
            f"Wait {timeuntil(usage.daily_frees_at)}, or raise" if usage.daily_frees_at else "Raise"
        )
        raise CapReached(
            f"{account} is at its daily cap of {usage.daily} in 24 hours. "
            f"{wait} the cap in Settings."
        )


def _slot_holders(account: AgentAccount) -> str:
    holders = list(
        account.sessions.holding_a_slot().only("item", "title", "remote_id").order_by("id")
    )
    names = [
        f"#{session.item_id} “{isolated(session.title[:60])}”"
        if session.item_id
        else f"“{isolated(session.title[:60]) or session.remote_id}” (started elsewhere)"
        for session in holders[:SLOT_HOLDERS_NAMED]
    ]
    if rest := len(holders) - len(names):
        names.append(f"and {rest} more")
    return f", held by {', '.join(names)}" if names else ""


def require_support(session: AgentSession, capability: Capability, to: str) -> None:
    profile = session.profile
    if not profile.can(capability):
        page = f" Use its own page: {session.url}" if session.url else ""
        raise Conflict(f"{profile.label} gives us no way to {to}.{page}")


def require_capability(session: AgentSession, capability: Capability, to: str) -> None:
    """The agent must support it, and must still have the session."""
    require_support(session, capability, to)
    label = session.profile.label
    if session.deleted:
        raise Conflict(f"This session was deleted at {label}. Dispatch the item again instead.")
    if not session.exists_at_agent:
        raise Conflict(f"This session is not at {label} ({session.badge}), so we cannot {to}.")


def require_egress(session: AgentSession, actor: Actor | None = None) -> None:
    """Anything that can set an agent working again needs what a dispatch needs."""
    if not session.account.enabled:
        raise Conflict(f"{session.account} is switched off. An admin can turn it on in Settings.")
    if not suits(session.profile):
        raise Conflict(f"{session.account} cannot work on repositories at {settings.FORGE_URL}.")
    if session.repository:
        require_consent(session.repository, session.profile, actor)


def require_no_rival(session: AgentSession) -> None:
    rivals = AgentSession.objects.open().exclude(pk=session.pk)
    if session.item and (rival := rivals.filter(item=session.item).first()):
        raise Conflict(f"The item has another open session ({rival.badge}). Stop that first.")
    in_review = session.item and session.item.status == Status.REVIEW
    latest = session.item.latest_session if session.item and in_review else None
    if latest and latest.pull_request_url not in ("", session.pull_request_url):
        raise Conflict(
            f"The item's later session ({latest.badge}) has a pull request of its own. "
            "Follow up on that one, or send the item back first."
        )


def require_open_pull(session: AgentSession) -> forge.PullRequest:
    """Asked afresh, since a task for one that is no longer open silently starts from scratch."""
    try:
        pull = _read_pull(session)
    except AgentError as error:
        raise _unchecked(error) from error
    if pull is None:
        raise Conflict(
            f"{session.profile.label} can follow up only on an open pull request, and this "
            "session has none. Dispatch the item again instead."
        )
    if pull.state == forge.PullState.CLOSED:
        raise Conflict("Its pull request is closed. Reopen it, or dispatch the item again.")
    return pull


def require_unmerged(session: AgentSession) -> forge.PullRequest | None:
    """Give its pull request as it is now, if it has one and the forge lets us know."""
    try:
        return _read_pull(session)
    except AgentError as error:
        is_hidden = isinstance(error, NoKey) or error.delivery == Delivery.REFUSED
        if is_hidden or session.is_open:
            return None
        raise _unchecked(error) from error


def _read_pull(session: AgentSession) -> forge.PullRequest | None:
    """Refuse one that is merged."""
    if (parsed := parse_pull_request(session.pull_request_url)) is None:
        return None
    with calling_forge() as client:
        pull = client.read_pull(*parsed)
    stale = PullRequest.objects.filter(sessions=session).exclude(state=pull.state)
    if stale.update(due_at=timezone.now()):
        wake("follow")
    if pull.state == forge.PullState.MERGED:
        raise Conflict("Its pull request is merged. Make a new item for further work.")
    return pull


def _unchecked(error: AgentError) -> AgentRefused:
    return AgentRefused(
        f"Nothing was sent, since we could not check that the pull request is open. {error}"
    )
