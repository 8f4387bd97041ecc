"""The files in an output folder: writing them whole, clearing drafts, and locking shared stores."""

import glob
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from ..errors import WorkbenchError
from ..scoring.files import remove, replacing


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, all or nothing."""
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Clear what a killed writer left. The caller must hold the lock that covers `name`."""
    for draft in folder.glob(f".{name}.*.draft*"):
        remove(draft)


def remove_abandoned_drafts(path: Path) -> bool:
    """Clear the drafts of one output that dead processes left. Returns whether there were any."""
    owners = {
        draft: draft.suffixes[-2][1:] for draft in path.parent.glob(f".{glob.escape(path.name)}.*.draft")
    }
    abandoned = [
        draft for draft, owner in owners.items() if owner.isdecimal() and not psutil.pid_exists(int(owner))
    ]
    for draft in abandoned:
        remove(draft)
    return bool(abandoned)


def require_apart(output: Path, data: Any) -> None:
    """Refuse an output that is the input, or that would become a part of a folder that is."""
    if isinstance(data, str | Path) and (source := Path(data).expanduser()).exists():
        same = output.exists() and output.samefile(source)
        if same or output.resolve().is_relative_to(source.resolve()):
            raise WorkbenchError(
                f"-o: {output} is the input, or a part of it. Give the output a name of its own."
            )


def store_lock(database: Path) -> FileLock:
    """Held while a store that experiments share is created or repaired."""
    return FileLock(database.with_name(f".{database.name}.lock"))


def sqlite_url(path: Path) -> str:
    """SQLAlchemy's address for a file."""
    return "sqlite:///" + path.resolve().as_posix().replace("%", "%25").replace("?", "%3F")
