"""The files in an output folder: writing them whole, clearing drafts, and locking shared stores."""

from pathlib import Path

from filelock import FileLock

from ..scoring.files import remove, replacing


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, all or nothing."""
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Clear what a killed writer left. The caller must hold the lock that covers `name`."""
    for draft in folder.glob(f".{name}.*.draft*"):
        remove(draft)


def store_lock(database: Path) -> FileLock:
    """Held while a store that experiments share is created or repaired."""
    return FileLock(database.with_name(f".{database.name}.lock"))


def sqlite_url(path: Path) -> str:
    """SQLAlchemy's address for a file."""
    return "sqlite:///" + path.resolve().as_posix().replace("%", "%25").replace("?", "%3F")
