"""Where idle runners wait. However many do, they hold no thread, and share one small query."""

import asyncio
from contextlib import suppress

from anyio import to_thread
from django.db import DatabaseError, connection
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from backlog.models import Runner
from backlog.people.tokens import digest
from backlog.runner.messages import WAIT_SECONDS, Problem
from backlog.web.runner_api import BAD_TOKEN, bearer

LOOK_SECONDS = 0.2


class Bells:
    """Rung in the database, since the worker that has news may be another process."""

    def __init__(self) -> None:
        self.closing = False
        # Each waiter, with its token's hash and the bell that it last heard.
        self._waiting: dict[asyncio.Future[Response], tuple[str, str]] = {}
        self._looking: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        token_hash = digest(bearer(request.headers.get("authorization", "")))
        answer: asyncio.Future[Response] = asyncio.get_running_loop().create_future()
        self._waiting[answer] = token_hash, request.query_params.get("bell", "")
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look())
        try:
            await asyncio.wait([answer], timeout=WAIT_SECONDS)
        finally:
            del self._waiting[answer]
        await (answer.result() if answer.done() else Response(status_code=204))(
            scope, receive, send
        )

    async def _look(self) -> None:
        while waiting := list(self._waiting.items()):
            # While the database is away they go on waiting, and hear of it when they check in.
            with suppress(DatabaseError):
                bells = await to_thread.run_sync(_read_bells)
                for answer, (token_hash, heard) in waiting:
                    if answer.done():
                        continue
                    if token_hash not in bells:
                        answer.set_result(
                            JSONResponse(Problem(problem=BAD_TOKEN).model_dump(), 401)
                        )
                    elif self.closing or str(bells[token_hash]) != heard:
                        answer.set_result(Response(status_code=204))
            await asyncio.sleep(LOOK_SECONDS)


def _read_bells() -> dict[str, int]:
    try:
        return dict(Runner.objects.order_by().values_list("token_hash", "bell"))
    except DatabaseError:
        connection.close()
        raise


bells = Bells()
