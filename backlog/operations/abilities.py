"""What must hold before anything is asked of an agent about one of its sessions."""

from backlog.agents.protocol import Capability
from backlog.models import AgentSession
from backlog.operations.actors import Actor
from backlog.operations.consent import require_consent
from backlog.operations.errors import Conflict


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
    if session.repository:
        require_consent(session.repository, session.profile, actor)


def require_no_rival(session: AgentSession) -> None:
    rivals = AgentSession.objects.open().exclude(pk=session.pk)
    if session.item and (rival := rivals.filter(item=session.item).first()):
        raise Conflict(f"The item has another open session ({rival.badge}). Stop that first.")
