"""The environment variables that configure the product. See docs/configuration.md."""

from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import (
    AfterValidator,
    AliasChoices,
    AnyUrl,
    BeforeValidator,
    Field,
    HttpUrl,
    UrlConstraints,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict


class BadConfiguration(Exception):
    """The product cannot start. The message is one line, and holds no secret."""


def origin_only(url: HttpUrl) -> HttpUrl:
    if url.path != "/" or url.query or url.fragment or url.username or url.password:
        raise ValueError("give only a scheme, host and port, such as https://board.example.com")
    return url


Seconds = Annotated[int, Field(ge=1, le=10**9)]
Interval = Annotated[float, Field(gt=0, le=10**9)]
Origin = Annotated[HttpUrl, AfterValidator(origin_only)]
PostgresUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["postgres", "postgresql"])]
RedisUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["redis", "rediss"])]
LogLevel = Annotated[
    Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], BeforeValidator(str.upper)
]


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True)

    dispatcher_data_dir: Path = platformdirs.user_data_path("backlog-dispatcher", appauthor=False)
    dispatcher_url: Origin | None = None
    dispatcher_log_level: LogLevel = "INFO"
    database_url: PostgresUrl | None = None
    redis_url: RedisUrl | None = None

    dispatcher_secret_key: str = Field("", repr=False)
    dispatcher_encryption_key: str = Field("", repr=False)
    jules_api_key: str = Field("", repr=False)
    github_token: str = Field("", repr=False)
    cursor_api_key: str = Field("", repr=False)

    jules_api_url: HttpUrl = HttpUrl("https://jules.googleapis.com/v1alpha")
    github_api_url: HttpUrl = HttpUrl("https://api.github.com")
    cursor_api_url: HttpUrl = HttpUrl("https://api.cursor.com")
    jules_watch_webhook_url: HttpUrl | None = None
    jules_disable_retry: bool = False

    dispatcher_poll_seconds: Interval = 5
    dispatcher_idle_poll_seconds: Interval = Field(
        60,
        validation_alias=AliasChoices(
            "dispatcher_idle_poll_seconds", "jules_watch_interval_seconds"
        ),
    )
    dispatcher_unreachable_seconds: Seconds = 3600
    dispatcher_unconfirmed_seconds: Seconds = 600
    dispatcher_max_runtime_seconds: Seconds = 86400


def read_environment() -> Environment:
    try:
        return Environment()
    except ValidationError as error:
        # pydantic's own message quotes the value, which may hold a password.
        problem = error.errors()[0]
        variable = str(problem["loc"][0]).upper()
        reason = problem["msg"].removeprefix("Value error, ")
        raise BadConfiguration(f"{variable} is not valid: {reason}.") from None


def base_url(url: AnyUrl | None) -> str:
    return str(url or "").rstrip("/")
