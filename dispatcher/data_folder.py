"""The folder that holds the SQLite file and generated secrets, for its owner's eyes only."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from dispatcher.environment import BadConfiguration, Environment, base_url

ADDRESS_FILE = "address"
DEFAULT_ADDRESS = "http://127.0.0.1:8000"


def board_address(env: Environment) -> str:
    """DISPATCHER_URL, or else the address that was last served. Asking creates nothing."""
    file = env.dispatcher_data_dir.expanduser() / ADDRESS_FILE
    with suppress(OSError):
        return base_url(env.dispatcher_url) or file.read_text() or DEFAULT_ADDRESS
    return DEFAULT_ADDRESS


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        with self._writing():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def private_file(self, name: str) -> Path:
        file = self.path / name
        with self._writing():
            if not file.exists():
                file.touch(mode=0o600)
        return file

    def secret(self, name: str) -> str:
        """Generated once. Processes that start together all get the same one."""
        with self._writing(), FileLock(self.path / "secrets.lock", mode=0o600):
            file = self.private_file(name)
            if not file.read_text().strip():
                file.write_text(secrets.token_urlsafe(48))
            return file.read_text().strip()

    def remember_address(self, url: str) -> None:
        self.private_file(ADDRESS_FILE).write_text(url)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BadConfiguration(
                f"Cannot use {self.path} as the data folder: {error.strerror}. "
                "Set DISPATCHER_DATA_DIR to a folder that you can write to."
            ) from None
