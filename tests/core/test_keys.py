import os
import signal
import subprocess
import uuid
from contextlib import closing

import keyring
import pytest
from django.utils import timezone
from keyring.backends import SecretService, null

from backlog.core import keys
from backlog.models import Installation, KeyStore, Secret
from tests import requirements
from tests.processes import wait_until

pytestmark = pytest.mark.django_db

KEY = "a-key-that-must-stay-secret"


@pytest.fixture(autouse=True)
def _no_keys_in_the_environment(settings):
    settings.API_KEYS = {"jules": ""}


@pytest.fixture
def use_backend():
    before = keyring.get_keyring()
    yield keyring.set_keyring
    keyring.set_keyring(before)


@pytest.fixture
def keychain(tmp_path, monkeypatch, use_backend):
    """The unlocked collection of a real gnome-keyring, on a bus and in a home of its own."""
    requirements.secret_service()
    import secretstorage

    script = (
        'echo "$DBUS_SESSION_BUS_ADDRESS"; '
        "printf password | gnome-keyring-daemon --foreground --unlock --components=secrets"
    )
    with subprocess.Popen(
        ["dbus-run-session", "--", "sh", "-c", script],
        env={"PATH": os.environ["PATH"], "HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as session:
        try:
            monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", session.stdout.readline().strip())
            with closing(secretstorage.dbus_init()) as bus:
                wait_until(lambda: secret_service_is_up(bus))
                use_backend(SecretService.Keyring())
                yield secretstorage.get_default_collection(bus)
        finally:
            os.killpg(session.pid, signal.SIGKILL)


def secret_service_is_up(bus):
    # Asking the service itself too early would have the bus start a second, locked one.
    from jeepney.bus_messages import message_bus

    return bus.send_and_get_reply(message_bus.NameHasOwner("org.freedesktop.secrets")).body[0]


def held_by(keychain):
    return [item.get_secret().decode() for item in keychain.get_all_items()]


def test_with_no_key_there_is_nothing_to_read():
    keys.forget("jules")

    assert keys.read("jules") == ""
    assert keys.location("jules") is None


def test_without_a_keychain_the_key_is_encrypted_in_the_database():
    assert keys.store_for_new_keys() == KeyStore.DATABASE
    keys.save("jules", KEY)

    assert keys.read("jules") == KEY
    assert keys.location("jules") == KeyStore.DATABASE
    assert KEY not in str(Secret.objects.values().get())


def test_a_key_can_be_replaced_and_forgotten_without_touching_others():
    keys.save("github", "token")
    keys.save("jules", "old")
    keys.save("jules", KEY)
    assert keys.read("jules") == KEY

    keys.forget("jules")
    assert (keys.read("jules"), keys.read("github")) == ("", "token")


def test_the_environment_wins_over_a_saved_key(settings):
    keys.save("jules", KEY)
    settings.API_KEYS = {"jules": "from-the-environment"}

    assert keys.read("jules") == "from-the-environment"
    assert keys.location("jules") == KeyStore.ENVIRONMENT


def test_a_changed_encryption_key_says_how_to_recover(settings):
    settings.ENCRYPTION_KEY = "any phrase will do, même ça"
    keys.save("jules", KEY)

    settings.ENCRYPTION_KEY = "another"
    with pytest.raises(keys.KeyUnreadable, match="save the key again"):
        keys.read("jules")

    settings.ENCRYPTION_KEY = "any phrase will do, même ça"
    assert keys.read("jules") == KEY


@pytest.mark.parametrize("priority", [-1, 5])
def test_a_keychain_that_drops_writes_is_passed_over(use_backend, monkeypatch, priority):
    monkeypatch.setattr(null.Keyring, "priority", priority)
    use_backend(null.Keyring())
    keys.save("jules", KEY)

    assert keys.location("jules") == KeyStore.DATABASE
    assert keys.read("jules") == KEY


def test_with_a_keychain_the_database_holds_no_form_of_the_key(keychain):
    assert keys.store_for_new_keys() == KeyStore.KEYCHAIN
    keys.save("jules", "old")
    assert keys.read("jules") == "old"
    keys.save("jules", KEY)

    assert keys.read("jules") == KEY
    assert keys.location("jules") == KeyStore.KEYCHAIN
    assert held_by(keychain) == [KEY]
    assert not Secret.objects.get().ciphertext

    keys.forget("jules")
    assert held_by(keychain) == []


def test_an_encryption_key_moves_the_next_save_out_of_the_keychain(keychain, settings):
    keys.save("jules", "old")
    settings.ENCRYPTION_KEY_GIVEN = True
    keys.save("jules", KEY)

    assert keys.location("jules") == KeyStore.DATABASE
    assert keys.read("jules") == KEY
    assert held_by(keychain) == []


def test_another_installation_cannot_see_the_key(keychain):
    keys.save("jules", KEY)
    Installation.objects.update(uid=uuid.uuid4())

    with pytest.raises(keys.KeyUnreadable, match="no longer in the keychain"):
        keys.read("jules")


def test_the_keychain_is_asked_once_for_each_save(keychain):
    keys.save("jules", KEY)
    keys.read("jules")
    keychain.lock()
    assert keys.read("jules") == KEY

    Secret.objects.update(saved_at=timezone.now())  # As a save by another process does.
    with pytest.raises(keys.KeyUnreadable, match="Unlock it"):
        keys.read("jules")


def test_saving_again_gets_past_a_locked_keychain(keychain, caplog):
    keys.save("jules", "old")
    keychain.lock()
    keys.save("jules", KEY)

    assert keys.location("jules") == KeyStore.DATABASE
    assert keys.read("jules") == KEY
    assert "still in the keychain" in caplog.text
    assert KEY not in caplog.text
