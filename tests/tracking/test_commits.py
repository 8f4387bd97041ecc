import sqlite3
from contextlib import closing

import pytest
from mlflow.entities import Metric, Param

from workbench.tracking.connection import Connection


@pytest.fixture
def store(tmp_path):
    (out := tmp_path / "50% of runs").mkdir()
    return Connection(out, None, "loans", "folder"), out / "mlflow.db"


def log_a_run(connection):
    run_id = connection.client.create_run(connection.experiment).info.run_id
    connection.client.log_batch(run_id, [Metric("ks", 0.4, 0, 0)], [Param("weight", "1")])
    connection.client.set_terminated(run_id)


def seen_by_others(database):
    with closing(sqlite3.connect(database)) as db:
        return [db.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in ("runs", "metrics", "params")]


def test_a_run_arrives_in_one_commit(store):
    connection, database = store
    with connection.one_commit():
        log_a_run(connection)
        assert seen_by_others(database) == [0, 0, 0]
    assert seen_by_others(database) == [1, 1, 1]


def test_a_failure_leaves_no_half_run_and_later_calls_commit_by_themselves(store):
    connection, database = store
    with pytest.raises(OSError, match="full"), connection.one_commit():
        log_a_run(connection)
        raise OSError("The disk is full")
    log_a_run(connection)
    assert seen_by_others(database) == [1, 1, 1]


def test_repeating_a_write_after_a_kill_keeps_the_others_in_its_commit(store):
    connection, database = store
    begun, metrics = (
        connection.client.create_run(connection.experiment).info.run_id,
        [Metric("ks", 0.4, 0, 0)],
    )
    connection.client.log_batch(begun, metrics)
    with connection.one_commit():
        log_a_run(connection)
        connection.client.log_batch(begun, [*metrics, Metric("auc", 0.7, 0, 0)])
    assert seen_by_others(database) == [2, 3, 1]
    assert connection.client.get_run(begun).data.metrics == {"ks": 0.4, "auc": 0.7}
