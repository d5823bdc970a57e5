"""A runner's pull request's description, and which parts of it are still ours to rewrite.

Each part stands between two comments, of which the first holds a digest of the part. One that no
longer matches has been edited by a person, and is theirs from then on.
"""

import re
from hashlib import sha256

from django.conf import settings

from backlog.models import AgentSession, Job
from backlog.runner.messages import Check

CHECKS = {
    Check.PASSED: "The repository's check passed.",
    Check.FAILED: "**The repository's check still fails.**",
    Check.NOT_RUN: "No check was run.",
}
MARK = "<!-- dispatcher"
PART = re.compile(
    rf"{MARK} (?P<name>summary|check) (?P<digest>\w+) -->(?P<text>(?:(?!{MARK}).)*){MARK} end -->",
    re.DOTALL,
)


def describe(job: Job) -> str:
    session = AgentSession.objects.filter(marker=job.pk).select_related("item").first()
    item = session.item if session else None
    origin = f" for {settings.PUBLIC_URL}{item.get_absolute_url()}" if item else ""
    closes = f"Closes {item.issue_url}" if item and item.issue_url else ""
    ours = _parts(job)
    parts = [ours["summary"], "---", ours["check"], f"Written by {job.account}{origin}", closes]
    return "\n\n".join(filter(None, parts))


def revise(description: str, job: Job) -> str:
    """Bring our parts up to date, and leave every other character as it is."""
    ours = _parts(job)

    def revised(part: re.Match[str]) -> str:
        is_untouched = part["digest"] == _digest(part["text"])
        return ours[part["name"]] if is_untouched else part[0]

    return PART.sub(revised, description)


def _parts(job: Job) -> dict[str, str]:
    texts = {
        # An agent's words must not pass for our marks.
        "summary": job.summary.replace(MARK, MARK.replace(" ", "_")),
        "check": CHECKS[Check(job.check_result)],
    }
    return {
        name: f"{MARK} {name} {_digest(text)} -->\n\n{text}\n\n{MARK} end -->"
        for name, text in texts.items()
    }


def _digest(text: str) -> str:
    # Saving a description in a browser changes its line endings.
    return sha256("\n".join(text.strip().splitlines()).encode()).hexdigest()[:12]
