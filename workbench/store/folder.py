"""Locking an experiment's folder, and what can go wrong with it."""

import errno
import json
import os
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from ..errors import WorkbenchError
from . import LEDGER_FILE_NAME as FILE_NAME
from .files import remove_drafts

if TYPE_CHECKING:
    from .manifest import Manifest


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One process at a time. The operating system frees the lock when its holder dies."""
    from ..scoring.stored import require_outside_models  # A run's helpers start before pandas is imported.

    require_outside_models(folder)
    with disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock, holder = FileLock(folder / ".lock", thread_local=False), folder / ".holder"
        try:
            lock.acquire(timeout=1)
        except Timeout:
            who = "another process"
            with suppress(OSError):
                who = holder.read_text("utf-8") or who
            raise WorkbenchError(
                f"The experiment {folder.name!r} is held by {who}. Wait for it, stop it, or use another --name."
            ) from None
        try:
            holder.write_text(
                f"process {os.getpid()} on {socket.gethostname()} since {datetime.now():%F %T}", "utf-8"
            )
            remove_drafts(folder)
            yield
        finally:
            holder.unlink(missing_ok=True)
            lock.release()


def unfinished_mark(folder: Path) -> Path:
    """A file that is there while an experiment's outputs may disagree with its ledger, or with each other."""
    return folder / ".unfinished"


def is_locked(folder: Path) -> bool:
    """Whether a live process holds the folder."""
    try:
        with FileLock(folder / ".lock", timeout=0):
            return False
    except Timeout:
        return True


def require_experiment_or_empty(folder: Path) -> None:
    """Refuse to write into a folder that holds somebody's other files."""
    visible = folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir())
    if visible and not (folder / FILE_NAME).exists():
        raise WorkbenchError(
            f"{folder} holds files that are not an experiment's. Use another --name or --out."
        )


@contextmanager
def disk_errors(place: Path) -> Iterator[None]:
    """Turn a failure to write into a message."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "full" in reason
        cure = "The disk is full. Free some space" if full else "Check its path, permissions and free space"
        raise WorkbenchError(
            f"Cannot write to {place}: {reason}. {cure}, then run the same command again. Finished work is kept."
        ) from None


def evaluations_elsewhere(folder: Path, manifest: "Manifest") -> dict[str, int]:
    """How often other experiments and sweeps in the same output folder have looked at the same loans."""
    held_out = {split.digest for split in manifest.tested}
    marks, looks = held_out | {split.outcomes for split in manifest.tested if split.outcomes}, {}
    for file in sorted(folder.parent.glob("*/summary.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):  # Not every neighbour is an experiment.
            summary = json.loads(file.read_bytes())
            if file.parent == folder or held_out <= set(
                summary.get("unseen", ())
            ):  # A sweep did not look at them.
                continue
            theirs = {split.get(key) for split in summary["splits"] for key in ("digest", "outcomes")}
            if marks & theirs or (manifest.outcomes and summary.get("outcomes") == manifest.outcomes):
                looks[file.parent.name] = summary["evaluations"]
    return looks
