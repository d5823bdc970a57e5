"""Every route and every tool, tried by every role and by nobody.

A row names the least role that is let in. A new route or tool fails here until it has one.
"""

import re
from dataclasses import dataclass, field
from http.cookies import SimpleCookie
from io import BytesIO
from itertools import product

import httpx
import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from backlog.fleet.runners import add_runner
from backlog.importing.uploads import hold_file
from backlog.items.edit import add_note
from backlog.mcp.server import TOOLS as SERVED
from backlog.models import (
    AccessLink,
    EventKind,
    Installation,
    Mention,
    PullRequest,
    Role,
    Runner,
    Screenshot,
    Token,
)
from backlog.notifications import channels
from backlog.people.accounts import invite
from backlog.people.tokens import create_token
from backlog.pulls.attaching import attach_pull_request
from backlog.queries.changed_files import changes_of, key_of
from tests.conftest import REPO, make_user
from tests.mcp.harness import assistant_of, mcp_url

__all__ = ["assistant_of", "mcp_url"]

ANYONE, VIEWER, MEMBER, ADMIN, RUNNER, SIGNATURE = range(6)
RANKS = {"nobody": ANYONE, "viewer": VIEWER, "member": MEMBER, "admin": ADMIN}
OUTCOMES = {401: "asked to sign in", 403: "forbidden", 404: "not found", 405: "no such method"}
FORBIDDEN = re.compile("Viewers can only read|Only an admin|token is read-only")
PATCH = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+new\n"


@dataclass
class Route:
    """A method that is left out must answer 405. `data` gets a request past its form."""

    get: int | None = None
    post: int | None = None
    data: dict = field(default_factory=dict)


SESSION = "sessions/<session_id>/"
PULL = "pulls/<pull_id>/"
AGENT = "settings/agents/<agent>/"
SELECTION = {"items": "{item_id}"}

