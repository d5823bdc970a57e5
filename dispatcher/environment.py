"""The environment variables that configure the product. See docs/configuration.md."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import available_timezones

import platformdirs
from pydantic import (
    AfterValidator,
    AnyUrl,
    BeforeValidator,
    Field,
    HttpUrl,
    UrlConstraints,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict


class BadConfiguration(SystemExit):
    """Ends whichever program loaded the settings with one line, which holds no secret."""


def origin_only(url: HttpUrl) -> HttpUrl:
    if url.path != "/" or url.query or url.fragment or url.username or url.password:
        raise ValueError("give only a scheme, host and port, such as https://board.example.com")
    return url


def names_a_database(url: AnyUrl) -> AnyUrl:
    if not (url.path or "").strip("/"):
        raise ValueError("end it with the name of a database")
    return url


def numbers_its_database(url: AnyUrl) -> AnyUrl:
    if not re.fullmatch(r"/?\d*", url.path or ""):
        raise ValueError("a Redis database is a number, as in redis://localhost:6379/0")
    return url


def names_a_zone(name: str) -> str:
    if name != "UTC" and name not in available_timezones():
        raise ValueError("give a time zone's name, such as Europe/Berlin")
    return name


Seconds = Annotated[int, Field(ge=1, le=10**9)]
Interval = Annotated[float, Field(gt=0, le=10**9)]
Origin = Annotated[HttpUrl, AfterValidator(origin_only)]
PostgresUrl = Annotated[
    AnyUrl,
    UrlConstraints(allowed_schemes=["postgres", "postgresql"]),
    AfterValidator(names_a_database),
]
RedisUrl = Annotated[
    AnyUrl,
    UrlConstraints(allowed_schemes=["redis", "rediss"]),
    AfterValidator(numbers_its_database),
]
LogLevel = Annotated[
    Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], BeforeValidator(str.upper)
]


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True)

    dispatcher_data_dir: Path = platformdirs.user_data_path("backlog-dispatcher", appauthor=False)
    dispatcher_url: Origin | None = None
    dispatcher_log_level: LogLevel = "INFO"
    dispatcher_time_zone: Annotated[str, AfterValidator(names_a_zone)] = "UTC"
    database_url: PostgresUrl | None = None
    redis_url: RedisUrl | None = None

    dispatcher_secret_key: str = Field("", repr=False)
    dispatcher_encryption_key: str = Field("", repr=False)
    jules_api_key: str = Field("", repr=False)
    github_token: str = Field("", repr=False)
    gitea_token: str = Field("", repr=False)
    dispatcher_webhook_secret: str = Field("", repr=False)
    cursor_api_key: str = Field("", repr=False)

    dispatcher_oidc_issuer: HttpUrl | None = None
    dispatcher_oidc_client_id: str = ""
    dispatcher_oidc_client_secret: str = Field("", repr=False)

    jules_api_url: HttpUrl = HttpUrl("https://jules.googleapis.com/v1alpha")
    github_api_url: HttpUrl = HttpUrl("https://api.github.com")
    github_url: HttpUrl | None = None
    gitea_url: HttpUrl | None = None
    cursor_api_url: HttpUrl = HttpUrl("https://api.cursor.com")
    jules_watch_webhook_url: HttpUrl | None = None
    jules_disable_retry: bool = False

    dispatcher_poll_seconds: Interval = 5
    dispatcher_idle_poll_seconds: Interval | None = None
    jules_watch_interval_seconds: Interval = 60  # Another name for the one above.
    dispatcher_unreachable_seconds: Seconds = 3600
    dispatcher_unconfirmed_seconds: Seconds = 600
    dispatcher_max_runtime_seconds: Seconds = 86400

    @property
    def forge_url(self) -> str:
        """The forge's web address. GitHub's follows from that of its API, unless it is given."""
        if given := self.gitea_url or self.github_url:
            return base_url(given).removesuffix("/api/v1")
        if self.github_api_url.host in ("127.0.0.1", "localhost", "[::1]"):
            return "https://github.com"
        api = base_url(self.github_api_url)
        if api.endswith("/api/v3"):
            return api.removesuffix("/api/v3")
        return api.replace("://api.", "://", 1) if "://api." in api else "https://github.com"


def read_environment() -> Environment:
    try:
        env = Environment()
    except ValidationError as error:
        # pydantic's own message quotes the value, which may hold a password.
        problem = error.errors()[0]
        variable = str(problem["loc"][0]).upper()
        reason = problem["msg"].removeprefix("Value error, ")
        raise BadConfiguration(f"{variable} is not valid: {reason}.") from None
    if env.dispatcher_oidc_issuer and not env.dispatcher_oidc_client_id:
        raise BadConfiguration("DISPATCHER_OIDC_ISSUER needs DISPATCHER_OIDC_CLIENT_ID too.")
    return env


def isolate(data_dir: str, *, keep: Collection[str] = ()) -> None:
    """Cut this process off from a real board's data, keys and services. Call before Django."""
    ours = {name.upper() for name in Environment.model_fields} | {"CELERY_BROKER_URL"}
    for variable in list(os.environ):
        if variable.upper() in ours and variable not in keep:
            del os.environ[variable]
    os.environ.update(
        DISPATCHER_DATA_DIR=data_dir,
        PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
        NO_PROXY="127.0.0.1,localhost",
        no_proxy="127.0.0.1,localhost",
        # Nothing can listen on port 0. Whoever starts a simulator points these at it.
        JULES_API_URL="http://127.0.0.1:0",
        GITHUB_API_URL="http://127.0.0.1:0",
        CURSOR_API_URL="http://127.0.0.1:0",
    )


def base_url(url: AnyUrl | None) -> str:
    return str(url or "").rstrip("/")
