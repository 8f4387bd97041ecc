"""Real engines that score a DataFrame with an export."""

import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import sqlalchemy
from jpmml_evaluator import make_evaluator

TABLE = 'new "loans"'


def in_sqlite(path, rows):
    with closing(sqlite3.connect(":memory:")) as db:
        rows.to_sql(TABLE, db, index=False)
        return pd.read_sql(path.read_text("utf-8"), db)


def in_duckdb(path, rows):
    with duckdb.connect() as db:
        return db.register(TABLE, rows).execute(path.read_text("utf-8")).df()


def in_postgres(url, path, rows):
    engine = sqlalchemy.create_engine(url.replace("postgresql", "postgresql+psycopg"))
    with engine.connect() as db:
        rows.to_sql(TABLE, db, index_label="place")
        cursor = db.connection.cursor()
        cursor.execute("SET jit = off")
        cursor.execute(path.read_text("utf-8"))
        scored = pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])
        cursor.execute('DROP TABLE "new ""loans"""')
        db.connection.commit()
    engine.dispose()
    return scored.sort_values("place", ignore_index=True).drop(columns="place")


def in_jpmml(path, rows):
    evaluator = make_evaluator(str(path), backend="py4j").verify()
    records = rows.astype(object).where(rows.notna(), None)
    scored = evaluator.evaluateAll(records, error_col="errors")
    assert "errors" not in scored, scored.errors.dropna().iloc[0]
    return scored
