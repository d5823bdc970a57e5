"""Only `agents/` and the stand-ins for agents may know one agent from another."""

import ast
import re

import pytest
from django.template.base import Lexer, TokenType

from backlog.agents.registry import PROFILES, RUNNER_PROFILES
from tests.processes import ROOT

MAY_KNOW = (
    "backlog/agents/",
    "backlog/simulator/",
    "backlog/demo/",
    "backlog/formats/jules_folder.py",
    "backlog/runner/programs.py",
    "backlog/web/settings/assistant_setups.py",
)
# It pairs each service with its environment variables.
WIRING = "dispatcher/settings.py"

NAMES = {*PROFILES, *RUNNER_PROFILES}
WORDS = NAMES | {word for p in PROFILES.values() for word in (p.label, p.recipient)}
QUOTED = re.compile(rf"""["'`]({"|".join(map(re.escape, WORDS))})["'`]""")
MODULE = re.compile(rf"\bagents\.({'|'.join(NAMES)})\b")
SELECTOR = re.compile(rf"\[[\w-]+[~|^$*]?=\W?({'|'.join(NAMES)})\W?\]")


def in_python(source, *, names_allowed=False):
    """Lines that hold an agent's name, test for its label, or import its folder."""
    lines = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Constant(value) if value in NAMES and not names_allowed:
                lines.add(node.lineno)
            case ast.Compare() | ast.MatchValue() if QUOTED.search(ast.unparse(node)):
                lines.add(node.lineno)
            case ast.Import() | ast.ImportFrom():
                package = getattr(node, "module", "")
                if any(MODULE.search(f"{package}.{alias.name}") for alias in node.names):
                    lines.add(node.lineno)
    return sorted(lines)


def in_template(source):
    lookup = re.compile(rf"\.({'|'.join(NAMES)})\b")
    return [
        token.lineno
        for token in Lexer(source).tokenize()
        if token.token_type in (TokenType.BLOCK, TokenType.VAR)
        and (QUOTED.search(token.contents) or lookup.search(token.contents))
    ]


def in_asset(source):
    lines = enumerate(source.splitlines(), start=1)
    return [number for number, line in lines if QUOTED.search(line) or SELECTOR.search(line)]


@pytest.mark.parametrize(
    ("pattern", "search"),
    [
        ("backlog/**/*.py", in_python),
        ("dispatcher/**/*.py", in_python),
        ("templates/**/*.html", in_template),
        ("static/js/*.js", in_asset),
        ("static/css/*.css", in_asset),
    ],
)
def test_nothing_branches_on_an_agents_name(pattern, search):
    paths = [path.relative_to(ROOT).as_posix() for path in ROOT.glob(pattern)]
    assert paths

    found = []
    for path in paths:
        if not path.startswith(MAY_KNOW):
            options = {"names_allowed": True} if path == WIRING else {}
            source = (ROOT / path).read_text(encoding="utf-8")
            found += [f"{path}:{line}" for line in search(source, **options)]

    assert found == [], "Ask the agent's Profile instead."


@pytest.mark.parametrize(
    ("search", "source"),
    [
        (in_python, "if session.agent == 'jules': pass"),
        (in_python, "x = profile.label in ('Jules', 'Other')"),
        (in_python, "match label:\n case 'Jules': pass"),
        (in_python, "SPECIAL = 'jules'"),
        (in_python, "{'jules': stop}[agent]()"),
        (in_python, "sessions.exclude(account='jules')"),
        (in_python, "from backlog.agents import jules"),
        (in_python, "from backlog.agents.jules.agent import JulesAgent"),
        (in_python, "import backlog.agents.jules"),
        (in_template, '{% if session.agent == "jules" %}{% endif %}'),
        (in_template, "{{ accounts.jules.enabled }}"),
        (in_asset, "if (agent === 'jules') stop();"),
        (in_asset, "[data-agent=jules] { display: none }"),
    ],
)
def test_a_branch_is_caught(search, source):
    assert len(search(source)) == 1


@pytest.mark.parametrize(
    ("search", "source"),
    [
        (in_python, "if profile.can(STOP): test_id = 'jules-status-badge'"),
        (in_template, '<p data-testid="dispatch-to-jules">{{ profile.label }}</p>'),
        (in_asset, "button { cursor: pointer }"),
    ],
)
def test_a_mention_is_not_a_branch(search, source):
    assert search(source) == []
