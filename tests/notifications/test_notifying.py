import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from backlog.connections.agents import verify_key
from backlog.core.refusals import Forbidden, Invalid
from backlog.items.move import move_item
from backlog.models import Channel, Event, Notice, Secret, Topic
from backlog.notifications import channels, failures, outbox
from backlog.queries.deliveries import deliveries_to
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import send_message
from backlog.states import Phase
from backlog.tasks import remove_expired
from backlog.tasks import tick as run_tick
from tests.processes import free_port


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path not in self.server.down:
            self.server.received.setdefault(self.path, []).append(body)
        self.server.may_answer.wait()
        self.send_response(500 if self.path in self.server.down else 200)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.down = {}, set()
        server.may_answer = threading.Event()
        server.may_answer.set()
        server.address = f"127.0.0.1:{server.server_port}"
        settings.WEBHOOK_URL = f"http://{server.address}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def channel(admin, server):
    url = f"json://{server.address}/s3cret"
    return channels.add_channel(actor=admin, url=url, topics=Topic.values)


@pytest.fixture
def waiting(session, remote):
    """A session that waits on a person, and of which nobody has been told."""
    remote.ask("Which one?")
    session.update(phase=Phase.NEEDS_REPLY, remote_state="AWAITING_USER_FEEDBACK")
    return session


def test_a_wait_reaches_the_webhook_once(server, session, waiting):
    outbox.announce(waiting)
    run_tick()
    run_tick()
    expected = {"id": session.remote_id, "title": session.title, "url": session.url}
    assert server.received == {"/hook": [{**expected, "state": "AWAITING_USER_FEEDBACK"}]}


def test_an_item_cannot_mention_anyone_or_add_markup(server, channel, waiting):
    waiting.item.title = "@everyone <!channel> <@U1> [a](https://b.test) *c* _d_ e_f\r\nBcc: g"
    outbox.announce(waiting)
    run_tick()
    [message] = server.received["/s3cret"]
    text, link = message["message"].splitlines()
    assert message["title"] == "Jules: Reply needed"
    assert not set(text) & set("@<>[]*")
    assert "://" not in text
    assert "_d" not in text
    assert text.endswith("e_f Bcc: g")
    assert link.endswith(f"/items/{waiting.item_id}/")


def test_a_channel_hears_only_its_events(admin, server, channel, waiting, jules):
    channels.choose_topics(actor=admin, channel_id=channel.pk, topics=[Topic.KEY_REJECTED])
    outbox.announce(waiting)
    jules.key = "another"
    run_tick()
    assert [m["title"] for m in server.received["/s3cret"]] == ["Jules: Reconnect required"]


def test_history_is_not_announced(channel, waiting):
    waiting.history = True
    outbox.announce(waiting)
    outbox.announce_first_scan(waiting.profile, [waiting])
    assert not Notice.objects.exists()


def test_the_first_scan_is_one_summary(server, channel, waiting):
    outbox.announce_first_scan(waiting.profile, [waiting] * 3)
    run_tick()
    [post], [message] = server.received["/hook"], server.received["/s3cret"]
    assert post.keys() == {"id", "title", "state", "url"}
    assert post["title"].startswith("3 Jules sessions")
    assert "Reply needed: 3" in message["message"]


def test_a_failing_target_is_retried_without_holding_up_another(server, channel, waiting, clock):
    server.down = {"/hook"}
    outbox.announce(waiting)
    run_tick()
    server.down = set()
    run_tick()
    assert list(server.received) == ["/s3cret"]
    clock(5)
    run_tick()
    assert len(server.received["/hook"]) == 1


def test_delivery_is_given_up_after_a_day_and_pruned_later(admin, server, channel, clock, caplog):
    server.down = {"/s3cret"}
    channels.send_test(actor=admin, channel_id=channel.pk)
    clock(86400)
    run_tick()
    deliveries = deliveries_to(channel.target)
    assert (deliveries.waiting, deliveries.given_up) == (0, 1)
    stored = [list(model.objects.values()) for model in (Notice, Channel, Event, Secret)]
    assert "s3cret" not in f"{stored}{[record.getMessage() for record in caplog.records]}"
    clock(31 * 86400)
    remove_expired()
    assert deliveries_to(channel.target).given_up == 0


