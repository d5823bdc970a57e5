"""The agents that every installation knows. `queries/agents.py` adds those of its own."""

from backlog.agents import copilot, cursor, jules, on_runners
from backlog.agents.protocol import Profile

# Those in a vendor's cloud, which the board calls with a key.
PROFILES: dict[str, Profile] = {
    profile.name: profile for profile in [copilot.PROFILE, cursor.PROFILE, jules.PROFILE]
}
RUNNER_PROFILES: dict[str, Profile] = {profile.name: profile for profile in on_runners.PROFILES}
# Stands where the agent would, in the session of a pull request that someone attached.
BY_HAND = on_runners.retired("by-hand", "By hand")
