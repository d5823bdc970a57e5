"""What can go wrong with a remote service, grouped by what the caller does next.

A message is a whole sentence that is safe to show to a person: it never holds a key.
"""

from enum import Enum, auto


class Delivery(Enum):
    """What a failed write did at the service."""

    NEVER_ARRIVED = auto()  # Safe to send again.
    REFUSED = auto()  # Sending it again would get the same answer.
    UNKNOWN = auto()  # It may have taken effect: look before doing anything else.


class AgentError(Exception):
    delivery = Delivery.UNKNOWN
    # The message says all that there is to say, so nobody should guess at another cause.
    cause_is_known = False


class AuthError(AgentError):
    """401 or 403. Only a failed connection test proves that the key is at fault."""

    delivery = Delivery.REFUSED


class WrongKey(AuthError):
    """401, or text that cannot be a key."""

    cause_is_known = True


class NotFound(AgentError):
    """404 or 410."""

    delivery = Delivery.REFUSED


class NotConnected(NotFound):
    """The agent lists its repositories, and this is not among them."""

    cause_is_known = True


class RateLimited(AgentError):
    delivery = Delivery.NEVER_ARRIVED
    cause_is_known = True

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ClientError(AgentError):
    """Any other 4xx."""

    delivery = Delivery.REFUSED


class AtCapacity(ClientError):
    """The account has no free slot or quota, so the same task may be accepted later."""

    def __init__(self, message: str, *, delivery: Delivery = Delivery.REFUSED) -> None:
        super().__init__(message)
        self.delivery = delivery


class Unsupported(ClientError):
    """The agent has no such call. Ask its capabilities first."""

    cause_is_known = True


class ServerError(AgentError):
    """5xx."""


class NetworkError(AgentError):
    def __init__(self, message: str, *, delivery: Delivery) -> None:
        super().__init__(message)
        self.delivery = delivery


class Misconfigured(NetworkError):
    """Our own proxy or certificate settings cannot be used."""

    cause_is_known = True


class InvalidResponse(AgentError):
    """An answer of the wrong shape. The message names the field."""


class ListTooLong(InvalidResponse):
    """A list went on past the most pages that we read."""