ROUTES = {
    "login/": Route(get=ANYONE, post=ANYONE),
    "logout/": Route(post=ANYONE),
    "access/<token>/": Route(get=ANYONE, post=ANYONE),
    "healthz": Route(get=ANYONE),
    # Only a runner's token opens these, whoever is signed in.
    "runner/v1/check-in": Route(post=RUNNER),
    "runner/v1/report": Route(post=RUNNER),
    # Only its signature opens this.
    "webhooks/forge/": Route(post=SIGNATURE),
    # Only a provider opens these.
    "sso/": Route(get=SIGNATURE),
    "sso/<provider_id>/callback/": Route(get=SIGNATURE),
    "sso/link/": Route(post=ANYONE, data={"token": "{token}"}),
    # The board
    "list/": Route(get=VIEWER),
    "welcome/": Route(get=ADMIN),
    "": Route(get=VIEWER),
    "archive/": Route(get=VIEWER),
    "more/": Route(get=VIEWER, data={"status": "ready", "position": "0", "item_id": "0"}),
    "column/": Route(get=VIEWER, data={"status": "ready"}),
    "inbox/": Route(get=VIEWER),
    "inbox/mentions/<mention_id>/": Route(post=VIEWER),
    "insights/": Route(get=VIEWER),
    "insights/shipped.csv": Route(get=VIEWER),
    "legend/": Route(get=VIEWER),
    "live/": Route(get=VIEWER),
    "consent/<agent>/<repo>/": Route(get=VIEWER, post=MEMBER),
    # Items
    "items/new/": Route(get=MEMBER, post=MEMBER),
    "items/<item_id>/": Route(get=VIEWER),
    "items/<item_id>/edit/": Route(get=MEMBER, post=MEMBER),
    "items/<item_id>/move/": Route(post=MEMBER, data={"status": "idea"}),
    "items/<item_id>/restore/": Route(post=MEMBER),
    "items/<item_id>/send-back/": Route(get=MEMBER, post=MEMBER),
    "items/<item_id>/notes/": Route(post=MEMBER, data={"text": "A note"}),
    "items/<item_id>/notes/<note_id>/": Route(post=MEMBER),
    "items/<item_id>/queue/": Route(post=MEMBER),
    "items/<item_id>/issue/": Route(post=MEMBER),
    "items/<item_id>/dispatch/": Route(get=MEMBER, post=MEMBER, data={"agent": "jules"}),
    "bulk/move/": Route(get=MEMBER, post=MEMBER, data=SELECTION | {"status": "idea"}),
    "bulk/label/": Route(get=MEMBER, post=MEMBER, data=SELECTION | {"labels": "bug"}),
    "bulk/repository/": Route(get=MEMBER, post=MEMBER, data=SELECTION | {"repo": "acme/shop"}),
    "bulk/priority/": Route(get=MEMBER, post=MEMBER, data=SELECTION | {"priority": "2"}),
    "bulk/assignee/": Route(get=MEMBER, post=MEMBER, data=SELECTION),
    "bulk/archive/": Route(get=MEMBER, post=MEMBER, data=SELECTION),
    # The queue
    "queue/": Route(get=VIEWER),
    "queue/pause/": Route(post=MEMBER),
    "queue/resume/": Route(post=MEMBER),
    "queue/cancel/": Route(post=MEMBER),
    "bulk/queue/": Route(get=MEMBER, post=MEMBER, data=SELECTION),
    "items/<item_id>/cancel/": Route(post=MEMBER),
    "items/<item_id>/release/": Route(post=MEMBER),
    # Import and export
    "import/": Route(get=VIEWER, post=MEMBER),
    "import/issues/": Route(post=MEMBER, data={"repo": REPO}),
    "import/<upload_id>/": Route(get=MEMBER, post=MEMBER),
    "export/<kind>/": Route(get=VIEWER),
    # Sessions
    "sessions/": Route(get=VIEWER),
    SESSION: Route(get=VIEWER),
    SESSION + "activities/<activity_id>/earlier/": Route(get=VIEWER),
    SESSION + "activities/<activity_id>.txt": Route(get=VIEWER),
    SESSION + "screenshots/<screenshot_id>/": Route(get=VIEWER),
    SESSION + "files/<version>/": Route(get=VIEWER),
    SESSION + "patch.diff": Route(get=VIEWER),
    SESSION + "adopt/": Route(post=MEMBER),
    SESSION + "approve/": Route(post=MEMBER),
    SESSION + "message/": Route(post=MEMBER, data={"message": "Add a test"}),
    SESSION + "fix/": Route(get=MEMBER, post=MEMBER),
    SESSION + "stop/": Route(get=MEMBER, post=MEMBER),
    SESSION + "archive/": Route(post=MEMBER),
    SESSION + "unarchive/": Route(post=MEMBER),
    SESSION + "dismiss/": Route(post=MEMBER),
    SESSION + "delete/": Route(get=ADMIN, post=ADMIN),
    # Pull requests
    "items/<item_id>/attach/": Route(get=MEMBER, post=MEMBER),
    PULL: Route(get=VIEWER),
    PULL + "diff/<commit>/": Route(get=VIEWER),
    PULL + "diff/<commit>/<key>/": Route(get=VIEWER),
    PULL + "diff/<commit>/<key>/comment/": Route(get=MEMBER, post=MEMBER),
    PULL + "comments/<comment_id>/remove/": Route(post=MEMBER),
    PULL + "merge/": Route(get=ADMIN, post=ADMIN),
    PULL + "merge/cancel/": Route(post=MEMBER),
    PULL + "rounds/": Route(post=ADMIN),
    # Settings
    "settings/": Route(get=VIEWER),
    AGENT: Route(get=VIEWER),
    AGENT + "switch/": Route(post=ADMIN),
    AGENT + "stop/": Route(post=ADMIN),
    AGENT + "key/": Route(post=ADMIN),
    AGENT + "key/remove/": Route(post=ADMIN),
    AGENT + "test/": Route(post=ADMIN),
    AGENT + "caps/": Route(post=ADMIN, data={"concurrent": "2", "daily": "9"}),
    AGENT + "spend/": Route(post=ADMIN),
    AGENT + "recipient/": Route(post=ADMIN),
    AGENT + "refresh/": Route(post=ADMIN),
    AGENT + "revoke/": Route(post=ADMIN, data={"repo": REPO}),
    AGENT + "default/": Route(post=ADMIN, data={"repo": REPO}),
    AGENT + "sync/": Route(post=ADMIN),
    AGENT + "discovery/": Route(post=ADMIN),
    "settings/new-agent/": Route(get=ADMIN, post=ADMIN),
    "settings/runners/": Route(get=VIEWER),
    "settings/runners/new/": Route(get=ADMIN, post=ADMIN, data={"name": "another"}),
    "settings/runners/<runner_id>/remove/": Route(get=ADMIN, post=ADMIN),
    "settings/repositories/": Route(get=VIEWER),
    "settings/repositories/<repo>/": Route(get=ADMIN, post=ADMIN),
    "settings/github/": Route(get=VIEWER),
    "settings/github/token/": Route(post=ADMIN),
    "settings/github/token/remove/": Route(post=ADMIN),
    "settings/github/test/": Route(post=ADMIN),
    "settings/notifications/": Route(get=VIEWER),
    "settings/notifications/new/": Route(get=ADMIN, post=ADMIN),
    "settings/notifications/<channel_id>/events/": Route(post=ADMIN),
    "settings/notifications/<channel_id>/test/": Route(post=ADMIN),
    "settings/notifications/<channel_id>/remove/": Route(post=ADMIN),
    "settings/assistants/": Route(get=VIEWER),
    "settings/assistants/new/": Route(get=VIEWER, post=VIEWER, data={"label": "Editor"}),
    # The token is someone else's. Anyone may revoke their own.
    "settings/assistants/<token_id>/revoke/": Route(post=ADMIN),
    "settings/account/": Route(get=VIEWER, post=VIEWER),
    "settings/account/channel/": Route(get=MEMBER, post=MEMBER),
    "settings/sign-on/": Route(get=VIEWER),
    "settings/sign-on/admission/": Route(get=ADMIN, post=ADMIN),
    "settings/sign-on/passwords/": Route(post=ADMIN),
    "settings/people/": Route(get=VIEWER),
    "settings/people/invite/": Route(get=ADMIN, post=ADMIN, data={"role": "admin"}),
    "settings/people/invitations/<link_id>/withdraw/": Route(post=ADMIN),
    "settings/people/consent/": Route(post=ADMIN),
    "settings/people/merging/": Route(post=ADMIN),
    "settings/people/<user_id>/": Route(get=ADMIN, post=ADMIN, data={"role": "admin"}),
    "settings/people/<user_id>/reset/": Route(post=ADMIN),
    "settings/people/<user_id>/deactivate/": Route(post=ADMIN),
    "settings/people/<user_id>/reactivate/": Route(post=ADMIN),
    "settings/audit/": Route(get=ADMIN),
    "settings/audit/<event_id>/": Route(get=ADMIN),
}

