"""Sending a value to local workers, which all map one copy of its large arrays into memory."""

import mmap
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .processes import dumps

_WORTH_SHARING, _ALIGNMENT = 4_000_000, 64
_TEMPORARY = getattr(os, "O_TEMPORARY", 0)  # Windows opens a temporary file only with this flag.


class Parcel(NamedTuple):
    """A pickle, and where its large arrays lie in a file."""

    pickled: bytes
    path: str
    spans: list[tuple[int, int]]

    def open(self) -> Any:
        """The value. Its large arrays are read-only."""
        if not self.spans:
            return pickle.loads(self.pickled)
        with open(self.path, "rb", opener=lambda path, flags: os.open(path, flags | _TEMPORARY)) as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pickle.loads(self.pickled, buffers=[mapped[start:end] for start, end in self.spans])


@contextmanager
def packed(value: Any) -> Iterator[Parcel]:
    """Workers must open the parcel inside this block. Its file holds borrowers' rows, so on Linux it has no name."""
    spans: list[tuple[int, int]] = []
    unnamed = sys.platform == "linux"
    with tempfile.TemporaryFile() if unnamed else tempfile.NamedTemporaryFile(prefix="workbench-") as file:

        def stays_in_the_pickle(buffer: pickle.PickleBuffer) -> bool:
            if (content := buffer.raw()).nbytes < _WORTH_SHARING:
                return True
            file.write(bytes(-file.tell() % _ALIGNMENT))
            spans.append((file.tell(), file.tell() + content.nbytes))
            file.write(content)
            return False

        pickled = dumps(value, stays_in_the_pickle)
        file.flush()
        yield Parcel(pickled, f"/proc/{os.getpid()}/fd/{file.fileno()}" if unnamed else file.name, spans)
