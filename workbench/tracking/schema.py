"""Mending a local store after an upgrade of MLflow or Optuna has changed its schema."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ..store.files import sqlite_url, store_lock
from . import ENVIRONMENT


def upgrade_in_place(database: Path, upgrade: Callable[[Path], bool]) -> bool:
    """Migrate a copy of the store, and put it in place if `upgrade` says that it worked. Returns whether it did."""
    with store_lock(database), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, database.name)
        _copy(database, draft)
        if upgraded := upgrade(draft):
            _copy(draft, database)
    return upgraded


def mend(database: Path, upgrade: Callable[[Path], bool], write_empty: Callable[[Path], None]) -> None:
    """Upgrade the store. One that cannot be, such as a newer release's, is set aside, for the ledgers to fill anew."""
    if upgrade_in_place(database, upgrade):
        return
    with store_lock(database), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        _copy(database, database.with_name(f"{database.name}.before-{time.strftime('%Y%m%d-%H%M%S')}"))
        write_empty(empty := Path(scratch, database.name))
        _copy(empty, database)


def set_aside_in(out: Path) -> set[Path]:
    """The stores that `mend` has set aside in an output folder."""
    return set(out.glob("*.db.before-*"))


def upgrade_mlflow(database: Path) -> bool:
    """Run MLflow's own migrations. Returns whether they worked."""
    command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", sqlite_url(database)]
    return subprocess.run(command, env=os.environ | ENVIRONMENT, capture_output=True).returncode == 0


def is_about_mlflows_schema(message: str) -> bool:
    """Whether MLflow's error says that the store is another release's."""
    return "out-of-date database schema" in message or "Can't locate revision" in message


def _copy(source: Path, target: Path) -> None:
    """SQLite's own backup is one transaction, and open connections see its result."""
    with (
        closing(sqlite3.connect(source, timeout=60)) as old,
        closing(sqlite3.connect(target, timeout=60)) as new,
    ):
        old.backup(new)
