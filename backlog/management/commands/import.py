from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from backlog import importing
from backlog.core.actors import Actor
from backlog.formats.records import Backlog
from backlog.importing import BadRows, Plan
from backlog.importing.issues import open_issues
from backlog.management.base import ProductCommand
from backlog.text.plurals import counted

LISTED = 20
LOGGED_EVERY = 2_500


class Command(ProductCommand):
    help = "Add items from a file, an export folder or a repository's open GitHub issues."

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("path", metavar="PATH", nargs="?", type=Path)
        source.add_argument("--issues", metavar="OWNER/REPO", help="read its open GitHub issues")
        parser.add_argument("--label", default="", help="only the issues with this label")
        parser.add_argument(
            "--repo", metavar="OWNER/REPO", default="", help="for rows that name no repository"
        )
        parser.add_argument("--dry-run", action="store_true", help="only say what would be made")
        parser.add_argument("--skip-bad-rows", action="store_true", help="import the other rows")

    def handle(self, *, repo: str, dry_run: bool, skip_bad_rows: bool, **options: Any) -> None:
        actor, backlog = Actor.shell(), self.read(**options)
        try:
            if dry_run:
                plan = importing.preview(actor=actor, backlog=backlog, repo=repo)
                if plan.bad_rows and not skip_bad_rows:
                    raise BadRows(plan)
            else:
                plan = self.run(
                    actor=actor, backlog=backlog, repo=repo, skip_bad_rows=skip_bad_rows
                )
        except BadRows as refusal:
            self.report(refusal.plan, made=False)
            raise CommandError(
                f"{refusal} Correct the file, or add --skip-bad-rows to import the rest."
            ) from refusal
        self.report(plan, made=not dry_run)

    def read(self, *, path: Path | None, issues: str | None, label: str, **_: Any) -> Backlog:
        if path is None:
            return open_issues(actor=Actor.shell(), repo=issues or "", label=label)
        if label:
            raise CommandError("--label goes with --issues, not with a file.")
        return importing.read_path(path)

    def run(self, **arguments: Any) -> Plan:
        layout = "{desc} {percentage:3.0f}% |{bar}| {n:,} of {total:,}"
        # The bar is for a terminal. A log gets a line now and then.
        with tqdm(total=1, bar_format=layout, leave=False, disable=None) as bar:

            def show(stage: str, done: int, total: int) -> None:
                bar.n, bar.total = done, total
                bar.set_description_str(stage)
                if bar.disable and done % LOGGED_EVERY == 0:
                    self.say(f"{stage} {done:,} of {total:,}")

            return importing.import_backlog(**arguments, progress=show)

    def report(self, plan: Plan, *, made: bool) -> None:
        columns = ", ".join(f"{n:,} {status.label}" for status, n in plan.columns.items())
        verb = "Imported" if made else "Would import"
        self.say(f"Source: {plan.source}")
        self.say(f"{verb} {plan.additions or 'nothing'}{columns and f' ({columns})'}.")
        if not made:
            for row in plan.rows[:LISTED]:
                self.say(f"  {row.status.label:<11}  {row.record.title}")
            if plan.items > LISTED:
                self.say(f"  and {plan.items - LISTED:,} more")
        if plan.duplicates:
            self.say(f"Skipped {counted(len(plan.duplicates), 'duplicate')}.")
        if plan.ignored:
            self.say(f"Ignored: {', '.join(plan.ignored)}")
        for line in (*plan.warnings, *plan.problems):
            self.say(line)

    def say(self, line: str) -> None:
        """A file's text must not steer the terminal."""
        self.stdout.write("".join(c if c.isprintable() else " " for c in line))
