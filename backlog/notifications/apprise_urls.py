"""Apprise, held to services on the network. It is slow to import, so that waits until needed."""

from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

if TYPE_CHECKING:
    from apprise import NotifyBase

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


def send(url: str, *, title: str, body: str) -> bool:
    import apprise

    sender = apprise.Apprise(_plugin(url))
    return bool(sender.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT))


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
