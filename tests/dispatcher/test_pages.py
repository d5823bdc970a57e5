import asyncio
import threading

import httpx
import pytest
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path

from dispatcher.pages import MOST_IDLE_THREADS, PageHandler
from tests.loops import run_apart

CROWD = MOST_IDLE_THREADS * 3
everyone = threading.Barrier(CROWD, timeout=30)
happenings = []

pytestmark = [pytest.mark.urls(__name__), pytest.mark.django_db(transaction=True)]


def thread_number(request):
    return HttpResponse(threading.get_native_id())


def meet(request):
    return HttpResponse(everyone.wait())


def count(request):
    def parts():
        for number in "12":
            happenings.append(f"made {number}")
            yield number

    return StreamingHttpResponse(parts())


urlpatterns = [
    path(view.__name__, login_not_required(view)) for view in (thread_number, meet, count)
]


def visit(app, work):
    async def run():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await work(client)

    return run_apart(run())


def test_one_request_after_another_uses_one_thread():
    async def thrice(client):
        return {int((await client.get("/thread_number")).text) for _ in range(3)}

    assert len(visit(PageHandler(), thrice)) == 1


def test_slow_requests_do_not_wait_for_each_other():
    async def together(client):
        return await asyncio.gather(*(client.get("/meet") for _ in range(CROWD)))

    assert sorted(int(each.text) for each in visit(PageHandler(), together)) == [*range(CROWD)]


def test_a_crowd_shares_a_fixed_number_of_threads(monkeypatch):
    monkeypatch.setattr("dispatcher.pages.MOST_THREADS", 3)

    async def together(client):
        return await asyncio.gather(*(client.get("/thread_number") for _ in range(30)))

    assert len({int(each.text) for each in visit(PageHandler(), together)}) == 3


def test_a_request_whose_body_has_stalled_holds_no_thread(monkeypatch):
    monkeypatch.setattr("dispatcher.pages.MOST_THREADS", 1)

    async def beside_a_stalled_one(client):
        stalled = asyncio.Event()

        async def body():
            yield b"title="
            stalled.set()
            await asyncio.Event().wait()

        posting = asyncio.create_task(client.post("/thread_number", content=body()))
        await stalled.wait()
        answer = await asyncio.wait_for(client.get("/thread_number"), 30)
        posting.cancel()
        return answer

    assert visit(PageHandler(), beside_a_stalled_one).status_code == 200


def test_each_part_of_a_stream_is_sent_before_the_next_is_made():
    async def watched(scope, receive, send):
        async def noting(message):
            if body := message.get("body"):
                happenings.append(f"sent {body.decode()}")
            await send(message)

        await PageHandler()(scope, receive, noting)

    visit(watched, lambda client: client.get("/count"))
    assert happenings == ["made 1", "sent 1", "made 2", "sent 2"]
