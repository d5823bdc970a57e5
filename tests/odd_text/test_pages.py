"""Odd text in every path, parameter and form field of every route.

The fields are learnt by watching what each view asks for, so a new one is covered unasked.
"""

import re
from http.cookies import SimpleCookie
from io import BytesIO
from itertools import product
from urllib.parse import quote, urlencode

import httpx
import pytest
from django.db import transaction
from django.http import QueryDict
from django.test import Client

from tests.conftest import PASSWORD, REPO
from tests.odd_text.values import NUMERALS, TEXTS
from tests.test_roles import ROUTES, filled, upload_by

NEW_PASSWORD = "a new and long password"
# Enough to get past each form, so that one odd field goes as far in as it can.
SOUND = {
    "title": "A title",
    "status": "ready",
    "version": "1",
    "repo": REPO,
    "branch": "trunk",
    "prompt": "Add a test",
    "message": "Add a test",
    "username": "admin",
    "name": "newcomer",
    "current": PASSWORD,
    "password": NEW_PASSWORD,
    "repeat": NEW_PASSWORD,
    "consent": "on",
    "topics": "failed",
    "event": "1",
}


def escaped(text):
    return quote(text, safe="", errors="surrogatepass")


class Visitor:
    """An admin, each of whose requests is undone afterwards."""

    def __init__(self, admin, things, monkeypatch):
        self.things = things | {"upload_id": upload_by(admin)}
        self.client = Client(raise_request_exception=False)
        self.client.force_login(admin.user)
        self.stranger = Client(raise_request_exception=False)
        self.asked = set()
        for lookup in ("__getitem__", "getlist"):
            monkeypatch.setattr(QueryDict, lookup, self.watching(getattr(QueryDict, lookup)))

    def watching(self, lookup):
        def watched(data, name, *default):
            self.asked.add(name)
            return lookup(data, name, *default)

        return watched

    def send(self, method, pattern, *, parts=None, fields=None):
        parts = self.things | {name: escaped(value) for name, value in (parts or {}).items()}
        path = "/" + re.sub(r"<(\w+)>", r"{\1}", pattern).format(**parts)
        sound = SOUND | {"url": self.things["hook"]} if method == "post" else {}
        data = sound | filled(ROUTES[pattern].data, self.things) | (fields or {})
        if pattern == "import/" and method == "post":
            data["file"] = BytesIO(b"Title\nFix it\n")
            data = {
                k: v.encode(errors="surrogatepass") if k != "file" else v for k, v in data.items()
            }
            request = {"path": path, "data": data}
        elif method == "post":
            body = urlencode(data, errors="surrogatepass")
            request = {
                "path": path,
                "data": body,
                "content_type": "application/x-www-form-urlencoded",
            }
        else:
            request = {"path": f"{path}?{urlencode(data, errors='surrogatepass')}"}
        client = self.stranger if pattern == "login/" else self.client
        # Pages post through htmx, and some views then take their text without a form.
        headers = {"HX-Request": "true"} if method == "post" else {}
        cookies = {name: cookie.value for name, cookie in client.cookies.items()}
        with transaction.atomic():
            status = getattr(client, method)(**request, headers=headers).status_code
            transaction.set_rollback(True)
        client.cookies = SimpleCookie(cookies)
        return status

    def fields_of(self, method, pattern):
        self.asked.clear()
        self.send(method, pattern)
        return sorted(self.asked - {"csrfmiddlewaretoken"})


@pytest.fixture
def visitor(admin, things, jules, github, monkeypatch):
    return Visitor(admin, things | {"hook": jules.url.replace("http:", "json:")}, monkeypatch)


def requests():
    for (pattern, route), method in product(ROUTES.items(), ["get", "post"]):
        if getattr(route, method) is not None:
            yield method, pattern


@pytest.mark.slow
def test_no_route_crashes(visitor, crashes):
    failures, tried = [], set()
    for method, pattern in requests():
        places = [("parts", name) for name in re.findall(r"<(\w+)>", pattern)]
        places += [("fields", name) for name in visitor.fields_of(method, pattern)]
        for (where, name), value in product(places, TEXTS + NUMERALS):
            tried.add(name)
            if visitor.send(method, pattern, **{where: {name: value}}) >= 500:
                failures.append(f"{method} /{pattern} {name}={value[:20]!a}: {crashes()}")
    assert not failures, "\n".join(failures)
    assert {"q", "description", "prompt", "key", "topics", "since", "username"} <= tried


HEADERS = [
    *("Accept", "Authorization", "Content-Type", "Cookie", "Host", "Origin", "Range", "Referer"),
    *("If-None-Match", "If-Modified-Since", "User-Agent", "X-CSRFToken", "X-Forwarded-For"),
    *("X-Forwarded-Proto", "HX-Request", "HX-Current-URL", "Mcp-Protocol-Version"),
]
HEADER_VALUES = [
    b"\xff\xed\xa0\x80",
    "עגלה😀".encode(),
    b"http://[",
    b"bytes=" + b"9" * 5000 + b"-",
    b"Bearer \xff",
    b"a/b; name*=nonsense''%41",
]


def test_no_header_crashes(transactional_db, mcp_url, admin, crashes):
    failures = []
    with httpx.Client(base_url=mcp_url.removesuffix("/mcp"), trust_env=False) as http:
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', http.get("/login/").text)[1]
        for name, value in product(HEADERS, HEADER_VALUES):
            form = {"csrfmiddlewaretoken": token, "username": name, "password": "wrong"}
            headers = {name.encode(): value}
            answers = [
                http.post("/login/", data=form, headers=headers),
                http.post("/mcp", json={}, headers=headers),
                http.get("/static/logo.svg", headers=headers),
            ]
            failures += [
                f"{each.url.path} {name}: {value[:20]} {crashes()}"
                for each in answers
                if each.is_server_error
            ]
    assert not failures, "\n".join(failures)
