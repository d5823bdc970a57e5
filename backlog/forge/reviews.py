"""What people made of a pull request, and which of their comments are still unresolved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from backlog.forge.types import Comment, PullRequest, Review

AROUND_CLOSING = timedelta(minutes=15)


@dataclass(frozen=True, kw_only=True)
class Given:
    """One review. A single comment on a line is a review of its own."""

    words: Comment
    # None for one that only comments, which leaves its author's decision standing.
    decision: Review | None
    commit: str
    # Without those whose thread has been resolved.
    on_lines: Sequence[Comment] = ()


def with_reviews(
    pull: PullRequest, reviews: Sequence[Given], conversation: Sequence[Comment], *, author: str
) -> PullRequest:
    """Both lists are oldest first. What an agent says on its own pull request asks for nothing."""
    standing = _decisions(reviews).values()
    decided = {review.decision for review in standing}
    worst = (each for each in (Review.CHANGES_REQUESTED, Review.APPROVED) if each in decided)
    comments = tuple(
        comment
        for comment in _unresolved(reviews, conversation)
        if comment.text or comment.asks_for_changes
        if not (comment.is_bot and comment.author == author)
    )
    return replace(
        pull,
        review=next(worst, Review.NONE),
        approved_by=tuple(
            review.words.author
            for review in standing
            if review.decision is Review.APPROVED and review.commit == pull.head_sha
        ),
        comments=comments,
        review_comments=tuple(str(comment) for comment in comments if comment.text),
    )


def reason_for_closing(
    reviews: Sequence[Given], conversation: Sequence[Comment], closed_at: datetime
) -> str:
    """A person's last words around the closing, or else a bot's and any standing request."""
    around = [
        comment
        for comment in conversation
        if comment.written_at and abs(comment.written_at - closed_at) <= AROUND_CLOSING
    ]
    if said := [comment.text for comment in around if not comment.is_bot]:
        return said[-1]
    standing = _decisions(reviews).values()
    askers = {each.words.author for each in standing if each.decision is Review.CHANGES_REQUESTED}
    asked = [str(c) for c in _unresolved(reviews, ()) if c.author in askers and c.text]
    return "\n\n".join([*asked, *(comment.text for comment in around[-1:])])


def _decisions(reviews: Sequence[Given]) -> dict[str, Given]:
    """Each reviewer's latest."""
    return {review.words.author: review for review in reviews if review.decision is not None}


def _unresolved(reviews: Sequence[Given], conversation: Sequence[Comment]) -> Iterator[Comment]:
    """An approval settles all that its author said before. A decision replaces their last one."""
    standing = _decisions(reviews)
    approvals = {
        review.words.author: (place, review.words.written_at)
        for place, review in enumerate(reviews)
        if review.decision is Review.APPROVED
    }
    for place, review in enumerate(reviews):
        author = review.words.author
        if place < approvals.get(author, (0, None))[0]:
            continue
        if review.decision is None:
            yield review.words
        elif review.decision is Review.CHANGES_REQUESTED and standing[author] is review:
            yield replace(review.words, asks_for_changes=True)
        yield from review.on_lines
    for comment in conversation:
        _, approved_at = approvals.get(comment.author, (0, None))
        if not (approved_at and comment.written_at and comment.written_at < approved_at):
            yield comment
