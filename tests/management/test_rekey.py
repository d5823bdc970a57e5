import io

import pytest
from django.core.management import CommandError

from backlog.core import keys
from backlog.models import Event, Secret

SAVED = {"jules": "jules-key", "channel-1": "ntfy://topic"}


@pytest.fixture
def rekey(run, settings, monkeypatch):
    """Saves keys under "earlier" and moves on to "present". `rekey(TEXT)` pipes that text in."""
    settings.ENCRYPTION_KEY = "earlier"
    for name, value in SAVED.items():
        keys.save(name, value)
    settings.ENCRYPTION_KEY = "present"

    def rekey_(text):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        return run("rekey")

    return rekey_


def test_saved_keys_follow_the_encryption_key(rekey, settings):
    keys.save("cursor", "saved after the change")
    assert keys.unreadable() == ["channel-1", "jules"]

    assert rekey("earlier\r\n") == "Re-encrypted 2 saved keys.\n"
    assert {name: keys.read(name) for name in SAVED} == SAVED
    assert keys.read("cursor") == "saved after the change"

    assert rekey("earlier") == "Re-encrypted 0 saved keys.\n"
    assert [event.text for event in Event.objects.all()] == ["Changed the encryption key"]
    settings.ENCRYPTION_KEY = "earlier"
    assert keys.unreadable() == ["channel-1", "cursor", "jules"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wrong", "still cannot be read: channel-1, jules"),
        ("present", "key in use"),
        ("\n", "earlier encryption key"),
    ],
)
def test_another_key_changes_nothing(rekey, text, expected):
    before = set(Secret.objects.values_list())

    with pytest.raises(CommandError, match=expected):
        rekey(text)
    assert set(Secret.objects.values_list()) == before
