"""An experiment's results in one SQLite file. Each write is a transaction, so a kill loses nothing finished."""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..compiled import Array
from ..errors import WorkbenchError, require_format
from ..scoring.model import Model
from .records import Record

FORMAT_VERSION = 1
FILE_NAME = "results.db"

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE records (sequence INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL, body TEXT NOT NULL);
CREATE TABLE items (owner TEXT, name TEXT, content BLOB NOT NULL, PRIMARY KEY (owner, name));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Ledger:
    """`records` holds small JSON. `items` holds zlib-compressed JSON or .npy arrays, by owner and name."""

    def __init__(self, folder: Path | None = None) -> None:
        """Without a folder, it lives in memory."""
        self._db = sqlite3.connect(folder / FILE_NAME if folder else ":memory:", timeout=60)
        try:
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            require_format(version, FORMAT_VERSION, f"The experiment in {folder}")
            if not version:
                self._db.executescript(_SCHEMA)
        except BaseException as error:
            self._db.close()
            if type(error) is sqlite3.DatabaseError:
                raise WorkbenchError(
                    f"{folder}/{FILE_NAME} is damaged ({error}). Restore it from a copy, or use a new --name."
                ) from None
            raise

    def close(self) -> None:
        self._db.close()

    def add(self, record: Record, items: Mapping[str, Any]) -> None:
        with self._db:
            self._db.execute(
                "INSERT INTO records (key, body) VALUES (?, ?)", (record.key, json.dumps(asdict(record)))
            )
            self._write(record.key, items)

    def put(self, owner: str, items: Mapping[str, Any]) -> None:
        with self._db:
            self._write(owner, items)

    def get(self, owner: str, name: str) -> Any:
        """None if there is no such item."""
        row = self._db.execute(
            "SELECT content FROM items WHERE owner = ? AND name = ?", (owner, name)
        ).fetchone()
        if row is None:
            return None
        content = zlib.decompress(row[0])
        return np.load(io.BytesIO(content)) if content.startswith(b"\x93NUMPY") else json.loads(content)

    def model(self, record: Record) -> Model:
        return Model.from_files(self.get(record.key, "model"))

    def records(self, skip: int = 0) -> Iterator[Record]:
        """In the order of finishing. Reads in pages, so that no lock is held while the caller works."""
        query = "SELECT body FROM records WHERE sequence > ? ORDER BY sequence LIMIT 64"
        while page := self._db.execute(query, (skip,)).fetchall():
            yield from (Record(**json.loads(body)) for (body,) in page)
            skip += len(page)

    def _write(self, owner: str, items: Mapping[str, Any]) -> None:
        for name, value in items.items():
            content = _npy(value) if isinstance(value, np.ndarray) else json.dumps(value).encode()
            self._db.execute("REPLACE INTO items VALUES (?, ?, ?)", (owner, name, zlib.compress(content, 1)))


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
