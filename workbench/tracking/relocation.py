"""MLflow stores artifact paths in full, so they need mending after the output folder moves."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ..errors import WorkbenchError
from ..store.files import store_lock
from . import ARTIFACTS, FILE_NAME

ROOT_TAG = "workbench.artifact_root"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("experiment_tags", "value"),
)


def artifact_root(out: Path) -> str:
    """The address of the output folder's artifacts."""
    return (out.resolve() / ARTIFACTS).as_uri() + "/"


def relocate(out: Path) -> None:
    """Point the local store at the artifacts beside it. It raises `WorkbenchError` if the store is damaged."""
    database, here = out / FILE_NAME, artifact_root(out)
    if not database.exists():
        return
    try:
        with closing(sqlite3.connect(database, timeout=60)) as db:
            query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
            for (before,) in db.execute(query, (ROOT_TAG, here)).fetchall():
                with store_lock(database), db:
                    for table, column in _PATH_COLUMNS:
                        db.execute(
                            f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1) "
                            f"WHERE substr({column}, 1, length(:before)) = :before",
                            {"here": here, "before": before},
                        )
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
            raise
        raise damaged(database, str(error)) from None


def damaged(database: Path, reason: str) -> WorkbenchError:
    """The error for a local store that cannot be read."""
    return WorkbenchError(
        f"{database} is damaged ({reason}). Move it away and run each experiment's command again: that fills a new "
        "one from the stored results, with no training."
    )
