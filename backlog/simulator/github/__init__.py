from backlog.simulator.github.pull import Pull
from backlog.simulator.github.repo import Issue, Repo
from backlog.simulator.github.simulator import GitHubSimulator

__all__ = ["GitHubSimulator", "Issue", "Pull", "Repo"]
