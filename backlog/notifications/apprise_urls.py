"""Apprise, held to services on the network. It is slow to import, so that waits until needed."""

import re
import sys
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from backlog.notifications import failures

if TYPE_CHECKING:
    from apprise import NotifyBase, NotifyLogEntry

# These run a program on the server, or use its desktop, devices or system log.
LOCAL_PLUGINS = {
    f"Notify{name}"
    for name in (
        *("Blink1", "CUPS", "DBus", "DeltaChat", "GLib"),
        *("Gnome", "MacOSX", "Syslog", "Windows"),
    )
}
# An option with one of these in its name has Apprise read a file from the server's disk.
FILE_OPTIONS = ("template", "file", "pgp")


class UnusableUrl(Exception):
    """The message never repeats the URL, which is a secret."""


def service_name(url: str) -> str:
    return str(_plugin(url).service_name)


def is_known(url: str) -> bool:
    from apprise.plugins import url_to_dict

    return url_to_dict(url) is not None  # type: ignore[no-untyped-call]


def send(url: str, *, title: str, body: str) -> None:
    import apprise

    plugin, causes = _plugin(url), []
    # Its own 4 s would call many a delivery a failure.
    plugin.socket_connect_timeout = plugin.socket_read_timeout = failures.TIMEOUT_SECONDS

    def note_cause(warning: "NotifyLogEntry", _: object) -> None:
        """Apprise raises nothing. It warns, from inside the handler of whatever it caught."""
        if error := sys.exception():
            causes.append(failures.caused_by(error))
        elif status := re.search(r"(?:error|code)=([3-5]\d\d)\b", warning.message):
            causes.append(failures.refused_with(int(status[1])))

    result = apprise.Apprise(plugin).notify(
        title=title, body=body, body_format=apprise.NotifyFormat.TEXT, log_callback=note_cause
    )
    if result.status == apprise.AppriseResultStatus.TIMEOUT:
        raise failures.Unanswered
    if not result:
        raise causes[0] if causes else failures.Undelivered("The service refused the message.")


def _plugin(url: str) -> "NotifyBase":
    import apprise

    options = [name.lower() for name, _ in parse_qsl(url.partition("?")[2].replace(";", "&"))]
    if any(word in option for option in options for word in FILE_OPTIONS):
        raise UnusableUrl(
            "Options that read a file on the server, such as template, are not allowed."
        )
    plugin = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(async_mode=False))
    if type(plugin).__name__ in LOCAL_PLUGINS:
        raise UnusableUrl("That service acts on the server itself. Choose one on the network.")
    if plugin is None or not plugin.enabled:
        raise UnusableUrl("Apprise cannot use that URL. Compare it with the examples.")
    return plugin
