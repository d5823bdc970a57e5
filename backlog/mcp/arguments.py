"""Arguments that several tools take, and what they refer to."""

from typing import Annotated, TypeVar

from django.db.models import Model, QuerySet
from pydantic import Field

from backlog.core.cleaning import clean_text
from backlog.core.refusals import Invalid, Missing
from backlog.models import AgentSession
from backlog.queries.listings import session_known_as

M = TypeVar("M", bound=Model)

REFERENCE_LIMIT = 500
BAD_TOKEN = "That page_token is not from this list. Leave it out to start from the top."
_REPO = "The repository: owner/name, its URL, or sources/github/owner/name."

ItemId = Annotated[int, Field(description="The item's id.")]
SessionId = Annotated[
    int | str, Field(description="The session's id here, or the agent's own id, name or URL.")
]
Repo = Annotated[str, Field(description=_REPO)]
OptionalRepo = Annotated[str | None, Field(description=_REPO)]
Agent = Annotated[
    str | None,
    Field(description="As get_usage names it. Needed if several are on and none is the default."),
]
Branch = Annotated[
    str | None,
    Field(description="A pushed branch to start from. Else the item's, then the repository's."),
]
RequestId = Annotated[
    str | None,
    Field(description="Any unique text. Repeating it returns the first result, not a second."),
]
WaitSeconds = Annotated[
    float,
    Field(ge=0, le=300, description="How long to wait for it to end or to need a person."),
]
PageSize = Annotated[int, Field(ge=1, le=100, description="The most rows to return.")]
PageToken = Annotated[str | None, Field(description="The next_page_token of the page before.")]
Offset = Annotated[int, Field(ge=0, description="The next_offset of the part before.")]


def clean_reference(value: int | str | None, field: str) -> str:
    return clean_text("" if value is None else str(value), field=field, limit=REFERENCE_LIMIT)


def session_for(session_id: int | str) -> AgentSession:
    reference = clean_reference(session_id, "session_id")
    if reference and (session := session_known_as(reference)):
        return session
    raise Missing(f"There is no session “{reference}”. Find its id with list_sessions.")


def row_id(token: str) -> int:
    """A page token is the id of the first row that has not been shown."""
    if not clean_reference(token, "page_token").isdecimal():
        raise Invalid(BAD_TOKEN)
    return int(token)


def newest_first(rows: QuerySet[M], size: int, token: str | None) -> tuple[list[M], str | None]:
    if token:
        rows = rows.filter(pk__lte=row_id(token))
    found = list(rows.order_by("-pk")[: size + 1])
    return found[:size], str(found[size].pk) if len(found) > size else None
