import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress
from dataclasses import dataclass

import optuna
import psutil
import pytest

from workbench import KSFocusedLoss, WorkbenchError, run
from workbench.store.files import sqlite_url

from ..support import FINISHED, HOLDOUT, QUICK, WORKBENCH, cli, cli_process, wait_for
from .killing import STAGES, Bench, alive, stores


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("bench"))


def workers_of(process):
    """The children of its fork server."""
    return alive([worker for server in alive(process.children()) for worker in server.children()])


def finished_jobs(out):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{out}/loans/results.db?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT key, body FROM records").fetchall()
    return []


def test_a_study_survives_kill_9(bench, tmp_path):
    rng = random.Random(1)
    for stage in list(STAGES)[:-1]:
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
        children = process.children(recursive=True)
        process.send_signal(interruption)
        process.resume()
        errors = process.communicate(timeout=30)[1]
        assert process.returncode == 130 and "same command again" in errors and "Traceback" not in errors
        assert children and wait_for(lambda: not alive(children), 5)  # noqa: B023

    before, process = len(finished_jobs(tmp_path)), bench.start(tmp_path)
    wait_for(lambda: len(finished_jobs(tmp_path)) > before)
    for child in workers_of(process):  # The MLflow sender too.
        child.kill()
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    bench.compare(tmp_path)


@dataclass(frozen=True)
class Deadly(KSFocusedLoss):
    coordinator: int = os.getpid()

    def boosting_terms(self, y, margin, w):
        if os.getpid() != self.coordinator:  # That calls it too, to tell an edit.
            os._exit(1)
        return super().boosting_terms(y, margin, w)


def test_retries_are_bounded(table, tmp_path):
    before = set(workers_of(psutil.Process()))
    with pytest.raises(WorkbenchError, match="Workers died again and again"):
        run(table, loss=Deadly(coordinator=os.getpid()), **QUICK | {"jobs": 2}, out=tmp_path)
    assert wait_for(lambda: set(workers_of(psutil.Process())) <= before, 5)


def test_a_disk_that_takes_no_more_leaves_a_resumable_study(bench, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    command = [
        "run",
        bench.folder / "loans.csv",
        "--target",
        "bad",
        "--trials",
        3,
        "--jobs",
        1,
        "--out",
        tmp_path,
    ]
    stopped = cli_process(*command, preexec_fn=limit)
    assert stopped.returncode == 1 and "space" in stopped.stderr and "same command again" in stopped.stderr
    assert finished_jobs(tmp_path)
    bench.check(tmp_path)


def test_two_experiments_create_one_output_folder_at_once(bench, tmp_path):
    command = [
        *WORKBENCH,
        "run",
        bench.folder / "loans.csv",
        "--target=bad",
        "--trials=1",
        "--jobs=1",
        "--out",
        tmp_path / "new",
    ]
    processes = [
        subprocess.Popen([*command, "--name", name, "--booster", name]) for name in ("lightgbm", "xgboost")
    ]
    assert [process.wait() for process in processes] == [0, 0]
    held = stores(tmp_path / "new")
    assert held["trials"].total() == 20 and held["runs"].total() == 32
    assert {status for _, status in held["runs"]} == {"FINISHED"}


def test_two_folders_never_write_one_study_at_once(table, tmp_path):
    storage, refusals = sqlite_url(tmp_path / "team.db"), []

    def intrude(progress):
        if progress.done == 0:  # The first has made its studies, and written no trial yet.
            with pytest.raises(WorkbenchError, match="Another run is writing") as refusal:
                run(table, **HOLDOUT, seed=1, storage=storage, out=tmp_path / "second")
            refusals.append(refusal)

    first = run(table, **HOLDOUT, storage=storage, out=tmp_path / "first", on_progress=intrude)
    stored = optuna.load_study(study_name="study", storage=storage)
    assert refusals and [trial.value for trial in stored.trials] == [
        trial.value for trial in first.study.trials
    ]


@pytest.mark.parametrize("file", ["mlflow.db", "optuna.db", "loans/results.db"])
def test_a_damaged_store_gets_a_cure_that_works(table, finished, copy, file):
    content, messages = (copy / file).read_bytes(), []
    (copy / file).write_bytes(content[: len(content) // 3])
    try:
        run(table, **FINISHED, out=copy, on_notice=messages.append)
    except WorkbenchError as error:
        messages.append(str(error))
    assert "is damaged" in messages[-1]
    shutil.rmtree(copy / "loans") if "delete the folder" in messages[-1] else (copy / file).unlink()
    assert run(table, **FINISHED, out=copy).delta_ks == finished.delta_ks
    assert stores(copy)["runs"] == stores(finished.folder.parent)["runs"]
