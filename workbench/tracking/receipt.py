"""A note that the local stores hold all of a finished experiment, so that running it again need not open them."""

import hashlib
from contextlib import suppress
from pathlib import Path

from ..store import LEDGER_FILE_NAME as LEDGER
from ..version import installed_version
from . import FILE_NAME as MLFLOW
from . import OPTUNA_FILE_NAME as OPTUNA

_RECEIPT = ".delivered"


def write_receipt(folder: Path) -> None:
    """Note the three stores' sizes and times."""
    with suppress(OSError):
        (folder / _RECEIPT).write_text(_state(folder), "utf-8")


def has_receipt(folder: Path) -> bool:
    """Whether the folder is where it was, and neither a store nor its library has changed since."""
    with suppress(OSError, UnicodeError):
        return (folder / _RECEIPT).read_text("utf-8") == _state(folder)
    return False


def _state(folder: Path) -> str:
    stores = [
        folder / LEDGER,
        folder.parent / MLFLOW,
        *folder.parent.glob(OPTUNA),
    ]  # Without a study there is none.
    files = [file.stat() for file in stores]
    versions = [installed_version(package) for package in ("mlflow", "optuna")]
    state = f"{folder.resolve()} {[(file.st_size, file.st_mtime_ns) for file in files]} {versions}"
    return hashlib.sha256(state.encode(errors="replace")).hexdigest()
