"""Why an operation said no. A message gives the cause and the next step, and is shown as it is."""


class Refusal(Exception):
    pass


class Invalid(Refusal):
    """The input is wrong. `field` names the argument, when one is to blame."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Forbidden(Refusal):
    """This actor may not do that."""


class Missing(Refusal):
    """There is no such thing."""


class Conflict(Refusal):
    """Things are no longer as the actor saw them."""


class Blocked(Conflict):
    """Other items have to be done first."""


class ConsentRequired(Refusal):
    def __init__(self, message: str, *, repo: str, agent: str) -> None:
        super().__init__(message)
        self.repo = repo
        self.agent = agent


class CapReached(Refusal):
    pass


class AgentRefused(Refusal):
    """The agent said no, or could not be asked."""
