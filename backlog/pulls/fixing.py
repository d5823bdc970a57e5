"""Asking an agent to put its pull request right: what the request holds, and sending it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.utils.text import Truncator, get_text_list

from backlog import limits
from backlog.agents.errors import AgentError
from backlog.connections.forge import calling_forge
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.cleaning import clean_text
from backlog.core.lookups import find_session
from backlog.core.refusals import Conflict
from backlog.forge import Forge
from backlog.forge.types import Check, Checks, Comment
from backlog.models import AgentSession, Fix, LineComment, PullRequest
from backlog.sessions import prompts
from backlog.sessions.actions import actions_for
from backlog.sessions.seen import Seen
from backlog.sessions.steer import send_message

MOST_REPORTS = 5


@dataclass(frozen=True, kw_only=True)
class Trouble:
    """What is to be put right."""

    pull: PullRequest
    checks: Sequence[Check]
    comments: Sequence[Comment]
    line_comments: Sequence[LineComment] = ()

    @classmethod
    def of(cls, pull: PullRequest, *, comments: Sequence[Comment]) -> "Trouble":
        failing = [run for run in pull.runs if run.verdict is Checks.FAILING]
        return cls(pull=pull, checks=failing, comments=comments)

    @property
    def about(self) -> str:
        names = Truncator(", ".join(self._check_names)).chars(200)
        parts = [
            names and f"failing checks ({names})",
            "conflicts" if self.pull.conflicts else "",
            "requested changes" if self._asks_for_changes else "",
        ]
        return str(get_text_list([part for part in parts if part], "and"))

    @property
    def comment_ids(self) -> list[str]:
        return [comment.id for comment in self.comments]

    def request(self, reports: Sequence[tuple[str, str]]) -> str:
        sent = sent_comments(self.pull)
        theirs = [
            f"{comment.author}{', sent before' * (comment.id in sent)}: {comment}"
            for comment in self.comments
            if comment.text
        ]
        return prompts.fix_request(
            url=self.pull.url,
            failing_checks=self._check_names,
            conflicts_with=self.pull.base_branch if self.pull.conflicts else "",
            changes_requested=self._asks_for_changes,
            comments=[*map(str, self.line_comments), *theirs],
            reports=reports,
        )

    def fetch_reports(self) -> list[tuple[str, str]]:
        """A log that cannot be had must not keep the rest from the agent."""
        reports = []
        for check in self.checks[:MOST_REPORTS]:
            reports.append((f"The summary of {check.name}", check.summary))
            with suppress(AgentError), calling_forge() as forge:
                log = forge.end_of_log(self.pull.repository.name, self.pull.head_sha, check)
                reports.append((f"The end of the log of {check.name}", log))
        return [(heading, text) for heading, text in reports if text.strip()]

    @property
    def _check_names(self) -> list[str]:
        return list(dict.fromkeys(check.name for check in self.checks))

    @property
    def _asks_for_changes(self) -> bool:
        return self.pull.awaits_changes and any(each.asks_for_changes for each in self.comments)


def trusted_comments(forge: Forge, pull: PullRequest) -> list[Comment]:
    """Those that may be sent unread: from people with write access, and from listed bots."""
    comments, repository = pull.unresolved, pull.repository
    people = {comment.author for comment in comments if comment.author and not comment.is_bot}
    trusted = {*forge.writers(repository.name, pull.number, people), *repository.trusted_bots}
    return [each for each in comments if each.author.lower() in map(str.lower, trusted)]


def sent_comments(pull: PullRequest) -> set[str]:
    return {each for ids in pull.fixes.values_list("comment_ids", flat=True) for each in ids}


def draft_fix(*, actor: Actor, session_id: int) -> Trouble:
    """For a person to read first, so it holds everyone's comments."""
    actor.require_member()
    pull = _fixable(find_session(session_id))
    own = list(pull.line_comments.filter(author=actor.user_id or 0))
    everything = Trouble.of(pull, comments=pull.unresolved)
    if not (pull.needs_fixing or own or everything.comments):
        raise Conflict(f"{pull} has nothing to fix: no failing check, conflict or comment.")
    return Trouble(pull=pull, checks=everything.checks, comments=pull.unresolved, line_comments=own)


def send_fix(
    *,
    actor: Actor,
    session_id: int,
    message: str,
    seen: Seen | None = None,
    comment_ids: Collection[str] = (),
    line_comment_ids: Collection[int] = (),
) -> AgentSession:
    """The ids are those of the comments that the message was drafted from."""
    pull = find_session(session_id).pull_request
    working = send_message(actor=actor, session_id=session_id, message=message, seen=seen)
    if pull:
        comments = [each for each in pull.unresolved if each.id in comment_ids]
        trouble = Trouble.of(pull, comments=comments)
        with change():
            Fix.objects.get_or_create(
                pull_request=pull,
                commit=pull.head_sha,
                asked_by=actor.name,
                about=trouble.about or "comments",
                comment_ids=trouble.comment_ids,
            )
            pull.line_comments.filter(author=actor.user_id or 0, pk__in=line_comment_ids).delete()
    return working


def request_fix(*, actor: Actor, session_id: int, message: str = "") -> AgentSession:
    """For a sender who has not read the comments, so strangers' are left out."""
    actor.require_member()
    message = clean_text(message, field="message", limit=limits.NOTE)
    session = find_session(session_id)
    pull, seen, comments = _fixable(session), Seen.of(session), []
    with suppress(AgentError), calling_forge() as forge:
        comments = trusted_comments(forge, pull)
    trouble = Trouble.of(pull, comments=comments)
    if not (trouble.about or comments or message):
        raise Conflict(
            f"{pull} has no failing check, conflict or comment from someone with write access. "
            "Say what to change in message."
        )
    text = f"{trouble.request(trouble.fetch_reports())}\n\n{message}"
    return send_fix(
        actor=actor, session_id=session_id, message=text, seen=seen, comment_ids=trouble.comment_ids
    )


def _fixable(session: AgentSession) -> PullRequest:
    if session.pull_request and actions_for(session).review:
        return session.pull_request
    if session.is_open:
        raise Conflict(f"{session.profile.label} is at work on it now ({session.badge}).")
    raise Conflict("This session has no open pull request that an agent can be asked to fix.")
