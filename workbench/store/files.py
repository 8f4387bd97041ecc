"""Writing files so that a reader, or a kill, meets the old version or the new one and never half of each."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft path for a file or folder, which takes the place of `path` if all goes well."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    _remove(draft)
    try:
        yield draft
        if draft.is_dir():
            _remove(path)
        draft.replace(path)
    finally:
        _remove(draft)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, all or nothing."""
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Clear what a killed writer left. The caller must hold the lock that covers `name`."""
    for draft in folder.glob(f".{name}.*.draft*"):
        _remove(draft)


def store_lock(database: Path) -> FileLock:
    """Held while a store that experiments share is created or repaired."""
    return FileLock(database.with_name(f".{database.name}.lock"))


def sqlite_url(path: Path) -> str:
    """SQLAlchemy's address for a file."""
    return "sqlite:///" + path.resolve().as_posix().replace("%", "%25").replace("?", "%3F")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
