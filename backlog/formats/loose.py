"""JSON that other programs wrote: camelCase, with fields missing, null or unknown to us."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel


def _moment(value: object, parse: ValidatorFunctionWrapHandler) -> datetime | None:
    try:
        moment: datetime = parse(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


# A date is never worth losing an item for.
Moment = Annotated[datetime | None, WrapValidator(_moment)]


class LooseModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_missing(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None}
        return data


def explain(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return (
            "it is not valid JSON." if first["type"] == "json_invalid" else "it is not an object."
        )
    if first["type"] in ("missing", "string_too_short") and len(first["loc"]) == 1:
        return f"it has no “{first['loc'][0]}”."
    return f"its “{first['loc'][0]}” is not of the expected form."
