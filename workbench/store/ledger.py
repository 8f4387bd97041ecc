"""An experiment's results in one SQLite file. Each write is a transaction, so a kill loses nothing finished."""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from ..arrays import Array
from ..errors import WorkbenchError, require_format, suggest
from ..metrics.curves import Curves
from ..scoring.model import Model
from . import LEDGER_FILE_NAME as FILE_NAME
from .manifest import Look, Manifest
from .migration import migrate
from .records import Record

FORMAT_VERSION = 4
EXPERIMENT = "experiment"
"""The owner of the items that concern the whole experiment."""

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE records (sequence INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL, body TEXT NOT NULL);
CREATE TABLE items (owner TEXT, name TEXT, content BLOB NOT NULL, PRIMARY KEY (owner, name));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Outcome(NamedTuple):
    """A record, and the larger items that the ledger keeps beside it: curves, margin and model."""

    record: Record
    items: dict[str, Any]


class Ledger:
    """`records` holds small JSON. `items` holds zlib-compressed JSON or .npy arrays, by owner and name."""

    def __init__(self, folder: Path | None = None) -> None:
        """Open or create the ledger. An older format is migrated in memory, and on disk only by the first write.

        Args:
            folder: the experiment's. Without one, the ledger lives in memory.
        """
        self._folder, self._is_copy = folder, False
        self._db = self._connect()
        try:
            with self._reading():
                self._open()
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        """Let go of the file."""
        self._db.close()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        """Store finished jobs, all or none."""
        with self._transaction():
            for record, items in outcomes:
                self._db.execute(
                    "INSERT INTO records (key, body) VALUES (?, ?)", (record.key, record.model_dump_json())
                )
                self._write(record.key, items)

    def put(self, owner: str, items: Mapping[str, Any]) -> None:
        """Store arrays, or values that JSON can hold, in place of any with the same names."""
        with self._transaction():
            self._write(owner, items)

    def get(self, owner: str, name: str) -> Any:
        """None if there is no such item."""
        with self._reading():
            row = self._db.execute(
                "SELECT content FROM items WHERE owner = ? AND name = ?", (owner, name)
            ).fetchone()
            if row is None:
                return None
            content = zlib.decompress(row[0])
            return np.load(io.BytesIO(content)) if content.startswith(b"\x93NUMPY") else json.loads(content)

    @property
    def manifest(self) -> Manifest | None:
        """None until the experiment has begun."""
        stored = self.get(EXPERIMENT, "manifest")
        return None if stored is None else Manifest.model_validate(stored)

    @property
    def looks(self) -> list[Look]:
        """Each evaluation of the held-out rows, in order."""
        return [Look.model_validate(look) for look in self.get(EXPERIMENT, "evaluations") or []]

    def put_manifest(self, manifest: Manifest) -> None:
        """Store the manifest, without any address or path."""
        body = manifest.model_dump(mode="json", exclude={"settings"}) | {
            "settings": manifest.settings.stored()
        }
        self.put(EXPERIMENT, {"manifest": body})

    def curves(self, record: Record) -> Curves | None:
        """A trial's or an arm's validation curves. A failed one has none."""
        stored = self.get(record.key, "curves")
        return None if stored is None else Curves(**stored)

    def model(self, record: Record) -> Model:
        """A final arm's model."""
        return Model.from_files(self.require(record.key, "model"))

    def require(self, owner: str, name: str) -> Any:
        """An item that must be there."""
        if (value := self.get(owner, name)) is None:
            raise self._damaged(f"{owner} has lost its {name}")
        return value

    def records(self, skip: int = 0) -> Iterator[Record]:
        """In the order of finishing. Reads in pages, so that no lock is held while the caller works."""
        query = "SELECT body FROM records WHERE sequence > ? ORDER BY sequence LIMIT 64"
        while True:
            with self._reading():
                page = [
                    Record.model_validate_json(body)
                    for (body,) in self._db.execute(query, (skip,)).fetchall()
                ]
            if not page:
                return
            yield from page
            skip += len(page)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._folder / FILE_NAME if self._folder else ":memory:", timeout=60)

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _open(self) -> None:
        version = self._version()
        require_format(version, FORMAT_VERSION, f"The experiment in {self._folder}")
        if not version:
            self._db.executescript(_SCHEMA)
        elif (verdict := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise self._damaged(verdict.splitlines()[-1])
        elif version < FORMAT_VERSION:
            with closing(self._db) as file:
                self._db, self._is_copy = sqlite3.connect(":memory:"), True
                file.backup(self._db)
            self._migrate()

    def _migrate(self) -> None:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            migrate(self._db, self._version())
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """For writing. The caller holds the folder's lock."""
        with self._reading():
            if self._is_copy:
                self._db.close()
                self._db, self._is_copy = self._connect(), False
                self._migrate()
            with self._db:
                yield

    def _write(self, owner: str, items: Mapping[str, Any]) -> None:
        for name, value in items.items():
            content = (
                _npy(value) if isinstance(value, np.ndarray) else json.dumps(value, default=vars).encode()
            )
            self._db.execute("REPLACE INTO items VALUES (?, ?, ?)", (owner, name, zlib.compress(content, 1)))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # A full disk or a lock is no damage.
            if not any(sign in str(error) for sign in ("no such", "decode", "unsupported")):
                raise
            raise self._damaged(str(error)[:80]) from None
        except (
            sqlite3.DatabaseError,
            zlib.error,
            json.JSONDecodeError,
            UnicodeError,
            ValidationError,
        ) as error:
            raise self._damaged(str(error).splitlines()[0][:80]) from None

    def _damaged(self, reason: str) -> WorkbenchError:
        return WorkbenchError(
            f"{self._folder}/{FILE_NAME} is damaged ({reason}). Restore it from a copy, or delete the folder "
            f"{self._folder} and run the experiment again."
        )


def require_experiment(folder: Path) -> None:
    """Refuse a folder that has no ledger, and offer the nearest that has."""
    if not (folder / FILE_NAME).is_file():
        known = [path.parent.name for path in folder.parent.glob(f"*/{FILE_NAME}")]
        hint = suggest(folder.name, known) if known else "Check the name and --out."
        raise WorkbenchError(f"There is no experiment {folder.name!r} in {folder.parent}. {hint}")


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
