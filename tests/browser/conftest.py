"""A real Chromium against the real pages. `page` is signed in as the admin."""

import os

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.test import Client
from playwright.sync_api import expect, sync_playwright

from tests import requirements

WCAG_22_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
COLOUR_RULES = ["color-contrast", "link-in-text-block"]  # Dark changes nothing else.
PATIENCE_MS = 15_000

# Playwright's event loop runs in the test's thread, which Django takes for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def browser():
    path = requirements.chromium()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def page_errors():
    """Uncaught exceptions and breaches of the Content-Security-Policy. Any one fails the test."""
    errors = []
    yield errors
    assert not errors


@pytest.fixture
def new_context(browser, page_errors):
    contexts = []

    def note_breach(message):
        if "Content Security Policy" in message.text:
            page_errors.append(message.text)

    def new(**options):
        context = browser.new_context(**options)
        context.on("weberror", lambda error: page_errors.append(error.error))
        context.on("console", note_breach)
        contexts.append(context)
        return context

    yield new
    for context in contexts:
        context.close()


@pytest.fixture
def open_page(live_server, transactional_db, new_context, settings):
    """`open_page(ACTOR)` gives a tab signed in as them; `open_page()` one that is signed out."""

    def open_(actor=None, **options):
        options.setdefault("viewport", {"width": 1600, "height": 900})
        context = new_context(base_url=live_server.url, **options)
        context.set_default_timeout(PATIENCE_MS)
        if actor:
            client, name = Client(), settings.SESSION_COOKIE_NAME
            client.force_login(actor.user)
            cookie = {"name": name, "value": client.cookies[name].value, "url": live_server.url}
            context.add_cookies([cookie])
        return context.new_page()

    return open_


@pytest.fixture
def page(open_page, admin):
    return open_page(admin)


@pytest.fixture
def poll():
    """`poll(PAGE)` makes the tab poll now, as coming back to it does, and awaits the answer."""

    def poll_(page):
        with page.expect_response("**/live/?*") as answer:
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        return answer.value

    return poll_


@pytest.fixture
def axe():
    """`axe(PAGE)` fails on any WCAG 2.2 AA violation, in light or in dark."""

    def check(page):
        for scheme, rules in (("dark", COLOUR_RULES), ("light", WCAG_22_AA)):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            results = Axe().run(page, options={"runOnly": rules, "resultTypes": ["violations"]})
            assert not results.violations_count, f"In {scheme}:\n{results.generate_report()}"

    return check
