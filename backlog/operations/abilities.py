"""What must hold before anything is asked of an agent about one of its sessions."""

from backlog.agents.protocol import Capability
from backlog.models import AgentSession
from backlog.operations.consent import require_consent
from backlog.operations.errors import Conflict


def require_capability(session: AgentSession, capability: Capability, to: str) -> None:
    label = session.profile.label
    if not session.profile.can(capability):
        page = session.url or session.profile.sources_url
        raise Conflict(f"{label} gives us no way to {to}. Use its own page: {page}")
    if session.deleted:
        raise Conflict(f"This session was deleted at {label}. Dispatch the item again instead.")
    if not session.exists_at_agent:
        raise Conflict(f"This session is not at {label} ({session.badge}), so we cannot {to}.")


def require_egress(session: AgentSession) -> None:
    """Anything that can set an agent working again needs what a dispatch needs."""
    if not session.account.enabled:
        raise Conflict(f"{session.account} is switched off. An admin can turn it on in Settings.")
    if session.repository:
        require_consent(session.repository, session.profile)
