"""The lifecycle's diagram and tables, as docs/architecture.md shows them."""

import re
from collections import defaultdict

from backlog import states
from backlog.sessions import effects
from backlog.sessions.lifecycle import BACK, REPORT_OF, ROWS, STAY, If, Move, Refuse
from backlog.states import Phase

GROUPS = {"open": states.OPEN, "at the agent": states.AT_AGENT}
ALIVE_REPORTS = [REPORT_OF[phase] for phase in states.AT_AGENT]


def redrawn(page):
    for name, draw in {"diagram": diagram, "moves": moves, "terms": terms}.items():
        start, end = f"<!-- {name}: drawn from lifecycle.py -->\n", f"<!-- end of {name} -->"
        before, _, rest = page.partition(start)
        page = f"{before}{start}{draw()}\n{rest[rest.index(end) :]}"
    return page


def cells():
    for event, row in ROWS.items():
        for key, rule in row.items():
            if rule is not None:
                yield event, key if isinstance(key, tuple) else (key,), rule


def diagram():
    """The moves that hold for any session, less the merge that wins from every phase."""
    arrows = defaultdict(dict)
    for event, phases, rule in cells():
        if not isinstance(rule, Move) or not isinstance(rule.to, Phase):
            continue
        for phase in [Phase.NEEDS_REVIEW] if rule.to == Phase.MERGED else phases:
            if box(phase) != box(rule.to):
                arrows[box(phase), box(rule.to)][event] = True
    lines = [
        f'state "at the agent: {", ".join(states.AT_AGENT)}" as agent',
        "[*] --> waiting: queued",
        "[*] --> sending: dispatched",
        *(f"{start} --> {end}: {'<br>'.join(events)}" for (start, end), events in arrows.items()),
    ]
    return "\n".join(["```mermaid", "stateDiagram-v2", *(f"    {line}" for line in lines), "```"])


def box(phase):
    return "agent" if phase in states.AT_AGENT else phase


def moves():
    rows, last = ["| When | In | Then |", "|---|---|---|"], None
    for event, phases, rule in cells():
        if event not in ALIVE_REPORTS or event == REPORT_OF[Phase.NEEDS_REPLY]:
            when = "" if event == last else f"{event.capitalize()} "
            rows.append(f"| {when}| {listed(phases)} | {described(rule)} |")
            last = event
    return "\n".join(rows)


def listed(phases):
    names, rest = [], set(phases)
    for name, group in GROUPS.items():
        if rest >= set(group):
            names.append(name)
            rest -= set(group)
    return ", ".join([*names, *(phase for phase in Phase if phase in rest)])


def described(rule):
    match rule:
        case If(test, then, otherwise):
            rest = f"; otherwise {described(otherwise)}" if otherwise else ""
            return f"if `{test.__name__}`, {described(then)}{rest}"
        case Refuse():
            return "refused"
    to = {STAY: "stays", BACK: "goes back"}.get(rule.to) or f"**{rule.to}**"
    return ", ".join([to, *(f"`{effect.__name__}`" for effect in rule.effects)])


def terms():
    names = sorted(set(re.findall(r"`(\w+)`", moves())))
    meanings = (f"| `{name}` | {getattr(effects, name).__doc__} |" for name in names)
    return "\n".join(["| Name | Means |", "|---|---|", *meanings])
