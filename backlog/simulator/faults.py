"""Ways for a simulator to misbehave. Switch one on with `Simulator.inject`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    """An error in the vendor's format. `status` and `message` default to the code's usual ones."""

    code: int
    status: str | None = None
    retry_after: float | str | None = None
    message: str | None = None


@dataclass(frozen=True)
class Html:
    """A web page where JSON belongs, as from a proxy or a retired service."""

    code: int = 200


@dataclass(frozen=True)
class Malformed:
    """A 200 whose JSON breaks off halfway."""


@dataclass(frozen=True)
class Drop:
    """A connection that closes with no answer."""


@dataclass(frozen=True)
class Stall:
    """A wait, which `heal` and `stop` cut short.

    The call then goes ahead, even if its client has given up, unless the server has stopped.
    """

    seconds: float


Fault = Status | Html | Malformed | Drop | Stall


@dataclass
class Injection:
    """A fault, and the calls that it is waiting for."""

    fault: Fault
    names: tuple[str, ...] | None
    remaining: int | None
    after: bool
    chance: float

    def awaits(self, name: str) -> bool:
        return self.remaining != 0 and (self.names is None or name in self.names)
