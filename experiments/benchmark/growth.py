"""How the coordinator's time and memory grow with trials."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil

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


def measure(data: Path, folder: Path, repeats: int) -> Iterator[dict[str, str]]:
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
    ledger, marks = Ledger(folder / "study"), []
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
        f"{duration(late)} against {duration(early)}",
    )
    yield row(
        "Its memory's growth between them",
        marks[LONG_STUDY][1] - marks[50][1],
        f"from {marks[50][1]:.0f} MB",
        " MB",
    )
    yield row("The coordinator's limit", 1 / late, "sampling, results.db and Optuna on SQLite", " trials/s")

    outbox = Outbox(folder, None, manifest)
    outbox.send_some(True)
    before, started = outbox.position, time.perf_counter()
    for _ in range(10):
        outbox.send_some(True)
    rate = (outbox.position - before) / (time.perf_counter() - started)
    yield row("The MLflow sender's limit", rate, "three plots and two curves a trial, to SQLite", " trials/s")
