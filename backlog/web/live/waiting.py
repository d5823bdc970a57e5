"""Where open tabs wait for news. However many do, they share one thread and one connection."""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import close_old_connections
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from backlog.web.live.news import Desk, News
from backlog.web.live.tabs import Tab

PATH = "/live/wait"
LOOK_SECONDS = 0.1
# Under the time after which live.js, or any usual proxy, gives up.
WAIT_SECONDS = 12
# A browser opens six connections to a host. Its further tabs get one look, and ask again.
MOST_WAITS_IN_A_BROWSER = 3

Answer = News | HTTPStatus

logger = logging.getLogger(__name__)


class WaitingRoom:
    """It learns of changes from the database, since they may be made by another process."""

    def __init__(self) -> None:
        self.closing = False
        self._desk = Desk()
        self._thread = ThreadPoolExecutor(1, "live")
        self._waiting: dict[asyncio.Future[Answer], Tab] = {}
        self._looking: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        sender = {
            "session_key": request.cookies.get(settings.SESSION_COOKIE_NAME, ""),
            "drawn_for": request.headers.get("X-Drawn-For", ""),
        }
        try:
            tab = Tab.model_validate({**request.query_params, **sender})
        except ValidationError:
            answer: Answer = HTTPStatus.BAD_REQUEST
        else:
            answer = await self._wait(tab, receive)
        response = JSONResponse(answer) if isinstance(answer, dict) else Response(None, answer)
        response.headers["Cache-Control"] = "no-store"
        await response(scope, receive, send)

    async def _wait(self, tab: Tab, receive: Receive) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting[answer] = tab
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._keep_looking())
        leaving = asyncio.create_task(_departure(receive))
        try:
            either: list[asyncio.Future[Answer] | asyncio.Task[None]] = [answer, leaving]
            await asyncio.wait(either, timeout=WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            del self._waiting[answer]
        return answer.result() if answer.done() else HTTPStatus.NO_CONTENT

    async def _keep_looking(self) -> None:
        loop = asyncio.get_running_loop()
        while waiting := dict(self._waiting):
            answers = await loop.run_in_executor(self._thread, self._look, set(waiting.values()))
            staying: Counter[str] = Counter()
            for answer, tab in waiting.items():
                if tab in answers:
                    answer.set_result(answers[tab])
                elif self.closing or staying[tab.session_key] >= MOST_WAITS_IN_A_BROWSER:
                    answer.set_result(HTTPStatus.NO_CONTENT)
                else:
                    staying[tab.session_key] += 1
            await asyncio.sleep(LOOK_SECONDS)

    def _look(self, tabs: Collection[Tab]) -> Mapping[Tab, Answer]:
        try:
            return self._desk.answer(tabs)
        except Exception as error:
            if not isinstance(error, DatabaseError):
                logger.exception("Open pages could not be brought up to date.")
            return dict.fromkeys(tabs, HTTPStatus.SERVICE_UNAVAILABLE)
        finally:
            close_old_connections()


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


room = WaitingRoom()
