import os
import random
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress
from dataclasses import dataclass

import psutil
import pytest

from experiments.kill_points import Bench, alive, stores
from workbench import KSFocusedLoss, WorkbenchError, run

from .support import QUICK, WORKBENCH, cli, wait_for


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("bench"))


def finished_jobs(out):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{out}/loans/results.db?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT key, body FROM records").fetchall()
    return []


def test_a_study_survives_kill_9(bench, tmp_path):
    rng = random.Random(1)
    for stage in ("creating MLflow's store", "training", "writing the report"):
        assert bench.kill(tmp_path, stage, rng.uniform(0, 0.5))
    kept = finished_jobs(tmp_path)
    bench.check(tmp_path)
    assert finished_jobs(tmp_path)[: len(kept)] == kept


def test_ctrl_c_a_second_process_sigterm_and_dead_workers_in_turn(bench, tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Under `&`, children would inherit "ignore".
    for interruption in (signal.SIGINT, signal.SIGTERM):
        before, process = len(finished_jobs(tmp_path)), bench.start(tmp_path)
        wait_for(lambda: len(finished_jobs(tmp_path)) > before)  # noqa: B023
        process.suspend()
        if interruption == signal.SIGINT:
            second = cli("run", bench.folder / "loans.csv", "--target", "bad", "--out", tmp_path)
            assert second.returncode == 1 and f"held by process {process.pid}" in second.stderr
        children = process.children()
        process.send_signal(interruption)
        process.resume()
        errors = process.communicate(timeout=30)[1]
        assert process.returncode == 130 and "same command again" in errors and "Traceback" not in errors
        assert children and not alive(children)

    before, process = len(finished_jobs(tmp_path)), bench.start(tmp_path)
    wait_for(lambda: len(finished_jobs(tmp_path)) > before)
    for child in process.children():  # Both workers, and the MLflow sender too.
        child.kill()
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    bench.compare(tmp_path)


@dataclass(frozen=True)
class Deadly(KSFocusedLoss):
    def boosting_terms(self, y, margin, w):
        os._exit(1)


def test_retries_are_bounded(table, tmp_path):
    with pytest.raises(WorkbenchError, match="Workers died again and again"):
        run(table, loss=Deadly(), **QUICK | {"jobs": 2}, out=tmp_path)
    assert not [
        child for child in alive(psutil.Process().children()) if "helper.serve" in child.cmdline()[-1]
    ]


def test_a_disk_that_takes_no_more_leaves_a_resumable_study(bench, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    command = [
        "run",
        bench.folder / "loans.csv",
        "--target",
        "bad",
        "--trials",
        4,
        "--jobs",
        1,
        "--out",
        tmp_path,
    ]
    stopped = cli(*command, preexec_fn=limit)
    assert stopped.returncode == 1 and "space" in stopped.stderr and "same command again" in stopped.stderr
    assert finished_jobs(tmp_path)
    bench.check(tmp_path)


def test_two_experiments_create_one_output_folder_at_once(bench, tmp_path):
    command = [
        *WORKBENCH,
        "run",
        bench.folder / "loans.csv",
        "--target=bad",
        "--trials=2",
        "--jobs=1",
        "--out",
        tmp_path / "new",
    ]
    processes = [
        subprocess.Popen([*command, "--name", name, "--booster", name]) for name in ("lightgbm", "xgboost")
    ]
    assert [process.wait() for process in processes] == [0, 0]
    held = stores(tmp_path / "new")
    assert held["trials"].total() == 8 and held["runs"].total() == 18
    assert {status for _, status in held["runs"]} == {"FINISHED"}
