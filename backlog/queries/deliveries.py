from dataclasses import dataclass

from backlog.models import Notice


@dataclass(frozen=True, kw_only=True)
class Deliveries:
    """How notifications to one target have been going."""

    last: Notice | None
    waiting: int
    given_up: int


def deliveries_to(target: str) -> Deliveries:
    notices = Notice.objects.filter(target=target)
    return Deliveries(
        last=notices.exclude(attempted_at=None).order_by("attempted_at", "pk").last(),
        waiting=notices.exclude(due_at=None).count(),
        given_up=notices.filter(due_at=None).exclude(problem="").count(),
    )
