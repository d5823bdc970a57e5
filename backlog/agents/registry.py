"""The agents that this installation knows, in the order that pages list them."""

from backlog.agents import copilot, cursor, jules
from backlog.agents.protocol import Profile, Service

PROFILES: dict[str, Profile] = {
    profile.name: profile for profile in [jules.PROFILE, copilot.PROFILE, cursor.PROFILE]
}
SERVICES: dict[str, Service] = {p.service.name: p.service for p in PROFILES.values()}
