"""Kill a study with SIGKILL at random moments, and check that the next run completes it unharmed."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from workbench import load_model, load_results, simulate_portfolio

from .common import NOT_FEATURES, parser, publish

TRIALS = 4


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

    thumbnails = Counter((file.parent, file.name.split("+")[0]) for file in out.glob("mlartifacts/**/*.webp"))
    return {
        "trials": rows(
            "optuna.db", "SELECT study_name, number, state FROM trials JOIN studies USING (study_id)"
        ),
        "runs": rows("mlflow.db", "SELECT name, status FROM runs"),
        "metrics": rows("mlflow.db", "SELECT name, key FROM metrics JOIN runs USING (run_uuid)"),
        "models": rows("mlflow.db", "SELECT name, status FROM logged_models"),
        "plots": Counter((key, count) for (_, key), count in thumbnails.items()),
    }


def alive(processes: list[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def stage(out: Path) -> str:
    if not (out / "loans" / "results.db").exists():
        return "1 starting"
    if not (out / "mlflow.db").exists():
        return "2 creating the stores"
    if (out / "loans" / "model").exists():
        return "5 sending the last runs"
    with closing(sqlite3.connect(out / "optuna.db")) as db:
        return (
            "3 training"
            if db.execute("SELECT count(*) FROM trials").fetchone()[0] < 2 * TRIALS
            else "4 final arms and report"
        )


class Bench:
    """A small study, run once undisturbed as the reference."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        simulate_portfolio(2000, bad_rate=0.2).drop(columns=NOT_FEATURES).to_csv(
            folder / "loans.csv", index=False
        )
        started = time.monotonic()
        self.complete(folder / "reference")
        self.seconds = time.monotonic() - started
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

    def kill(self, out: Path, share: float) -> str | None:
        """Kill the coordinator after this share of a whole run's time. Returns its stage, if it was running."""
        process = self.start(out)
        with suppress(psutil.TimeoutExpired):
            assert process.wait(share * self.seconds) == 0, process.communicate()[1]
            process.communicate()
            return None
        children = process.children(recursive=True)
        process.kill()
        process.communicate(timeout=20)
        time.sleep(0.2)
        assert not alive(children), "a worker outlived its coordinator"
        return stage(out)

    def check(self, out: Path) -> None:
        self.complete(out, jobs=1)
        self.compare(out)

    def compare(self, out: Path) -> None:
        assert (outcome(out, "loans"), stores(out)) == self.expected


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--kills", type=int, default=50)
    args = arguments.parse_args()
    rng, stages, studies = random.Random(0), [], 0
    with tempfile.TemporaryDirectory() as scratch:
        bench, out = Bench(Path(scratch)), Path(scratch, "killed")
        while len(stages) < args.kills:
            # Later kills land in runs that are recovering from the first.
            stages += filter(
                None, [bench.kill(out, rng.uniform(0.08, most)) for most in (0.9, 0.6, 0.5, 0.5, 0.5)]
            )
            bench.check(out)
            shutil.rmtree(out)
            studies += 1
            print(len(stages), "kills survived", flush=True)
    publish(
        args.reports / "kill_points.md",
        "Surviving kill -9",
        "python -m experiments.kill_points",
        f"{len(stages)} kills at random moments in {studies} studies, up to five in each. "
        "Every study then completed with "
        "the undisturbed run's trials, scores, verdict and model, and the same Optuna trials, MLflow runs, "
        "statuses, metrics, plots and logged models. No worker outlived its coordinator.",
        pd.DataFrame(
            [(name[2:], count) for name, count in sorted(Counter(stages).items())],
            columns=["Stage reached", "Kills"],
        ),
    )


if __name__ == "__main__":
    main()
