"""Google's Jules."""

from backlog.agents.jules.agent import JulesAgent
from backlog.agents.jules.client import SERVICE
from backlog.agents.jules.translate import WEBSITE
from backlog.agents.protocol import Capability, Plan, Profile

PROFILE = Profile(
    name=SERVICE.name,
    label=SERVICE.label,
    recipient="Google",
    service=SERVICE,
    capabilities=frozenset(
        {
            Capability.APPROVE_PLAN,
            Capability.REPLY,
            Capability.FOLLOW_UP,
            Capability.STOP,
            Capability.ARCHIVE,
            Capability.STOP_ARCHIVES,
            Capability.DELETE,
            Capability.ACTIVITIES,
            Capability.PATCH,
        }
    ),
    requests_per_minute=600,
    # Activity lists allow 120 a minute. At six units each we ask for 100.
    activity_surcharge=5,
    connect=JulesAgent,
    forges=("github.com",),
    sources_url=WEBSITE,
    plans=(
        Plan(label="Free", concurrent=3, daily=15),
        Plan(label="Pro", concurrent=15, daily=100),
        Plan(label="Ultra", concurrent=60, daily=300),
    ),
    notice=(
        "Google is ending Jules: it is read-only after 2026-11-11 and ends on 2026-12-31. "
        "It may refuse new tasks, so set up another agent for new work."
    ),
    notice_url="https://jules.google/docs/changelog/2026-10-29/",
    likely_cause="Google is shutting Jules down (last day 2026-12-31), which is a likely cause.",
)
