"""A lock on a name in an Optuna storage, against every process on any machine."""

import zlib
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy
from filelock import FileLock, Timeout
from sqlalchemy.exc import DBAPIError

from ..errors import WorkbenchError

# A server frees these locks when their connection ends, however it ends.
_TRY_LOCK = {"postgresql": "SELECT pg_try_advisory_lock(:key)", "mysql": "SELECT GET_LOCK(:key, 0)"}
_WAIT_FOR_LOCK = {
    "postgresql": "SELECT pg_advisory_lock(:key) IS NOT NULL",
    "mysql": "SELECT GET_LOCK(:key, 60)",
}


def timeouts(url: str) -> dict[str, int]:
    """The arguments for a connection."""
    return {"timeout": 60} if url.startswith("sqlite") else {"connect_timeout": 40}


class NameLock:
    """Held until it is closed. It raises `WorkbenchError` if another holds it, unless it may `wait`."""

    def __init__(self, url: str, name: str, wait: bool = False) -> None:
        self._url, self._name, self._wait = url, name, wait
        self._stack = ExitStack()
        self._connection: sqlalchemy.Connection | None = None
        self._acquire()

    def renew(self) -> bool:
        """Take it again if the server has restarted, which frees it in silence. Returns whether it had been lost."""
        try:
            if self._connection is not None:
                self._connection.scalar(sqlalchemy.text("SELECT 1"))
        except DBAPIError:
            self.close()
            self._acquire()
            return True
        return False

    def close(self) -> None:
        """Let go."""
        self._stack.close()

    def _acquire(self) -> None:
        with ExitStack() as stack:
            if not self._taken(stack):
                raise WorkbenchError(
                    f"Another run is writing the study {self._name!r} to this Optuna storage. Wait for it, or use "
                    "another --name."
                )
            self._stack = stack.pop_all()

    def _taken(self, stack: ExitStack) -> bool:
        address, key = sqlalchemy.make_url(self._url), zlib.crc32(f"ks-workbench/{self._name}".encode())
        backend = address.get_backend_name().replace("mariadb", "mysql")
        if backend == "sqlite" and address.database:
            file = Path(address.database).with_name(f".{Path(address.database).name}.{key:x}.lock")
            try:
                stack.enter_context(FileLock(file, 60 if self._wait else 1, thread_local=False))
            except Timeout:
                return False
        elif query := (_WAIT_FOR_LOCK if self._wait else _TRY_LOCK).get(backend):
            engine = sqlalchemy.create_engine(
                self._url, connect_args=timeouts(self._url), isolation_level="AUTOCOMMIT"
            )
            stack.callback(engine.dispose)
            self._connection = stack.enter_context(engine.connect())
            return bool(self._connection.scalar(sqlalchemy.text(query), {"key": key}))
        return True
