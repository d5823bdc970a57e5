"""Cursor's cloud agents."""

from backlog.agents.cursor.agent import CursorAgent
from backlog.agents.cursor.http import INTEGRATIONS, SERVICE
from backlog.agents.protocol import Capability, Profile

PROFILE = Profile(
    name=SERVICE.name,
    label=SERVICE.label,
    recipient="Cursor (Anysphere)",
    service=SERVICE,
    capabilities=frozenset(
        {
            Capability.REPLY,
            Capability.FOLLOW_UP,
            Capability.STOP,
            Capability.ARCHIVE,
            Capability.DELETE,
            Capability.ACTIVITIES,
            Capability.DEDUPLICATES,
            Capability.CHOOSE_MODEL,
        }
    ),
    # Cursor allows about 20. The rest is for bursts, and for whatever a person asks.
    requests_per_minute=12,
    burst_seconds=30,
    poll_gap_seconds=9,
    connect=CursorAgent,
    forges=("github.com",),
    sources_url=INTEGRATIONS,
    asks_by_ending=True,
)
