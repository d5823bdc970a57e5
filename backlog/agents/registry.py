"""The agents that this installation knows, in the order that pages list them."""

from backlog.agents import copilot, cursor, jules
from backlog.agents.protocol import Profile

PROFILES: dict[str, Profile] = {
    profile.name: profile for profile in [jules.PROFILE, copilot.PROFILE, cursor.PROFILE]
}
