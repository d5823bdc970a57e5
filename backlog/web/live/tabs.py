"""What a waiting tab says of itself, which is all that the server knows of it."""

from functools import cached_property
from typing import Annotated
from urllib.parse import urlsplit

from django.urls import Resolver404, ResolverMatch, resolve
from pydantic import BaseModel, Field

from backlog import limits
from backlog.queries.pulse import SILENT

Id = Annotated[int, Field(ge=0, le=limits.LARGEST_ID)]


class Tab(BaseModel, frozen=True):
    session_key: str = Field(pattern="^[a-z0-9]*$")
    drawn_for: str
    # Blank asks for everything afresh.
    revision: str = Field("", pattern=f"^([0-9]{{1,18}}({SILENT})?)?$")
    event: Id = 0
    count: Id = 0
    # The address of its live region, if it has one, and the last drawing of that which it was sent.
    page: str = Field("", pattern="^(/[!-~]*)?$")
    drawing: str = ""
    # The session on show.
    viewing: Id | None = None

    @cached_property
    def number(self) -> int:
        return int(self.revision.removesuffix(SILENT) or -1)

    @cached_property
    def route(self) -> ResolverMatch | None:
        try:
            return resolve(urlsplit(self.page).path) if self.page else None
        except (Resolver404, ValueError):
            return None

    @property
    def item_id(self) -> int | None:
        return self.route.kwargs.get("item_id") if self.route else None

    @property
    def session_id(self) -> int | None:
        return self.route.kwargs.get("session_id") if self.route else None
