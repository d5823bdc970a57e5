from typing import Any

from django.core.management import CommandError

from backlog.management.base import ProductCommand
from backlog.management.checkup import Verdict, examine


class Command(ProductCommand):
    help = "Check the database, broker, poller, key store and agents, with read-only calls."

    def handle(self, **_: Any) -> None:
        failed = []
        for subject, (verdict, text) in examine():
            self.stdout.write(f"{verdict.value:<5} {subject}: {text}")
            self.stdout.flush()
            if verdict is Verdict.FAIL:
                failed.append(subject)
        if failed:
            raise CommandError(f"Needs attention: {', '.join(dict.fromkeys(failed))}.")
        self.stdout.write("No problems found.")
