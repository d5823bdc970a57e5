"""What must hold before an item is dispatched or queued."""

from backlog.agents.protocol import Capability, Profile
from backlog.models import AgentSession, BacklogItem, Repository, Source
from backlog.operations.errors import Conflict, Invalid
from backlog.states import Status


class AlreadyDispatched(Conflict):
    def __init__(self, session: AgentSession) -> None:
        super().__init__(
            f"Item {session.item_id} was already dispatched: session {session.pk} is "
            f"“{session.badge}”. Follow that session, or stop it first."
        )
        self.session = session


def require_ready(item: BacklogItem) -> Repository:
    """Give the repository that would be sent."""
    if item.latest_session and item.latest_session.is_open:
        raise AlreadyDispatched(item.latest_session)
    if item.status != Status.READY:
        raise Conflict(
            f"Item {item.pk} is in {item.get_status_display()}. Move it to Ready to dispatch it."
        )
    if item.repository is None:
        raise Conflict("Give this item a repository first.")
    return item.repository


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
            f"The branch “{branch}” is not on GitHub. Push it, or choose one that is.",
            field="branch",
        )
    return branch
