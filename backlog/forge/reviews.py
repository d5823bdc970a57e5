"""What people made of a pull request."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from backlog.forge import wire
from backlog.forge.types import Review

# A review that only comments leaves its author's decision standing.
DECIDING = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
AROUND_CLOSING = timedelta(minutes=15)


def decision(reviews: Sequence[wire.Review]) -> Review:
    states = {review.state for review in _decisions(reviews).values()}
    if "CHANGES_REQUESTED" in states:
        return Review.CHANGES_REQUESTED
    return Review.APPROVED if "APPROVED" in states else Review.NONE


def requested_changes(
    reviews: Sequence[wire.Review], comments: Iterable[wire.ReviewComment]
) -> tuple[str, ...]:
    """What each reviewer who asks for changes has written since last asking."""
    standing = [
        review
        for request in _decisions(reviews).values()
        if request.state == "CHANGES_REQUESTED"
        for review in reviews[reviews.index(request) :]
        if review.user == request.user and review.state != "PENDING"
    ]
    ids = {review.id for review in standing}
    texts = [review.body.strip() for review in standing]
    texts += [_placed(comment) for comment in comments if comment.pull_request_review_id in ids]
    return tuple(filter(None, texts))


def closing_comment(comments: Iterable[wire.Comment], closed_at: datetime) -> str:
    """A person's last words around the closing. Bots then report on previews, not on reasons."""
    said = [
        comment.body.strip()
        for comment in comments
        if comment.user.type != "Bot" and abs(comment.created_at - closed_at) <= AROUND_CLOSING
    ]
    return said[-1] if said else ""


def _decisions(reviews: Sequence[wire.Review]) -> dict[str, wire.Review]:
    """Each reviewer's latest. GitHub lists reviews oldest first."""
    return {review.user.login: review for review in reviews if review.state in DECIDING}


def _placed(comment: wire.ReviewComment) -> str:
    line = comment.line or comment.original_line
    place = f"{comment.path}:{line}" if line else comment.path
    return f"{place}: {comment.body.strip()}"
