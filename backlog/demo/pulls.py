"""A sample's pull request: it is shaped on the simulated GitHub, and the board reads it there."""

from backlog.demo.samples import SampleSession
from backlog.models import AgentSession
from backlog.pulls import follow, news
from backlog.simulator.github import GitHubSimulator, Pull
from backlog.states import Phase


def replay_pull(session: AgentSession, sample: SampleSession, github: GitHubSimulator) -> None:
    pull = github.pull(session.pull_request_url)
    pull.created_at = session.created_at
    _shape(pull, sample)
    if not sample.pull.merges:
        github.hold(pull)
    news.link_new()
    follow.follow_all()
    session.refresh_from_db()


def _shape(pull: Pull, sample: SampleSession) -> None:
    wanted = sample.pull
    pull.changed_files, pull.additions, pull.deletions = wanted.size
    for name, conclusion in wanted.checks.items():
        pull.set_check(name, conclusion)
    if wanted.review:
        pull.review(wanted.review, sample.says)
    pull.conflict(wanted.conflicts)
    if sample.phase == Phase.MERGED:
        pull.merge()
    elif sample.phase == Phase.CLOSED:
        pull.close(sample.says)
    if pull.closed_at:
        pull.closed_at -= sample.age
        pull.merged_at = pull.merged_at and pull.closed_at
