"""What the board is compared with: a loop that reads each task directly, once a minute."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from benchmarks.account import Account, open_account


class DirectPoller:
    def __init__(self, account: Account, client: httpx.Client) -> None:
        self.account = account
        # When a task's state was first seen to differ from the read before, by its id.
        self.noticed: dict[str, float] = {}
        self._states = {task.id: task.state for task in account.sessions}
        self._client = client

    def read_all(self) -> None:
        for task_id, known in self._states.items():
            state = self._client.get(f"/agents/tasks/{task_id}").raise_for_status().json()["state"]
            if state != known:
                self._states[task_id] = state
                self.noticed[task_id] = time.monotonic()


@contextmanager
def direct_poller(*, sessions: int, every: float) -> Iterator[DirectPoller]:
    """On a Copilot account of its own, so that its calls are not counted with the board's."""
    stopped = threading.Event()

    def loop(poller: DirectPoller) -> None:
        due = time.monotonic()
        while not stopped.wait(due - time.monotonic()):
            due += every
            poller.read_all()

    with open_account("copilot", sessions=sessions) as account, ThreadPoolExecutor(1) as pool:
        headers = {"Authorization": f"Bearer {account.key}"}
        with httpx.Client(base_url=account.url, headers=headers, trust_env=False) as client:
            poller = DirectPoller(account, client)
            looping = pool.submit(loop, poller)
            try:
                yield poller
            finally:
                stopped.set()
                looping.result()
