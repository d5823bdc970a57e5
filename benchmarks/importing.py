"""How long a large backlog takes to come in, by command and by upload."""

import csv
import io
import random
from collections.abc import Iterator

from benchmarks.account import REPOSITORIES
from benchmarks.board import deployed, milliseconds, running_board
from benchmarks.report import Figure
from benchmarks.scale import Scale
from benchmarks.words import WORDS, sentence

HEADER = (
    *("Issue key", "Summary", "Description", "Status", "Priority"),
    *("Labels", "Labels", "Comment", "Inward issue link (Blocks)"),
)


def importing(scale: Scale) -> Iterator[Figure]:
    export, name = _jira_export(scale.items), f"Import of {scale.items:,} rows"
    done = f"Imported {scale.items:,} items"

    with deployed(scale) as deployment:
        (deployment.folder / "jira.csv").write_bytes(export)
        deployment.run("migrate")

        def run_command() -> None:
            assert done in deployment.run("import", "jira.csv", "--repo", REPOSITORIES[0]).stdout

        yield Figure(f"{name}, by command", milliseconds(run_command) / 1000, "s", target=10)

    with running_board(scale, items=0, sessions=0) as board, board.connect() as browser:
        browser.get("/import/").raise_for_status()
        token = next(value for key, value in browser.cookies.items() if "csrf" in key)
        form = {"csrfmiddlewaretoken": token, "repo": REPOSITORIES[0]}

        def upload() -> None:
            files = {"file": ("jira.csv", export)}
            preview = browser.post("/import/", data=form, files=files, follow_redirects=True)
            assert done in browser.post(preview.url, data=form, follow_redirects=True).text

        seconds = milliseconds(upload) / 1000
        yield Figure(f"{name}: upload, preview and import", seconds, "s", target=10)


def _jira_export(rows: int) -> bytes:
    chance, text = random.Random(0), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(HEADER)
    for number in range(1, rows + 1):
        texts = (f"SHOP-{number}", sentence(chance, 7), sentence(chance, 80), "To Do", "Medium")
        comment = f"01/Jan/26 9:00 AM;member;{sentence(chance, 20)}" if number % 3 == 0 else ""
        blocker = f"SHOP-{number - 1}" if number % 10 == 0 else ""
        writer.writerow((*texts, *chance.sample(WORDS[:30], 2), comment, blocker))
    return text.getvalue().encode()
