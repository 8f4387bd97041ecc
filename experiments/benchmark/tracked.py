"""Our side of the study rows: `run`, with the loss's study alone."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import psutil

from workbench.pipeline.coordinator import Coordinator
from workbench.pipeline.executors import Executor, make_executor
from workbench.pipeline.manifest import begin, describe
from workbench.pipeline.prepare import prepare
from workbench.pipeline.run import train_missing
from workbench.pipeline.tracker import Tracker
from workbench.store.ledger import Ledger
from workbench.store.records import Job
from workbench.tuning.storage import StudyMirror

from ..kill_points import count

TAIWAN = {"target": "default.payment.next.month"}


class TrialsOnly(Coordinator):
    """The script trains and logs no final model, so neither does this."""

    def final_jobs(self, only: str | None = None) -> Iterator[Job]:
        return iter(())


def cpu_seconds(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def wake(executor: Executor, split: str) -> None:
    """One round on each worker, which makes it import its libraries."""
    waiting = 0
    while executor.has_room():
        executor.submit(Job(split, "trial", "ks_tuned", 0, {"max_rounds": 1, "patience": 0}), None)
        waiting += 1
    while waiting:
        waiting -= executor.collect() is not None


def study(data: Path, settings: dict[str, Any], trials: int, out: Path) -> dict[str, float]:
    me = psutil.Process()
    with ExitStack() as stack:
        workspace = prepare(data, **TAIWAN, trials=trials, out=out, **settings)
        experiment = workspace.experiment
        (out / experiment.name).mkdir()
        ledger = stack.enter_context(closing(Ledger(out / experiment.name)))
        manifest = begin(ledger, workspace, describe(workspace))
        coordinator = TrialsOnly(workspace, ledger, ["ks_tuned"])
        tracker = stack.enter_context(closing(Tracker(experiment, manifest, True, print)))
        (sender,) = me.children()
        mirror = stack.enter_context(closing(StudyMirror(out, None)))
        mirror.attach(list(coordinator.searches.values()), experiment.name, manifest["identity"])
        executor = stack.enter_context(closing(make_executor(workspace, print)))
        wake(executor, workspace.splits[0].name)
        while not count(out / "mlflow.db", "runs"):
            time.sleep(0.05)

        started = time.perf_counter()
        train_missing(coordinator, executor, mirror, lambda progress: None)
        tracker.finish(verdict=False)
        seconds = time.perf_counter() - started

        assert len(list(out.glob("mlartifacts/**/*.png"))) == 3 * trials
        complete = [record for record in ledger.records() if record.state == "complete"]
        return {
            "seconds": seconds,
            "ks": max(record.metrics["val_ks"] for record in complete),
            "pruned": trials - len(complete),
            "tracking": cpu_seconds(sender),
            "cpu": cpu_seconds(me, *me.children()),
        }
