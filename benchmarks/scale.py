from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How large and how long a run is. The targets are set for the defaults."""

    # In seconds. The board's poll intervals and the baseline's shrink with it.
    minute: float = 60
    items: int = 10_000
    # Just enough to fill each column, for measures that the number of items has no part in.
    small: int = 100
    sessions: int = 60
    tabs: int = 200
    samples: int = 200
    soak_minutes: int = 4
    turns_a_minute: int = 24
    runners: int = 50
    tasks: int = 20
    log_mb: int = 100
    # Otherwise SQLite.
    postgresql: bool = False


# Enough to show that every measure still runs. Its figures mean nothing.
SMOKE = Scale(
    minute=2,
    items=120,
    small=120,
    sessions=4,
    tabs=5,
    samples=2,
    soak_minutes=2,
    turns_a_minute=2,
    runners=2,
    tasks=1,
    log_mb=1,
)
