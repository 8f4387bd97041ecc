"""Real engines that score a table with an export."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy

TABLE = 'new "loans"'
QUOTED = '"new ""loans"""'
ENGINES = ["sqlite", "duckdb", "postgres", "pmml"]


def in_sqlite(path, rows):
    with closing(sqlite3.connect(":memory:")) as db:
        rows.to_sql(TABLE, db, index=False)
        return pd.read_sql(path.read_text("utf-8"), db)


def in_duckdb(path, rows):
    """`rows` may also be a file, which DuckDB then reads by itself."""
    with pytest.importorskip("duckdb").connect() as db:
        if isinstance(rows, Path):
            db.execute(f"CREATE TABLE {QUOTED} AS FROM '{rows}'")
        else:
            db.register(TABLE, rows)
        return db.execute(path.read_text("utf-8")).df()


def in_postgres(url, path, rows):
    engine = sqlalchemy.create_engine(
        url.replace("postgresql", "postgresql+psycopg"), poolclass=sqlalchemy.NullPool
    )
    with engine.connect() as db:
        rows.to_sql(TABLE, db, index_label="place", if_exists="replace")
        cursor = db.connection.cursor()
        cursor.execute("SET jit = off")
        cursor.execute(path.read_text("utf-8"))
        scored = pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])
    return scored.sort_values("place", ignore_index=True).drop(columns="place")


def in_jpmml(path, rows):
    """A row that JPMML refuses has its message in the column `errors`."""
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    evaluator = pytest.importorskip("jpmml_evaluator").make_evaluator(str(path), backend="py4j").verify()
    return evaluator.evaluateAll(rows.astype(object).where(rows.notna(), None), error_col="errors")


def exported(model, folder, engine, **options):
    if engine == "pmml":
        return model.export(folder / "m.pmml")
    return model.export(folder / "m.sql", engine, TABLE, **options)
