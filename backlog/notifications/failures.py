"""Why a message did not get through. A target's URL is a secret, so none of this quotes one."""

from collections.abc import Iterator
from socket import gaierror
from ssl import SSLError

TIMEOUT_SECONDS = 30
# What httpx, requests and smtplib raise when the wait was for an answer, not for a connection.
_AWAITING_ANSWER = {"ReadTimeout", "SMTPServerDisconnected"}
_CAUSES = {
    ConnectionRefusedError: "The connection was refused. Check the host and port.",
    gaierror: "The host's name could not be found.",
    SSLError: "The secure connection failed. Check the host's certificate.",
    TimeoutError: "The connection timed out. Check the host, and any firewall on the way.",
    ConnectionError: "The connection was dropped.",
}


class Undelivered(Exception):
    pass


class Unanswered(Undelivered):
    """It went out, so sending it again could say the same thing twice."""

    def __init__(self) -> None:
        super().__init__("No answer came in time. It may have arrived, so it is not sent again.")


def refused_with(status: int) -> Undelivered:
    return Undelivered(f"The service answered with HTTP {status}.")


def caused_by(error: BaseException) -> Undelivered:
    chain = list(_chain(error))
    timed_out = any(isinstance(each, TimeoutError) for each in chain)
    if timed_out and _AWAITING_ANSWER & {type(each).__name__ for each in chain}:
        return Unanswered()
    for kind, words in _CAUSES.items():
        if any(isinstance(each, kind) for each in chain):
            return Undelivered(words)
    return Undelivered(f"The message could not be sent ({type(error).__name__}).")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
