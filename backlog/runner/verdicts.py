"""Why an agent's turn failed, whose trouble that is, and what a person can do about it."""

import re

from backlog.runner.messages import Blame
from backlog.runner.programs import Program

LONGEST_COMPLAINT = 2_000
AUTH_REQUIRED = -32000
QUOTA_EXCEEDED = -32003
OVERLOADED = -32004
REJECTED_KEY = re.compile(
    r"\b401\b|unauthori[sz]ed|authenticat(e|ion)|not logged in|(invalid|incorrect).{0,3}api.key"
    r"|api key not valid|missing environment variable",
    re.IGNORECASE,
)
OUT_OF_QUOTA = re.compile(
    r"\b(429|529)\b|quota|(rate|usage).?limit|too many requests|credit balance|overloaded"
    r"|resource.exhausted|hit your .{0,20}limit",
    re.IGNORECASE,
)
# How programs pass off the model's error as a message. It must not match a summary of work on
# someone's sign-in or rate-limiting code.
ERROR_AS_WORDS = re.compile(
    r"\W*(API Error: |Failed to authenticate\. |(Invalid API key|Not logged in) ·"
    r"|unexpected status \d{3}|exceeded retry limit|stream disconnected before completion"
    r"|Quota exceeded\. |You.ve hit your .{0,20}limit|Credit balance is too low$)"
)
STOPS = {
    "refusal": "The model refused the task. Reword it, or choose another model.",
    "max_tokens": "The model ran out of tokens before it finished. Split the task and try again.",
    "max_turn_requests": "The agent reached its limit of steps. Split the task and try again.",
    "cancelled": "The agent cancelled its own turn, though nobody stopped it. Try again.",
}
EDITED_EARLY = (
    "The agent edited a file before its plan was approved, so it was stopped. "
    "Try again, or choose another model."
)


class AgentFailed(Exception):
    """The message gives the cause and the next step, and never holds a key."""

    def __init__(self, message: str, blame: Blame = Blame.TASK) -> None:
        super().__init__(message)
        self.blame = blame


def from_error(program: Program, said: str, code: int | None = None) -> AgentFailed:
    if code in (429, QUOTA_EXCEEDED, OVERLOADED) or OUT_OF_QUOTA.search(said):
        return AgentFailed(
            "The model's quota or rate limit was reached. Try again later, or raise the limit "
            f"with its vendor. The agent said: {said}",
            Blame.QUOTA,
        )
    if code in (401, AUTH_REQUIRED) or REJECTED_KEY.search(said):
        return AgentFailed(
            f"The model's key is missing or was rejected. {program.key_advice()} "
            f"The agent said: {said}",
            Blame.RUNNER,
        )
    return AgentFailed(f"The agent failed. Read its log, and try again. It said: {said}")


def judge(program: Program, stop_reason: str, last_words: str) -> None:
    """Raise unless the turn ended well."""
    if stop_reason in STOPS:
        raise AgentFailed(STOPS[stop_reason])
    if ERROR_AS_WORDS.match(last_words):
        raise from_error(program, last_words[:LONGEST_COMPLAINT])
