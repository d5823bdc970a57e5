"""A repository's open issues, read with the board's GitHub token."""

from backlog import limits
from backlog.agents.errors import AgentError, AuthError, ListTooLong, NotFound
from backlog.connections.forge import TokenRejected, calling_github
from backlog.core.actors import Actor
from backlog.core.cleaning import clean_line, clean_repo
from backlog.core.refusals import AgentRefused, Invalid
from backlog.forge.types import Issue
from backlog.formats.issues import from_issues
from backlog.formats.records import Backlog
from backlog.importing.wording import quote


def open_issues(*, actor: Actor, repo: str, label: str = "") -> Backlog:
    return from_issues(fetch_issues(actor=actor, repo=repo, label=label))


def fetch_issues(*, actor: Actor, repo: str, label: str = "") -> list[Issue]:
    actor.require_member()
    repo, label = clean_repo(repo), clean_line(label, field="label", limit=limits.LABEL)
    try:
        with calling_github() as github:
            issues = list(github.list_issues(repo, label=label))
    except TokenRejected as error:
        raise AgentRefused(str(error)) from error
    except (NotFound, AuthError) as error:
        raise AgentRefused(
            f"The GitHub token cannot read the issues of {repo}. "
            "Check the name, and give the token access to them."
        ) from error
    except ListTooLong as error:
        raise Invalid(
            f"{repo} has too many open issues to import at once. Choose a label that fewer have.",
            field="label",
        ) from error
    except AgentError as error:
        raise AgentRefused(str(error)) from error
    if not issues:
        raise Invalid(f"{repo} has no open issues{label and f' labelled {quote(label)}'}.")
    return issues
