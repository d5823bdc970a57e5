"""What open tabs cost while sessions keep changing, and how soon a change reaches them."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count, cycle, islice
from typing import Any

import httpx
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import Page, sync_playwright

from backlog.simulator.runner import RunnerSimulator
from benchmarks.account import REPOSITORIES
from benchmarks.board import Board, milliseconds, running_board
from benchmarks.report import Figure, p95
from benchmarks.scale import Scale
from tests import requirements
from tests.nginx import BARE, HOST, start_nginx
from tests.processes import PATIENCE_SECONDS, ROOT, free_port, wait_until

AGENT = "claude"
SCRIPT = (ROOT / "static/js/live.js").read_text(encoding="utf-8")
PAUSE_SECONDS = int(re.findall(r"PAUSE_MS = (\d+);", SCRIPT)[0]) / 1000
# Each session reports this often, and one report in eight changes its badge.
REPORT_SECONDS, BADGE_EVERY = 4, 8
CONNECTIONS = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
# Each page notes when a title appears, by the clock that this process shares with it.
NOTE_TITLES = """window.seen = {};
new MutationObserver(() => {
  const titles = document.body?.textContent.match(/Edit \\d+\\./g) ?? [];
  for (const title of titles) seen[title] ??= Date.now();
}).observe(document, { subtree: true, childList: true, characterData: true });"""


@dataclass
class Tally:
    failures: int = 0
    # When each change of a badge was reported, and how long each board then took to have it.
    stored: list[float] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)


def tabs(scale: Scale) -> Iterator[Figure]:
    sessions, tally = max(scale.tabs // 10, 1), Tally()
    with running_board(scale, items=scale.items, sessions=0) as board:
        prepared = board.inside("tabs_seed.prepare", tabs=scale.tabs, agent=AGENT)
        runner, items = _start_work(board, prepared["token"], sessions)
        quiet = p95(_load_pages(board, items[0], scale.minute / 6))
        with _open_tabs(board, prepared["sign_ins"], _pages(scale.tabs, items), tally):
            work = _Work(runner, tally)
            work.keep_on(scale.minute / 12)  # Until every tab has had its first, whole, drawing.
            tally.delays.clear()
            used = board.percent_of_a_core(lambda: work.keep_on(scale.minute / 2))
            delay = p95(wait_until(lambda: tally.delays))
            with ThreadPoolExecutor(1) as pool:
                working = pool.submit(work.keep_on, scale.minute / 3)
                busy = p95(_load_pages(board, items[0], scale.minute / 3))
                held = board.rows(CONNECTIONS)[0][0] if scale.postgresql else None
                working.result()
    name = f"{scale.tabs} tabs, {sessions} sessions changing"
    yield Figure(f"{name}: share of one core", used, "%", target=50)
    yield Figure(f"{name}: pages against their quiet time (p95)", busy / quiet, "×", target=2)
    yield Figure(f"{name}: failed requests", tally.failures, "", target=0)
    yield Figure(f"{name}: a new badge reaches a board (p95)", delay, "ms", target=1000)
    if held is not None:
        yield Figure(f"{name}: database connections", held, "", target=74)
    shown = _delay_in_a_browser(scale)
    yield Figure("Ten tabs in one browser, behind nginx: an edit shows (p95)", shown, "ms", 1000)


def _start_work(board: Board, token: str, sessions: int) -> tuple[RunnerSimulator, list[int]]:
    client = board.deployment.enter_context(board.connect())

    def post(path: str, body: object) -> tuple[int, Any]:
        answer = client.post(path, json=body, headers={"Authorization": f"Bearer {token}"})
        return answer.status_code, answer.json() if answer.content else None

    runner = RunnerSimulator(post, [AGENT])
    runner.slots = sessions
    runner.check_in()
    board.inside("tabs_seed.consent", repo=REPOSITORIES[0], agent=AGENT)
    order = {"repo": REPOSITORIES[0], "agent": AGENT}
    started = [board.call("create_session", prompt=f"Task {n}", **order) for n in range(sessions)]
    wait_until(lambda: len(runner.sessions) == sessions)
    for job in runner.sessions:
        job.say("Starting.")
    return runner, [session["item_id"] for session in started]


def _pages(tabs: int, items: list[int]) -> list[str]:
    """One for each working item, then other items, inboxes, filtered boards and whole ones."""
    few = tabs // 20
    pages = [f"/items/{item}/" for item in (*items, *range(1, few + 1))] + ["/inbox/"] * few
    pages += islice(cycle(f"/?repo={repo}" for repo in REPOSITORIES[:2]), few * 4)
    return pages + ["/"] * (tabs - len(pages))


class _Work:
    """The sessions take turns to report. Now and then one asks a question, or carries on."""

    def __init__(self, runner: RunnerSimulator, tally: Tally) -> None:
        self.runner, self.tally = runner, tally
        self.jobs, self.turns = runner.sessions, count(1)

    def keep_on(self, seconds: float) -> None:
        gap, began = min(REPORT_SECONDS / len(self.jobs), seconds / BADGE_EVERY), time.monotonic()
        for step in range(1, round(seconds / gap) + 1):
            self._report(next(self.turns))
            time.sleep(max(0, began + step * gap - time.monotonic()))

    def _report(self, turn: int) -> None:
        job = self.jobs[turn % len(self.jobs)]
        if turn % (len(self.jobs) * 2) == 0:
            self.runner.check_in()
        if turn % BADGE_EVERY:
            job.report(job.state, {"kind": "progress", "title": f"Step {turn}"})
            return
        self.tally.stored.append(time.monotonic())
        job.say("Carrying on.") if job.is_waiting else job.ask("Which database?")


def _load_pages(board: Board, item: int, seconds: float) -> list[float]:
    """As one more person who keeps clicking."""
    times, until = [], time.monotonic() + seconds
    for path in cycle(["/", f"/items/{item}/", "/inbox/"]):
        times.append(milliseconds(partial(board.get, path)))
        if time.monotonic() > until:
            break
        time.sleep(0.15)
    return times


@contextmanager
def _open_tabs(
    board: Board, sign_ins: Sequence[Any], pages: Sequence[str], tally: Tally
) -> Iterator[None]:
    with start_blocking_portal() as portal:
        running = []
        for (person, cookies), page in zip(sign_ins, pages, strict=True):
            client = httpx.AsyncClient(
                base_url=board.url,
                cookies=cookies,
                headers={"X-Drawn-For": str(person)},
                timeout=PATIENCE_SECONDS,
                trust_env=False,
                verify=False,  # It speaks plain HTTP, and 200 tabs need not each load certificates.
            )
            place = _place_on(portal.call(client.get, page).raise_for_status().text, page)
            running.append(portal.start_task_soon(_keep_up, client, place, tally))
        yield
        for tab in running:
            assert tab.cancel(), tab.result()


def _place_on(html: str, page: str) -> dict[str, str]:
    told = dict(re.findall(r'data-(revision|event|viewing)="([^"]+)"', html))
    return {**told, "count": re.findall(r'"nav-count">(\d*)', html)[0] or "0", "page": page}


async def _keep_up(client: httpx.AsyncClient, place: dict[str, str], tally: Tally) -> None:
    """Do as live.js does."""
    told = len(tally.stored)
    async with aclosing(client):
        while True:
            try:
                answer = (await client.get("/live/wait", params=place)).raise_for_status()
                if answer.status_code != 204:
                    news = answer.json()
                    place |= {"revision": news["revision"], "event": news["event"]}
                    place["count"] = news["needing_a_person"]
                    if drawing := news.get("drawing"):
                        place["drawing"] = drawing["id"]
                        shown = tally.stored[told : told + len(news["announcements"])]
                        tally.delays += [(time.monotonic() - at) * 1000 for at in shown]
                    elif news["stale"]:
                        (await client.get(place["page"])).raise_for_status()
                    told += len(news["announcements"])
            except httpx.HTTPError:
                tally.failures += 1
            await asyncio.sleep(PAUSE_SECONDS)


def _delay_in_a_browser(scale: Scale) -> float:
    """From asking for an edit until each of five boards and five copies of its page shows it."""
    port = free_port()
    url = f"https://{HOST}:{port}"
    with ExitStack() as stack:
        board = stack.enter_context(running_board(scale, items=scale.items, sessions=0))
        start_nginx(board.deployment, BARE, port=port, upstream=board.url)
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=requirements.chromium())
        context = browser.new_context(base_url=url, ignore_https_errors=True)
        context.add_cookies([{"name": n, "value": v, "url": url} for n, v in board.cookies.items()])
        context.add_init_script(NOTE_TITLES)
        item = int(re.findall(r'data-item="(\d+)"', board.get("/").text)[0])
        pages = [context.new_page() for _ in range(10)]
        for page, path in zip(pages, cycle(["/", f"/items/{item}/"])):
            page.goto(path)
        edits = range(max(scale.samples // 4, 1))
        return p95(delay for edit in edits for delay in _edit(board, pages, item, f"Edit {edit}."))


def _edit(board: Board, pages: list[Page], item: int, title: str) -> list[float]:
    time.sleep(0.7)
    asked = time.time() * 1000
    board.call("update_item", item_id=item, title=title)
    seen = (page.wait_for_function("(title) => seen[title]", arg=title) for page in pages)
    return [moment.json_value() - asked for moment in seen]
