"""A POST of JSON to an address, exactly as it was given."""

import httpx
from pydantic import HttpUrl, ValidationError

from backlog.notifications import apprise_urls, failures

SERVICE = "Webhook"


def is_plain(url: str) -> bool:
    """A web address, other than one that Apprise knows to be Slack's, Discord's or the like."""
    try:
        HttpUrl(url)
    except ValidationError:
        return False
    return not apprise_urls.is_known(url)


def post(url: str, payload: dict[str, str]) -> None:
    try:
        # Streamed, so that the answer's body is never read.
        with httpx.stream("POST", url, json=payload, timeout=failures.TIMEOUT_SECONDS) as response:
            if not response.is_success:
                raise failures.refused_with(response.status_code)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise failures.caused_by(error) from None