def test_removing_a_channel_forgets_its_url_and_outbox(admin, member, channel):
    channels.send_test(actor=admin, channel_id=channel.pk)
    with pytest.raises(Forbidden):
        channels.remove_channel(actor=member, channel_id=channel.pk)
    channels.remove_channel(actor=admin, channel_id=channel.pk)
    assert not Secret.objects.exists()
    assert not Notice.objects.exists()


@pytest.mark.parametrize(
    "url", ["nonsense", "macosx://", "windows://", "syslog://", "json://127.0.0.1?template=a.json"]
)
def test_an_unusable_or_local_url_is_refused(admin, url):
    with pytest.raises(Invalid):
        channels.add_channel(actor=admin, url=url, topics=[])
    assert not Channel.objects.exists()


@pytest.mark.parametrize("agent", ["copilot", "cursor"])
def test_any_agents_result_is_announced(
    request, server, channel, member, consent, item, tick, clock, agent
):
    simulator = request.getfixturevalue(agent)
    dispatch_item(actor=member, item_id=item.pk, branch="trunk")
    simulator.sessions[0].complete()
    tick(4), clock(60), tick()  # Checks may yet start.
    (notice,) = server.received["/s3cret"]
    assert notice["title"] == f"{agent.title()}: Needs Review"


def try_channel(admin, url):
    channel = channels.add_channel(actor=admin, url=url, topics=[])
    channels.send_test(actor=admin, channel_id=channel.pk)
    run_tick()
    return deliveries_to(channel.target)


def test_a_plain_web_address_gets_a_post_exactly_there(admin, server):
    path = "/s3cret/a%2Fb?profile=1&sig=c%2Bd"
    assert not try_channel(admin, f"http://{server.address}{path}").last.problem
    [message] = server.received[path]
    assert message["text"] == f"{message['title']}\n{message['body']}"


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("https://example.com/hook", "Webhook"),
        ("https://hooks.slack.com/services/T0000/B0000/abcd", "Slack"),
    ],
)
def test_a_web_address_is_a_webhook_unless_its_service_is_known(admin, url, service):
    assert channels.add_channel(actor=admin, url=url, topics=[]).service == service


@pytest.mark.parametrize("scheme", ["json", "http"])
def test_each_failure_says_what_it_was(admin, server, scheme):
    server.down = {"/s3cret"}
    broken = try_channel(admin, f"{scheme}://{server.address}/s3cret")
    closed = try_channel(admin, f"{scheme}://127.0.0.1:{free_port()}/s3cret")
    assert "HTTP 500" in broken.last.problem
    assert "connection was refused" in closed.last.problem
    assert (broken.waiting, closed.waiting) == (1, 1)


@pytest.mark.parametrize("scheme", ["json", "http"])
def test_a_message_that_gets_no_answer_is_not_repeated(admin, server, scheme, monkeypatch, clock):
    monkeypatch.setattr(failures, "TIMEOUT_SECONDS", 0.5)
    server.may_answer.clear()
    deliveries = try_channel(admin, f"{scheme}://{server.address}/s3cret")
    server.may_answer.set()
    clock(3600)
    run_tick()
    assert len(server.received["/s3cret"]) == 1
    assert "No answer" in deliveries.last.problem


@pytest.mark.slow
def test_a_channel_may_take_six_seconds(admin, server):
    server.may_answer.clear()
    threading.Timer(7, server.may_answer.set).start()
    assert not try_channel(admin, f"json://{server.address}/s3cret").last.problem


@pytest.mark.parametrize("news", ["question", "review", "key"])
def test_an_alert_is_dropped_once_it_has_been_acted_on(
    server, channel, jules, session, remote, member, tick, news
):
    server.down, key = {"/s3cret", "/hook"}, jules.key
    if news == "question":
        remote.ask("Which one?")
    elif news == "review":
        remote.complete()
    else:
        jules.key = "another"
    tick(2)
    assert deliveries_to(channel.target).waiting == 1

    if news == "question":
        send_message(actor=member, session_id=session.pk, message="That one")
        remote.work()
    elif news == "review":
        move_item(actor=member, item_id=session.item_id, status="done")
    else:
        jules.key = key
        verify_key(session.profile)
    server.down = set()
    tick(5)
    assert (server.received, deliveries_to(channel.target).waiting) == ({}, 0)
