"""The folder that Jules exports. Its layout is undocumented, so nearly every part is optional.

`env-variables.json` holds secrets in clear text. Only files known by name are ever opened, and no
symbolic link is followed, so that none can lead to it or out of the folder.
"""

import re
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from backlog import limits
from backlog.formats.checklist import criteria_in
from backlog.formats.loose import LooseModel, Moment, explain
from backlog.formats.records import (
    Backlog,
    BadRow,
    ItemRecord,
    SessionRecord,
    StatusName,
    Unreadable,
)
from backlog.formats.sizes import check_rows, check_size

SECRETS = "env-variables.json"

_TASK = "session.json"
_SUMMARY = "summary.md"
_PATCH = re.compile(r"patch-(\d+)\.diff")
_SOURCE = re.compile(r"(?:sources/)?github/([^/]+/[^/]+)")
_ENDINGS: dict[str, Literal["done", "failed", "stopped"]] = {
    "FAILED": "failed",
    "CANCEL": "stopped",
    "COMPLETED": "done",
}


class _Commit(LooseModel):
    git_branch_name: str = ""


class _Output(LooseModel):
    git_commit: _Commit = _Commit()


class _Task(LooseModel):
    source_id: str = ""
    task_status: str = ""
    title: str = ""
    description: str = ""
    created_at: Moment = None
    outputs: tuple[_Output, ...] = ()


def read_jules_folder(path: Path) -> Backlog:
    folders = _task_folders(path)
    check_rows(len(folders))
    files = {folder: _known_files(folder) for folder in folders}
    if not any(_TASK in known for known in files.values()):
        raise Unreadable(f"This folder is not a Jules export: it has no sessions/ID/{_TASK}.")
    check_size(sum(file.stat().st_size for known in files.values() for file in known.values()))
    backlog = Backlog(source="Jules export")
    for folder, known in files.items():
        try:
            backlog.items.append(_item(folder.name, known))
        except Unreadable as error:
            backlog.bad_rows.append(BadRow(0, f"sessions/{folder.name}: {error}"))
    return backlog


def _task_folders(path: Path) -> list[Path]:
    """People point at the export, or at the `sessions` folder inside it."""
    sessions = path / "sessions"
    root = sessions if sessions.is_dir() and not sessions.is_symlink() else path
    return sorted(entry for entry in root.iterdir() if entry.is_dir() and entry.name[0] != ".")


def _known_files(folder: Path) -> dict[str, Path]:
    if folder.is_symlink():
        return {}
    return {
        file.name: file
        for file in folder.iterdir()
        if (file.name in (_TASK, _SUMMARY) or _PATCH.fullmatch(file.name))
        and file.is_file()
        and not file.is_symlink()
    }


def _item(task_id: str, files: dict[str, Path]) -> ItemRecord:
    if _TASK not in files:
        raise Unreadable(f"{_TASK} is missing, or is behind a symbolic link.")
    try:
        task = _Task.model_validate_json(_text(files[_TASK]))
    except ValidationError as error:
        raise Unreadable(f"{_TASK} cannot be read: {explain(error)}") from None
    description = task.description.strip() or task.title.strip()
    title = " ".join((task.title.strip() or description.partition("\n")[0]).split())
    if not title:
        raise Unreadable("The task has neither a title nor a description.")
    fits = len(title) <= limits.TITLE
    source = _SOURCE.fullmatch(task.source_id)
    session = _session(task_id, task, files)
    unfinished: StatusName = "ready" if task.task_status else "idea"
    return ItemRecord(
        key=task_id,
        title=title if fits else f"{title[: limits.TITLE - 1]}…",
        description=task.description.strip() if fits else description,
        acceptance_criteria=criteria_in(task.description),
        repo=source[1] if source else "",
        status=unfinished if not session else "done" if session.phase == "done" else "archived",
        notes=(f"Source: {task.source_id}",) if task.source_id and not source else (),
        created_at=task.created_at,
        session=session,
    )


def _session(task_id: str, task: _Task, files: dict[str, Path]) -> SessionRecord | None:
    ending = next((word for word in _ENDINGS if word in task.task_status.upper()), None)
    if ending is None:
        return None
    branches = [output.git_commit.git_branch_name for output in task.outputs]
    patches = sorted((int(found[1]), name) for name in files if (found := _PATCH.fullmatch(name)))
    return SessionRecord(
        agent="jules",
        remote_id=task_id,
        phase=_ENDINGS[ending],
        remote_state=task.task_status,
        head_branch=next(filter(None, reversed(branches)), ""),
        summary=_text(files[_SUMMARY]).strip() if _SUMMARY in files else "",
        patches=tuple(_text(files[name]) for _, name in patches),
    )


def _text(file: Path) -> str:
    return file.read_bytes().decode("utf-8-sig", errors="replace")
