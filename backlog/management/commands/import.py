import io
import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from backlog import importing
from backlog.core.actors import Actor
from backlog.formats.columns import Column
from backlog.formats.records import Backlog
from backlog.importing import STATUSES, BadRows, Plan, open_issues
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
        parser.add_argument(
            "--column",
            metavar="HEADING=FIELD",
            action="append",
            default=[],
            help=f"read a column as one of: {', '.join(Column)}. May be repeated",
        )
        parser.add_argument(
            "--status",
            metavar="WORD=STATUS",
            action="append",
            default=[],
            help=f"read a status word as one of: {', '.join(STATUSES)}. May be repeated",
        )
        parser.add_argument("--sheet", default="", help="the sheet of a workbook to read")
        parser.add_argument("--encoding", default="", help="such as windows-1252")

    def handle(self, *, repo: str, dry_run: bool, skip_bad_rows: bool, **options: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A title that the terminal cannot show must not end the report.
            sys.stdout.reconfigure(errors="replace")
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
            self.report(refusal.plan, backlog, made=False)
            raise CommandError(
                f"{refusal} Correct the file, or add --skip-bad-rows to import the rest."
            ) from refusal
        self.report(plan, backlog, made=not dry_run)

    def read(self, *, path: Path | None, issues: str | None, label: str, **rest: Any) -> Backlog:
        chosen = {name: rest[name] for name in ("column", "status", "sheet", "encoding")}
        if path is None:
            if given := [name for name in chosen if chosen[name]]:
                raise CommandError(f"--{given[0]} goes with a file, not with --issues.")
            return open_issues(actor=Actor.shell(), repo=issues or "", label=label)
        if label:
            raise CommandError("--label goes with --issues, not with a file.")
        return importing.read_path(path, importing.read_choices(**chosen))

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

    def report(self, plan: Plan, backlog: Backlog, *, made: bool) -> None:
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
            self.say('  To read one, add --column "HEADING=FIELD".')
        if unknown := [each for each in backlog.words if not each.status][:LISTED]:
            words = (f"{each.word or 'no status'} ({each.rows:,})" for each in unknown)
            self.say(f"Read as Idea: {', '.join(words)}")
            self.say(f'  To change that, add --status "{unknown[0].word}=ready", or =done.')
        for line in (*plan.warnings, *plan.problems):
            self.say(line)

    def say(self, line: str) -> None:
        """A file's text must not steer the terminal."""
        self.stdout.write("".join(c if c.isprintable() else " " for c in line))
