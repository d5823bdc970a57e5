"""Which files a confined command may see: the machine's tools, but no one's secrets."""

# Unlike pathlib, os.path answers False for a path that may not be looked at.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import pwd
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

# What programs need from beside their folder. Not `share`, `etc` or loose files, where keys live.
BESIDE = {
    "bin": ("include", "lib", "lib64", "libexec", "pyvenv.cfg"),
    "shims": ("installs", "libexec", "plugins", "pyenv.d", "version", "versions"),
}


def read_rules(
    *, hidden: Iterable[Path], readable: Iterable[Path], programs: Iterable[Path], path: str
) -> tuple[set[Path], set[Path]]:
    """What to hide, and what to show again inside that. In srt, the deeper rule wins."""
    homes = _homes()
    secrets = {secret.resolve() for secret in hidden} - homes
    denied = homes | secrets

    tools = _Tools(homes, secrets)
    for folder in path.split(os.pathsep):
        tools.add_folder(Path(folder))
    for program in programs:
        tools.add_program(program)
    allowed = {tool for tool in tools.found if tools.found.isdisjoint(tool.parents)}
    allowed |= {extra.resolve() for extra in readable}

    # A mount cannot cover what does not exist yet, and falls off a file that is replaced. So hide
    # the folder around it, and show what else is there now. /etc and its like are too busy for it.
    for secret in secrets:
        around = next((parent for parent in secret.parents if os.path.isdir(parent)), secret)
        if not (os.path.isdir(secret) or _within(around, homes | secrets) or len(around.parts) < 3):
            denied.add(around)
            with suppress(PermissionError):
                allowed |= {entry for entry in around.iterdir() if not entry.is_symlink()}
    return denied, allowed - denied


def _homes() -> set[Path]:
    homes = {Path.home()}
    with suppress(KeyError):
        homes.add(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return {home.resolve() for home in homes} - {Path("/")}


def _within(path: Path, folders: set[Path]) -> bool:
    return path in folders or not folders.isdisjoint(path.parents)


class _Tools:
    """Collects the parts of a home folder that programs are installed in."""

    def __init__(self, homes: set[Path], secrets: set[Path]) -> None:
        self.homes = homes
        self.prefixes = tuple(map(str, homes))
        self.secrets = {secret for secret in secrets if not any(_inside(secret, homes))}
        self.found: set[Path] = set()
        self.seen: set[Path] = set()

    def add_folder(self, folder: Path) -> None:
        if folder in self.seen or self._is_secret(folder) or not os.path.isdir(folder):
            return
        self.seen.add(folder)
        self._show(folder)
        for name in BESIDE.get(folder.name, ()):
            self._show(folder.parent / name)
        # Version managers link a short name to a full one. A link such as ~/.local is not that.
        if folder.name == "bin" and folder.parent.is_symlink() and folder.parent.name[0] != ".":
            self._show(folder.parent)
        with suppress(PermissionError), os.scandir(folder) as entries:
            for entry in entries:
                # Compared as text, because system folders hold hundreds of links.
                if entry.is_symlink() and os.path.realpath(entry).startswith(self.prefixes):
                    self._follow(Path(entry))

    def add_program(self, program: Path) -> None:
        if self._is_secret(program):
            return
        self._follow(program)
        with suppress(OSError), program.open("rb") as file:
            if (first := file.readline(256)).startswith(b"#!") and first[2:].split():
                self._follow(Path(os.fsdecode(first[2:].split()[0])))

    def _follow(self, program: Path) -> None:
        if not (os.path.isfile(program) and os.access(program, os.X_OK)):
            return
        for step in _links(program):
            if self._is_secret(step):
                return
            if _within(step, self.homes):
                self._show(step)
                if step.parent.name in BESIDE:
                    self.add_folder(step.parent)

    def _show(self, path: Path) -> None:
        if "node_modules" in path.parts:
            path = Path(*path.parts[: path.parts.index("node_modules") + 1])
        path = path.parent.resolve() / path.name
        if (
            os.path.exists(path)
            and _within(path, self.homes)
            and not any(_inside(path.resolve(), self.homes))
            and not _within(path.resolve(), self.secrets)
        ):
            self.found.add(path)

    def _is_secret(self, path: Path) -> bool:
        """A job's own folder is one too, so a link that an agent made is never followed."""
        return _within(path, self.secrets) or _within(path.parent.resolve(), self.secrets)


def _inside(folder: Path, paths: set[Path]) -> Iterator[Path]:
    return (path for path in paths if path.is_relative_to(folder))


def _links(path: Path) -> Iterator[Path]:
    """The path, and each that it leads to."""
    yield path
    while path.is_symlink():
        path = Path(os.path.normpath(path.parent.resolve() / path.readlink()))
        yield path
