import re

from backlog.agents.protocol import Capability
from backlog.agents.registry import PROFILES, RUNNER_PROFILES
from tests.processes import ROOT

ROWS = {
    Capability.APPROVE_PLAN: "Wait for a plan to be approved",
    Capability.REPLY: "Take a reply while it works",
    Capability.FOLLOW_UP: "Follow up in the same session",
    Capability.FOLLOW_UP_TASK: "Follow up as a new task on the pull request",
    Capability.STOP: "Stop",
    Capability.ACTIVITIES: "Show its log",
    Capability.PATCH: "Give a patch",
    Capability.CHOOSE_MODEL: "Use a model that you choose",
    Capability.ARCHIVE: "Archive a session",
    Capability.DELETE: "Delete a session",
    Capability.DEDUPLICATES: "Take a resent task without starting it twice",
}


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def table(page, heading):
    """The first table under a heading, as each row's cells by its first."""
    lines = re.search(rf"## {heading}\n.*?\n(\|.*?)\n\n", read(page), re.DOTALL)[1].splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return {first: rest for first, *rest in rows if first != "---"}


def test_the_capability_table_matches_the_profiles():
    profiles = (RUNNER_PROFILES | PROFILES).values()
    # How an agent stops is told in prose.
    assert set(Capability) - set(ROWS) == {Capability.STOP_ARCHIVES}
    assert table("docs/agents.md", "What each can do") == {
        "": [profile.label for profile in profiles],
        "The repository goes to": [profile.recipient or "Whom you name" for profile in profiles],
        **{row: ["Yes" if p.can(able) else "No" for p in profiles] for able, row in ROWS.items()},
    }


def test_each_key_is_documented_as_settings_names_it():
    keys = table("docs/agents.md", "Keys")
    for profile in PROFILES.values():
        service = profile.service
        assert keys[profile.label][:2] == [f"`{service.key_variable}`", f"<{service.key_url}>"]


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.+?\]\(docs/(.+?)\) \|", read("README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))
