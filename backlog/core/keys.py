"""API keys: from the environment, the OS keychain, or encrypted in the database.

Nothing here checks permission; the operations that call it do.
"""

import base64
import hashlib
import logging
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache

import keyring
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils import timezone
from keyring.errors import PasswordDeleteError

from backlog.core.refusals import Refusal
from backlog.models import Installation, KeyStore, Secret

logger = logging.getLogger(__name__)


class KeyUnreadable(Refusal):
    """A key was saved, but its store will not give it back."""


def read(name: str) -> str:
    """The key for a service, or "" when there is none."""
    if key := settings.API_KEYS.get(name):
        return key
    secret = Secret.objects.filter(name=name).first()
    return _read_saved(secret) if secret else ""


def _read_saved(secret: Secret) -> str:
    if secret.store == KeyStore.KEYCHAIN:
        return _read_keychain(_service(), secret.name, secret.saved_at)
    try:
        return _cipher().decrypt(secret.ciphertext).decode()
    except InvalidToken:
        raise KeyUnreadable(
            "The saved key was encrypted with a different encryption key. Restore the earlier "
            "DISPATCHER_ENCRYPTION_KEY or encryption.key file, give it to `dispatcher rekey`, "
            "or save the key again in Settings."
        ) from None


def save(name: str, value: str) -> None:
    if store_for_new_keys() == KeyStore.KEYCHAIN and _write_keychain(name, value):
        store, ciphertext = KeyStore.KEYCHAIN, ""
    else:
        _clear_keychain(name)
        store, ciphertext = KeyStore.DATABASE, _cipher().encrypt(value.encode()).decode()
    Secret.objects.update_or_create(
        name=name, defaults={"store": store, "ciphertext": ciphertext, "saved_at": timezone.now()}
    )


def forget(name: str) -> None:
    _clear_keychain(name)
    Secret.objects.filter(name=name).delete()


def unreadable() -> list[str]:
    """The names of the saved keys that their stores will not give back."""
    names = []
    for secret in Secret.objects.order_by("name"):
        try:
            _read_saved(secret)
        except KeyUnreadable:
            names.append(secret.name)
    return names


def reencrypt(earlier: str) -> int:
    """Put whatever an earlier encryption key opens under the present one, and count it."""
    count = 0
    for secret in Secret.objects.filter(store=KeyStore.DATABASE):
        with suppress(InvalidToken):
            ciphertext = _cipher().encrypt(_cipher(earlier).decrypt(secret.ciphertext)).decode()
            count += Secret.objects.filter(name=secret.name).update(ciphertext=ciphertext)
    return count


def location(name: str) -> KeyStore | None:
    """Where the key that `read` returns is kept."""
    if settings.API_KEYS.get(name):
        return KeyStore.ENVIRONMENT
    secret = Secret.objects.filter(name=name).first()
    return KeyStore(secret.store) if secret else None


def store_for_new_keys() -> KeyStore:
    """Where `save` tries first. A keychain that then refuses the key is passed over."""
    if settings.ENCRYPTION_KEY_GIVEN:
        return KeyStore.DATABASE
    # Keychain backends share no error type, here or below: D-Bus and OS errors come through raw.
    try:
        # Below 1 are the backends that fail, drop writes or keep plain text.
        usable = keyring.get_keyring().priority >= 1
    except Exception:
        usable = False
    return KeyStore.KEYCHAIN if usable else KeyStore.DATABASE


def _service() -> str:
    return f"backlog-dispatcher-{Installation.load().uid}"


@lru_cache(maxsize=16)
def _read_keychain(service: str, name: str, saved_at: datetime) -> str:
    """`saved_at` is part of the cache key, so a save by any process is seen at the next read."""
    try:
        key = keyring.get_password(service, name)
    except Exception:
        raise KeyUnreadable(
            "The keychain that holds the key is locked or out of reach. "
            "Unlock it, or save the key again in Settings."
        ) from None
    if not key:
        raise KeyUnreadable("The key is no longer in the keychain. Save it again in Settings.")
    return key


def _write_keychain(name: str, value: str) -> bool:
    service = _service()
    try:
        keyring.set_password(service, name, value)
        return keyring.get_password(service, name) == value
    except Exception as error:
        logger.warning("the keychain refused the %s key (%s)", name, type(error).__name__)
        return False


def _clear_keychain(name: str) -> None:
    if not Secret.objects.filter(name=name, store=KeyStore.KEYCHAIN).exists():
        return
    service = _service()
    try:
        with suppress(PasswordDeleteError):  # Already gone.
            keyring.delete_password(service, name)
    except Exception:
        logger.warning("the old %s key is still in the keychain, under %s", name, service)


def _cipher(passphrase: str = "") -> Fernet:
    return _derive_cipher(passphrase or settings.ENCRYPTION_KEY, salt=str(Installation.load().uid))


@cache
def _derive_cipher(passphrase: str, *, salt: str) -> Fernet:
    key = hashlib.scrypt(passphrase.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=32)
    return Fernet(base64.urlsafe_b64encode(key))
