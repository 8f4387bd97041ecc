"""MLflow stores artifact paths in full, so they need mending after the output folder moves."""

import sqlite3
from contextlib import closing
from pathlib import Path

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
    return (out.resolve() / ARTIFACTS).as_uri() + "/"


def relocate(out: Path) -> None:
    database, here = out / FILE_NAME, artifact_root(out)
    if not database.exists():
        return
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
