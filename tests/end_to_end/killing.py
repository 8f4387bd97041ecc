"""A small study to kill at any stage, and what must be the same once it has been completed."""

import os
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil

from workbench import load_model, load_results, simulate_portfolio

from ..support import NOT_FEATURES, wait_for

TRIALS = 3


def outcome(out: Path, name: str) -> dict[str, Any]:
    """All that must be the same however a study was run."""
    results = load_results(name, out)
    return {
        "trials": results.trials.drop(columns="fit_seconds").to_json(double_precision=15),
        "scores": results.scores.to_json(double_precision=15),
        "verdict": [results.verdict, results.recommended, results.delta_ks],
        "model": load_model(out / name / "model").to_files(),
    }


def stores(out: Path) -> dict[str, Any]:
    """What Optuna and MLflow hold, read straight from their files."""

    def rows(file: str, query: str) -> Counter[Any]:
        with closing(sqlite3.connect(out / file)) as db:
            return Counter(db.execute(query))

    return {
        "trials": rows(
            "optuna.db", "SELECT study_name, number, state FROM trials JOIN studies USING (study_id)"
        ),
        "runs": rows("mlflow.db", "SELECT name, status FROM runs"),
        "metrics": rows("mlflow.db", "SELECT name, key FROM metrics JOIN runs USING (run_uuid)"),
        "models": rows("mlflow.db", "SELECT name, status FROM logged_models"),
        "plots": Counter(file.name for file in out.glob("mlartifacts/**/*.png")),
    }


def alive(processes: list[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def count(database: Path, query: str) -> int:
    """0 while the file or the table is not there yet."""
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{database}?mode=rw", uri=True)) as db,
    ):
        return db.execute(f"SELECT count(*) FROM {query}").fetchone()[0]
    return 0


# Each stage: how to tell that it has begun, and about how many seconds it lasts. Evenly spread
# moments would nearly all fall in start-up, which every resumed run repeats.
STAGES: dict[str, tuple[Callable[[Path], Any], float]] = {
    "creating the ledger and Optuna's store": (lambda out: (out / "loans" / "results.db").exists(), 0.6),
    "creating MLflow's store": (lambda out: any(out.glob("*mlflow.db*")), 0.3),
    "training": (lambda out: count(out / "loans" / "results.db", "records") > 2, 1.0),
    "logging runs": (lambda out: count(out / "mlflow.db", "runs") > 1, 1.0),
    "writing the report": (
        lambda out: count(out / "loans" / "results.db", "items WHERE name = 'evaluations'"),
        1.0,
    ),
    "saving the model and the last runs": (lambda out: (out / "loans" / "summary.json").exists(), 0.4),
}


class Bench:
    """A small study, run once undisturbed as the reference."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        simulate_portfolio(2000, bad_rate=0.2).drop(columns=NOT_FEATURES).to_csv(
            folder / "loans.csv", index=False
        )
        self.complete(folder / "reference")
        self.expected = outcome(folder / "reference", "loans"), stores(folder / "reference")

    def start(self, out: Path, jobs: int = 2) -> psutil.Popen:
        command = [sys.executable, "-m", "workbench", "run", self.folder / "loans.csv", "--target", "bad"]
        command += ["--trials", TRIALS, "--jobs", jobs, "--out", out]
        environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        return psutil.Popen(list(map(str, command)), env=environment, **pipes)

    def complete(self, out: Path, jobs: int = 2) -> None:
        process = self.start(out, jobs)
        errors = process.communicate()[1]
        assert process.returncode == 0 and "MLflow" not in errors, errors

    def kill(self, out: Path, stage: str, share: float) -> bool:
        """Kill the coordinator this far into a stage. False if the run ended first."""
        (begun, seconds), process = STAGES[stage], self.start(out)
        while process.poll() is None and not begun(out):
            time.sleep(0.02)
        time.sleep(share * seconds)
        if process.poll() is not None:
            errors = process.communicate()[1]
            assert process.returncode == 0, errors
            return False
        children = process.children(recursive=True)
        process.kill()
        process.communicate(timeout=20)
        wait_for(lambda: not alive(children), 5)
        return True

    def check(self, out: Path) -> None:
        self.complete(out, jobs=1)
        self.compare(out)

    def compare(self, out: Path) -> None:
        assert (outcome(out, "loans"), stores(out)) == self.expected