ITEM, ONE_SESSION = {"item_id": "{item_id}"}, {"session_id": "{session_id}"}

TOOLS = {
    "list_items": (VIEWER, {}),
    "get_item": (VIEWER, ITEM),
    "list_sources": (VIEWER, {}),
    "get_source": (VIEWER, {"repo": REPO}),
    "list_sessions": (VIEWER, {}),
    "list_stuck_sessions": (VIEWER, {}),
    "get_session": (VIEWER, ONE_SESSION),
    "wait_for_session": (VIEWER, ONE_SESSION),
    "list_activities": (VIEWER, ONE_SESSION),
    "get_activity": (VIEWER, ONE_SESSION | {"activity_id": "{remote_activity_id}"}),
    "get_patch": (VIEWER, ONE_SESSION),
    "get_usage": (VIEWER, {}),
    "get_inbox": (VIEWER, {}),
    "create_plan": (MEMBER, {"title": "A plan", "steps": [{"key": "a", "title": "A step"}]}),
    "create_item": (MEMBER, {"title": "A title", "repo": REPO}),
    "update_item": (MEMBER, ITEM | {"title": "Another title"}),
    "add_note": (MEMBER, ITEM | {"text": "A note"}),
    "dispatch_item": (MEMBER, ITEM),
    "create_session": (MEMBER, {"prompt": "Add a test", "repo": REPO}),
    "send_message": (MEMBER, ONE_SESSION | {"message": "Add a test"}),
    "request_fix": (MEMBER, ONE_SESSION),
    "attach_pull_request": (MEMBER, ITEM | {"url": "https://github.com/acme/shop/pull/1"}),
    "approve_plan": (MEMBER, ONE_SESSION),
    "stop_session": (MEMBER, ONE_SESSION),
    "archive_session": (MEMBER, ONE_SESSION),
    "unarchive_session": (MEMBER, ONE_SESSION),
    "delete_session": (ADMIN, ONE_SESSION | {"confirm": True}),
}


def patterns_in(resolver, prefix=""):
    for entry in resolver.url_patterns:
        pattern = prefix + re.sub(r"<\w+:", "<", str(entry.pattern))
        yield from patterns_in(entry, pattern) if isinstance(entry, URLResolver) else [pattern]


def filled(values, things):
    return {k: v.format(**things) if isinstance(v, str) else v for k, v in values.items()}


def upload_by(actor):
    return hold_file(actor=actor, name="tasks.csv", file=BytesIO(b"Title\nFix it\n"), repo=REPO).pk


def revision():
    return Installation.load().revision


