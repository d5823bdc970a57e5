import asyncio
import threading

import httpx
import pytest
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from dispatcher.asgi import PAGE_THREADS, application
from tests.loops import run_apart

everyone = threading.Barrier(PAGE_THREADS, timeout=30)
first_part_sent = threading.Event()

pytestmark = [pytest.mark.urls(__name__), pytest.mark.django_db(transaction=True)]


def meet(request):
    everyone.wait()
    return HttpResponse(threading.get_native_id())


def echo(request):
    return HttpResponse(request.POST.get("title", ""))


def count(request):
    def parts():
        yield "1"
        yield "2" if first_part_sent.wait(30) else "too late"

    return StreamingHttpResponse(parts())


urlpatterns = [
    path(view.__name__, csrf_exempt(login_not_required(view))) for view in (meet, echo, count)
]
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def visit(work, app=application):
    async def run():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await work(client)

    return run_apart(run())


def test_slow_requests_run_side_by_side_in_a_fixed_number_of_threads():
    async def together(client):
        return await asyncio.gather(*(client.get("/meet") for _ in range(PAGE_THREADS * 3)))

    assert len({int(each.text) for each in visit(together)}) == PAGE_THREADS


def test_a_request_whose_body_has_stalled_holds_no_thread():
    async def beside_stalled_ones(client):
        stalled = asyncio.Barrier(PAGE_THREADS + 1)

        async def body():
            yield b"title="
            await stalled.wait()
            await asyncio.Event().wait()

        headers = {**FORM, "Content-Length": "20"}
        posts = [client.post("/echo", content=body(), headers=headers) for _ in range(PAGE_THREADS)]
        posting = asyncio.gather(*posts)
        await asyncio.wait_for(stalled.wait(), 30)
        answer = await asyncio.wait_for(client.get("/echo"), 30)
        posting.cancel()
        return answer

    assert visit(beside_stalled_ones).status_code == 200


def test_a_long_body_that_declares_no_length_arrives_whole():
    async def body():
        yield b"title="
        for _ in range(6):
            yield b"x" * 100_000

    answer = visit(lambda client: client.post("/echo", content=body(), headers=FORM))
    assert answer.text == "x" * 600_000


def test_each_part_of_a_stream_is_sent_as_it_is_made():
    async def watched(scope, receive, send):
        async def noting(message):
            await send(message)
            if message.get("body") == b"1":
                first_part_sent.set()

        await application(scope, receive, noting)

    assert visit(lambda client: client.get("/count"), watched).text == "12"
