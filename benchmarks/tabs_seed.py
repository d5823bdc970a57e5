"""The people and the runner of `tabs`. It runs inside the board's own `dispatcher shell`."""

from itertools import cycle, islice

from django.test import Client

from backlog.core.actors import Actor
from backlog.fleet.runners import add_runner
from backlog.models import AgentAccount, Role, User
from backlog.sessions.consent import grant_consent


def prepare(*, tabs: int, agent: str) -> dict[str, object]:
    """Give a runner's token, and for each tab its person's id and a sign-in of its own."""
    roles = [Role.ADMIN, *[Role.MEMBER] * 8, Role.VIEWER]
    people = [User.objects.create(username=f"watcher-{n}", role=r) for n, r in enumerate(roles)]
    sign_ins = []
    for person in islice(cycle(people), tabs):
        client = Client()
        client.force_login(person)
        sign_ins.append((person.pk, {name: each.value for name, each in client.cookies.items()}))
    caps = {"max_concurrent": 1000, "max_daily": 10_000}
    AgentAccount.objects.update_or_create(agent=agent, defaults={"enabled": True, **caps})
    return {"sign_ins": sign_ins, "token": add_runner(actor=Actor.shell(), name="build-box")}


def consent(*, repo: str, agent: str) -> None:
    grant_consent(actor=Actor.shell(), repo=repo, agent=agent)
