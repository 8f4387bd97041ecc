"""How time and memory grow with rows and with trials."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.csv

from workbench import simulate_portfolio
from workbench.execution.executors import LocalWorkers
from workbench.experiment.coordinator import Coordinator
from workbench.experiment.description import describe
from workbench.experiment.prepare import prepare
from workbench.experiment.resuming import begin
from workbench.store.ledger import Ledger
from workbench.tracking.optuna_store import StudyMirror
from workbench.tracking.outbox import Outbox

from ..common import NOT_FEATURES, cut_down
from .timing import duration, row

LONG_STUDY, NEIGHBOURS = 1000, 20
# The same rounds at both sizes: with early stopping, more rows would also earn more trees.
SETTINGS = 'target = "bad"\ntrials = 2\njobs = 1\nholdout = 0.25\n[boosting]\nmax_rounds = 30\npatience = 0\n'


def command(*arguments: Any) -> tuple[float, float, float]:
    """Its start time, its duration, and the peak memory in GB of all its processes together."""
    started, peak = time.time(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, "-m", "workbench", *map(str, arguments)], **quiet)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children())))
        time.sleep(0.05)
    assert process.returncode == 0
    return started, time.time() - started, peak / 1e9


def by_rows(folder: Path) -> Iterator[dict[str, str]]:
    runs = {}
    for rows in (5000, 100_000, 1_000_000):
        loans = simulate_portfolio(rows, numeric=45, categorical=5).drop(columns=NOT_FEATURES)
        pyarrow.csv.write_csv(pa.Table.from_pandas(loans), folder / f"{rows}.csv")
        (folder / f"{rows}.toml").write_text(f'data = "{rows}.csv"\n{SETTINGS}')
        runs[rows] = command(
            "run",
            folder / f"{rows}.toml",
            "--out",
            folder / f"out-{rows}",
            *(["--jobs", 2] if rows == 5000 else []),
        )
    (_, small, _), (_, large, peak) = runs[100_000], runs[1_000_000]
    detail = f"{duration(large)} against {duration(small)}; CSV, 50 features, 2 trials, 30 rounds"
    yield row("A whole run on 1,000,000 rows: time relative to 100,000", large / small, "≤ 12", detail)
    yield row("Its peak memory, with one worker", peak, "≤ 3", "all processes together", " GB")
    yield row(
        "Its report",
        command("report", folder / "out-1000000" / "1000000")[1],
        "≤ 30",
        "workbench report",
        " s",
    )
    with closing(Ledger(folder / "out-5000" / "5000")) as ledger:
        first = min(record.started for record in ledger.records() if record.kind == "trial")
    yield row(
        "A small run's first trial starts after",
        first - runs[5000][0],
        "≤ 10",
        "5,000 rows, two workers",
        " s",
    )


def by_trials(folder: Path) -> Iterator[dict[str, str]]:
    """A long study of tiny trials in a worker, so that this process does only the coordinator's work."""
    loans = simulate_portfolio(400, bad_rate=0.3).drop(columns=NOT_FEATURES)
    tiny = {
        "holdout": 0.25,
        "inner_folds": 2,
        "boosting": {"max_rounds": 3},
        "trials": LONG_STUDY + NEIGHBOURS,
    }
    workspace = cut_down(prepare(loans, target="bad", name="study", **tiny), ["ks_tuned"])
    me = psutil.Process()
    (folder / "study").mkdir()
    ledger, marks = Ledger(folder / "study", writing=True), []
    manifest = begin(ledger, workspace, describe(workspace))
    coordinator = Coordinator(workspace, ledger, ablate=False)
    mirror = StudyMirror(folder, None, manifest, list(coordinator.searches.values()))

    def mark(record: Any) -> None:
        mirror.catch_up()
        marks.append((time.process_time(), me.memory_info().rss / 1e6))

    with closing(mirror), closing(LocalWorkers(1)) as worker:
        worker.load(workspace)
        coordinator.run(worker, mark)
    early, late = (
        statistics.median(
            marks[at + 1][0] - marks[at][0]
            for at in range(middle - NEIGHBOURS // 2, middle + NEIGHBOURS // 2)
        )
        for middle in (50, LONG_STUDY)
    )
    yield row(
        "The coordinator's CPU time at trial 1,000, relative to trial 50",
        late / early,
        "≤ 3",
        f"{duration(late)} against {duration(early)}",
    )
    yield row(
        "Its memory's growth between them",
        marks[LONG_STUDY][1] - marks[50][1],
        "",
        f"from {marks[50][1]:.0f} MB",
        " MB",
    )
    yield row(
        "The coordinator's limit", 1 / late, "", "sampling, results.db and Optuna on SQLite", " trials/s"
    )

    outbox = Outbox(folder, None, manifest)
    outbox.send_some(True)
    before, started = outbox.position, time.perf_counter()
    for _ in range(10):
        outbox.send_some(True)
    rate = (outbox.position - before) / (time.perf_counter() - started)
    yield row(
        "The MLflow sender's limit", rate, "", "three plots and two curves a trial, to SQLite", " trials/s"
    )


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    yield from by_rows(scratch)
    yield from by_trials(scratch)
