import time
from typing import Any

from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from backlog.agents.registry import PROFILES
from backlog.core.actors import Actor
from backlog.history.sync import start_sync, step
from backlog.management.base import ProductCommand
from backlog.models import HistorySync

PAUSE_SECONDS = 0.25
TALLY = "{copied} copied, {failed} failed, {remaining} remaining"


class Command(ProductCommand):
    help = "Copy an account's whole session history, with activities and patches."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("agent", metavar="AGENT", help=", ".join(PROFILES))

    def handle(self, *, agent: str, **options: Any) -> None:
        sync = start_sync(actor=Actor.shell(), agent=agent)
        try:
            self.work_through(sync)
        except KeyboardInterrupt:
            raise CommandError("Interrupted. Run it again to carry on.", returncode=130) from None
        failures = sync.failures()
        self.stdout.write(f"{sync.account}: {TALLY.format(**sync.counts())}.")
        for failure in failures:
            self.stdout.write(failure)
        if sync.problem or failures:
            cause = sync.problem or "Some sessions were not copied."
            raise CommandError(f"{cause} Run it again to retry.")

    def work_through(self, sync: HistorySync) -> None:
        """A server's worker may take some of the steps, so progress is read from the database."""
        layout = "{percentage:3.0f}% |{bar}| {desc} [{elapsed}]"
        with tqdm(total=1, bar_format=layout, leave=False, disable=None) as bar:
            while not sync.finished_at:
                if not step(sync.pk):
                    time.sleep(PAUSE_SECONDS)
                sync.refresh_from_db()
                counts = sync.counts()
                bar.total = sum(counts.values()) or 1
                bar.n = counts["copied"] + counts["failed"]
                bar.set_description_str(TALLY.format(**counts))
