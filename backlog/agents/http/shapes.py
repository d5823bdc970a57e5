"""Turning an answer's JSON into models, and saying where it has the wrong shape."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, model_validator

from backlog import limits
from backlog.agents.errors import InvalidResponse
from backlog.text.storable import storable

# Bounded, so that date arithmetic and time zone conversion cannot overflow.
Timestamp = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]
RemoteId = Annotated[str, Field(min_length=1, max_length=limits.REMOTE_ID)]


class WireModel(BaseModel):
    """New fields pass, a null counts as absent, and text fields are safe to store."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            name: storable(value) if isinstance(value, str) else value
            for name, value in data.items()
            if value is not None
        }


Model = TypeVar("Model", bound=BaseModel)


def parse(model: type[Model], data: object, *, sender: str, at: str = "") -> Model:
    """Validate `data`, which sits at the path `at` in an answer. Errors never quote a value."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
    path = at + "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
    subject = f"the field {path.lstrip('.')}" if path else "its top level"
    fault = "is missing" if first["type"] == "missing" else "is not what we expect"
    raise InvalidResponse(f"{sender} sent an answer of the wrong shape: {subject} {fault}.")
