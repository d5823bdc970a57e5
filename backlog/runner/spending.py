"""What an agent has spent since it was started, from the figures that it gives."""

from contextlib import suppress
from pathlib import Path

from acp import schema


class Spending:
    """Agents count tokens by the turn, but dollars from the start of a session, across restarts."""

    def __init__(self, ledger: Path, *, resumed: bool, reports_per_call: int) -> None:
        self.cost_usd: float | None = None
        self._ledger, self._reports_per_call = ledger, reports_per_call
        self._counted = self._estimated = self._last_context = 0
        self._earlier_cost = 0.0
        if resumed:
            with suppress(FileNotFoundError, ValueError):
                self._earlier_cost = float(ledger.read_text())
        else:
            ledger.unlink(missing_ok=True)

    @property
    def tokens(self) -> int | None:
        return self._counted + self._estimated or None

    def take(self, update: schema.UsageUpdate) -> None:
        # A turn is counted only at its end, which is late for a cap. Until then, each call of the
        # model is taken to have spent what its context held.
        if self._reports_per_call and update.used != self._last_context:
            self._estimated += update.used // self._reports_per_call
            self._last_context = update.used
        if update.cost and update.cost.currency == "USD" and 0 <= update.cost.amount < 10**6:
            if update.cost.amount < self._earlier_cost:
                # This agent began its count again.
                self._earlier_cost = 0
            self.cost_usd = update.cost.amount - self._earlier_cost
            self._ledger.write_text(str(update.cost.amount))

    def end_turn(self, tokens: int | None) -> None:
        self._counted += tokens or self._estimated
        self._estimated = self._last_context = 0
