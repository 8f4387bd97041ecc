"""One commit for many writes to the local store. MLflow makes one for each call, and each waits for the disk."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event


class SharedConnection(sqlite3.Connection):
    """A connection on which several of MLflow's transactions can be made into one."""

    _joining = False

    @contextmanager
    def one_commit(self) -> Iterator[None]:
        """What is written inside is stored whole, or not at all."""
        self._joining = True
        try:
            yield
            super().commit()
        finally:
            self._joining = False
            super().rollback()

    def commit(self) -> None:
        if not self._joining:
            super().commit()

    def rollback(self) -> None:
        if not self._joining:  # SQLAlchemy rolls back whenever a session ends.
            super().rollback()

    def close(self) -> None:
        """Stay open for the other sessions."""


@cache
def shared_connection(database: Path) -> SharedConnection:
    """From now on, the connection that every SQLAlchemy session of this process has to that file."""
    connection = sqlite3.connect(database, timeout=60, check_same_thread=False, factory=SharedConnection)

    def connect(_dialect: Any, _record: Any, arguments: list[Any], _options: Any) -> SharedConnection | None:
        return connection if arguments[:1] == [str(database)] else None

    event.listen(Engine, "do_connect", connect)
    return connection
