"""Replacing a file or a folder so that a reader, or a kill, meets the old version or the new one."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_FROM_WORKING_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE.


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft path for a file or folder, which takes the place of `path` if all goes well."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    remove(draft)
    try:
        yield draft
        move(draft, path)
    finally:
        remove(draft)


@contextmanager
def writing_unnamed(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that takes the place of `path` if all goes well.

    On Linux it has no name until then, so that a kill leaves no part of it behind.
    """
    with replacing(path) as draft:
        try:
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
        except (AttributeError, OSError):  # Another system, or a network drive.
            with draft.open("wb") as file:
                yield file
            return
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            # Only with a folder's descriptor does Python follow the link that /proc has. An absolute path ignores it.
            os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)


def move(draft: Path, path: Path) -> None:
    """Put a file or folder in the place of another. What is then left at `draft` is to be removed."""
    if draft.is_dir() and path.exists():
        _swap(draft, path)
    else:
        draft.replace(path)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _swap(draft: Path, path: Path) -> None:
    """Linux swaps two folders in one step. Elsewhere `path` is absent between two renames, but never half there."""
    exchange = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if (
        exchange
        and exchange(_FROM_WORKING_FOLDER, bytes(draft), _FROM_WORKING_FOLDER, bytes(path), _EXCHANGE) == 0
    ):
        return
    old = draft.with_name(f"{draft.name}.old")
    path.rename(old)
    draft.rename(path)
    old.rename(draft)
