"""The processes that help a run: its workers, and MLflow's sender."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import loky
import psutil

from ..config.settings import Experiment
from ..errors import import_extra
from ..execution.executors import Executor, InProcess, LocalWorkers
from ..tracking.receipt import has_receipt
from ..tracking.sender import Sender, tracking_address

if TYPE_CHECKING:
    from ..experiment.workspace import Workspace

_WORKER_BYTES, _BYTES_PER_CELL, _MOST_CELLS_COPIED = 400e6, 8, 100_000_000
_ROWS_WORTH_THREADS = 100_000
_EARLY_WORKERS, _WORKER_NICENESS = 4, 4


class Helpers:
    """Those that will have work start at once, and import their libraries while the caller reads the data."""

    def __init__(self, experiment: Experiment) -> None:
        self.uri = tracking_address(experiment.tracking_uri)
        self._experiment = experiment
        self._sender: Sender | None = None
        self._executor: Executor | None = None
        folder = experiment.out / experiment.name
        if not (folder / "summary.json").exists():
            count = min(experiment.jobs or loky.cpu_count(), _EARLY_WORKERS)
            if count > 1 and not experiment.scheduler:
                self._executor = LocalWorkers(count, partial(_warm_up, experiment.booster))
        if not has_receipt(folder):
            self._sender = Sender()

    @property
    def sender(self) -> Sender:
        """The process that talks to MLflow."""
        self._sender = self._sender or Sender()
        return self._sender

    def executor(self, workspace: "Workspace", notify: Callable[[str], None]) -> Executor:
        """Where the workspace's jobs run, with the workspace loaded. It sets the workspace's threads."""
        from ..learners.registry import LEARNERS

        experiment, matrix = self._experiment, workspace.dataset.matrix
        if experiment.scheduler:
            import_extra("distributed", "dask")
            from ..execution.cluster import DaskCluster

            self._executor = DaskCluster(experiment.scheduler, notify)
        else:
            cores = loky.cpu_count()  # Unlike os.cpu_count, it respects affinity and container limits.
            in_batches = all(
                LEARNERS[arm.learner].reads_in_batches for arm in workspace.arms if arm.role != "incumbent"
            )
            copied = min(matrix.size, _MOST_CELLS_COPIED) if in_batches else matrix.size
            needed = _WORKER_BYTES + _BYTES_PER_CELL * copied + matrix.size  # The last are its bins.
            fitting = int(psutil.virtual_memory().available // needed)
            at_once = (
                experiment.window
                * sum(arm.space is not None for arm in workspace.arms)
                * len(workspace.splits)
            )
            count = experiment.jobs or max(1, min(cores, fitting, at_once))
            if len(matrix) >= _ROWS_WORTH_THREADS:
                workspace.threads = max(1, min(cores // count, int(os.environ.get("OMP_NUM_THREADS", cores))))
            workers = (
                self._executor
                if isinstance(self._executor, LocalWorkers)
                else LocalWorkers(0, partial(_warm_up, experiment.booster))
            )
            workers.resize(count if count > 1 else 0)
            self._executor = workers if count > 1 else InProcess()
        workspace.dataset = self._executor.load(workspace).dataset
        return self._executor

    def stop_workers(self) -> None:
        """Abandon whatever they are running."""
        if self._executor is not None:
            self._executor.close()
            self._executor = None

    def close(self) -> None:
        """End every process."""
        self.stop_workers()
        if self._sender is not None:
            self._sender.close()


def _warm_up(booster: str) -> None:
    """Import what a worker needs, and let the coordinator and the sender go first: the run ends when they do."""
    if hasattr(os, "nice"):
        os.nice(_WORKER_NICENESS)
    from ..learners.registry import LEARNERS

    for module in (
        "workbench.experiment.tasks",
        *(LEARNERS[booster].packages if booster in LEARNERS else ()),
    ):
        import_module(module)