@pytest.fixture
def things(admin, viewer, session, remote, tick, make_item, jules, github):
    """A real one of everything that a path can name, so that no 404 hides a missing check."""
    remote.complete(pull_request=False, patch=PATCH)
    tick(2)
    activity = session.activities.first()
    other = make_user("other", Role.MEMBER)
    create_token(actor=admin, user=other)
    add_runner(actor=admin, name="build-box")
    link = invite(actor=admin, role=Role.VIEWER)
    hook = jules.url.replace("http:", "json:")
    pull = github.open_pull(REPO, head="by-hand")
    attach_pull_request(actor=admin, item_id=make_item("Attached").pk, url=pull.url)
    item = add_note(actor=admin, item_id=make_item("Another item").pk, text="@viewer")
    return {
        "provider_id": "oidc",
        "mention_id": Mention.objects.get().pk,
        "note_id": Mention.objects.get().note_id,
        "pull_id": PullRequest.objects.get().pk,
        "commit": pull.head_sha,
        "key": key_of(next(iter(pull.files))),
        "comment_id": 1,
        "agent": "jules",
        "kind": "csv",
        "repo": REPO,
        "item_id": item.pk,
        "session_id": session.pk,
        "activity_id": activity.pk,
        "remote_activity_id": activity.remote_id,
        "screenshot_id": Screenshot.objects.create(activity=activity, mime_type="image/png").pk,
        "version": changes_of(session).files[0].version,
        "event_id": session.events.get(kind=EventKind.DISPATCHED).pk,
        "channel_id": channels.add_channel(actor=admin, url=hook, topics=["failed"]).pk,
        "runner_id": Runner.objects.get().pk,
        "user_id": other.pk,
        "token_id": Token.objects.get().pk,
        "link_id": AccessLink.objects.get().pk,
        "token": link.split("/")[-2],
    }


def test_every_route_and_tool_has_a_row():
    assert set(patterns_in(get_resolver())) == set(ROUTES)
    assert {tool.__name__ for tool in SERVED} == set(TOOLS)


def visit(client, method, path, data, *, since):
    """What became of one request, which is then undone."""
    cookies = {name: cookie.value for name, cookie in client.cookies.items()}
    with transaction.atomic():
        # Pages post through htmx.
        headers = {"HX-Request": "true"} if method == "post" else {}
        response = getattr(client, method)(path, data, headers=headers)
        outcome = OUTCOMES.get(response.status_code, "let in")
        if response.get("Location", "").startswith("/login/?next="):
            outcome = "asked to sign in"
        if outcome == "forbidden" and revision() != since:
            outcome = "forbidden, but only after a change"
        transaction.set_rollback(True)
    client.cookies = SimpleCookie(cookies)
    return outcome


def expected(route, method, rank):
    least = getattr(route, method)
    if least is None:
        return {"no such method", "asked to sign in"} if rank == ANYONE else {"no such method"}
    if least == SIGNATURE:
        return {"not found"}
    if rank >= least:
        return {"let in"}
    return {"asked to sign in" if rank == ANYONE or least == RUNNER else "forbidden"}


def test_every_route(things, github, viewer, member, admin):
    clients, wrong = {role: Client() for role in RANKS}, []
    for actor in (viewer, member, admin):
        clients[actor.role].force_login(actor.user)
    # An upload is its owner's alone, so the admin needs their own.
    uploads = dict.fromkeys(RANKS, upload_by(member)) | {"admin": upload_by(admin)}
    start = revision()
    for (pattern, route), method, role in product(ROUTES.items(), ["get", "post"], RANKS):
        path = "/" + re.sub(r"<(\w+)>", r"{\1}", pattern).format(upload_id=uploads[role], **things)
        outcome = visit(clients[role], method, path, filled(route.data, things), since=start)
        if outcome not in expected(route, method, RANKS[role]):
            wrong.append(f"{method.upper()} /{pattern} as {role}: {outcome}")
    assert wrong == []


def test_every_tool(assistant_of, mcp_url, things, admin, member, viewer):
    callers = [
        ("a read-only token", VIEWER, assistant_of(admin, read_only=True)),
        ("viewer", VIEWER, assistant_of(viewer)),
        ("member", MEMBER, assistant_of(member)),
        ("admin", ADMIN, assistant_of(admin)),
    ]
    with httpx.Client(trust_env=False) as nobody:
        for tool, (least, template) in TOOLS.items():
            arguments = filled(template, things)
            call = {"name": tool, "arguments": arguments}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            assert nobody.post(mcp_url, json=message).status_code == 401, tool
            for name, rank, assistant in callers:
                before = revision()
                result = assistant.start(tool, **arguments).result()
                refusal = result.content[0].text if result.is_error else ""
                if rank < least:
                    assert FORBIDDEN.search(refusal), (tool, name, refusal)
                    assert revision() == before, (tool, name)
                else:
                    # A write may still be refused for the state that the one before it left.
                    assert not FORBIDDEN.search(refusal), (tool, name)
                    assert least > VIEWER or not refusal, (tool, name, refusal)
