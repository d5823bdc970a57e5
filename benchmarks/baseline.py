"""What the board is compared with: a loop that reads each session directly, once a minute."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from benchmarks.account import Account


class DirectPoller:
    def __init__(self, account: Account, client: httpx.Client) -> None:
        self.account = account
        # When a session's state was first seen to differ from the read before, by its id.
        self.noticed: dict[str, float] = {}
        self._states = {session.id: session.state for session in account.sessions}
        self._client = client

    def read(self, session_id: str) -> None:
        state = self._client.get(f"/sessions/{session_id}").raise_for_status().json()["state"]
        if state != self._states[session_id]:
            self._states[session_id] = state
            self.noticed[session_id] = time.time()

    def read_all(self) -> None:
        for session_id in self._states:
            self.read(session_id)

    @contextmanager
    def every(self, seconds: float) -> Iterator[None]:
        stopped = threading.Event()

        def loop() -> None:
            due = time.monotonic()
            while not stopped.wait(due - time.monotonic()):
                due += seconds
                self.read_all()

        with ThreadPoolExecutor(1) as pool:
            looping = pool.submit(loop)
            try:
                yield
            finally:
                stopped.set()
            looping.result()


@contextmanager
def direct_poller(*, sessions: int) -> Iterator[DirectPoller]:
    """On an account of its own, so that its calls are not counted with the board's."""
    with Account(sessions=sessions) as account:
        headers = {"X-Goog-Api-Key": account.key}
        with httpx.Client(base_url=account.url, headers=headers, trust_env=False) as client:
            yield DirectPoller(account, client)
