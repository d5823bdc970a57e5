from django.utils.timesince import timeuntil

from backlog.direction import isolated
from backlog.models import AgentAccount
from backlog.operations.errors import CapReached
from backlog.queries.usage import usage_of

SLOT_HOLDERS_NAMED = 5


def require_capacity(account: AgentAccount) -> None:
    """Call this inside `change()` when about to take a slot, so that nobody else can."""
    usage = usage_of(account)
    if not usage.slots_left:
        raise CapReached(
            f"{account} is at its cap of {usage.slots} at once{_slot_holders(account)}. "
            "Wait for one to finish, stop one, or raise the cap in Settings."
        )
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
