"""The processes that help a run: its workers, and MLflow's sender."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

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
_CELLS_WORTH_WORKERS = 10_000_000
"""Without a study there are only a few fits, which end before a worker would have started."""
_EARLY_WORKERS = 4


class Helpers:
    """Those that will have work start at once, and import their libraries while the caller reads the data."""

    def __init__(self, experiment: Experiment, notify: Callable[[str], None]) -> None:
        self.uri = tracking_address(experiment.tracking_uri)
        self._experiment, self._notify = experiment, notify
        self._preload = partial(_preload, experiment.booster)
        self._sender: Sender | None = None
        self._executor: Executor | None = None
        folder = experiment.out / experiment.name
        if experiment.has_studies and not (experiment.scheduler or (folder / "summary.json").exists()):
            count = min(experiment.jobs or _cores(), _EARLY_WORKERS)
            self._executor = LocalWorkers(count, self._preload, notify) if count > 1 else None
        if not has_receipt(folder):
            self._sender = Sender(notify)

    @property
    def sender(self) -> Sender:
        """The process that talks to MLflow."""
        self._sender = self._sender or Sender(self._notify)
        return self._sender

    def executor(self, workspace: "Workspace") -> Executor:
        """Where the workspace's jobs run, with the workspace loaded. It sets the workspace's threads."""
        from ..learners.registry import LEARNERS

        experiment, matrix = self._experiment, workspace.dataset.matrix
        if experiment.scheduler:
            import_extra("distributed", "dask")
            from ..execution.cluster import DaskCluster

            self._executor = DaskCluster(experiment.scheduler, self._notify)
        else:
            cores = _cores()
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
            if not experiment.has_studies and matrix.size * len(workspace.splits) > _CELLS_WORTH_WORKERS:
                at_once = len(workspace.arms) * len(workspace.splits)
            count = experiment.jobs or max(1, min(cores, fitting, at_once))
            if len(matrix) >= _ROWS_WORTH_THREADS:
                workspace.threads = max(1, min(cores // count, int(os.environ.get("OMP_NUM_THREADS", cores))))
            workers = (
                self._executor
                if isinstance(self._executor, LocalWorkers)
                else LocalWorkers(0, self._preload, self._notify)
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


def _cores() -> int:
    """Unlike os.cpu_count, it respects affinity and container limits."""
    import loky

    return int(loky.cpu_count())


def _preload(booster: str) -> None:
    """Import what a worker needs, and have Numba load the usual loss, which takes a while the first time."""
    import numpy as np

    from ..learners.registry import LEARNERS
    from ..losses.ks_focused import KSFocusedLoss

    for module in ("workbench.experiment.tasks", *LEARNERS[booster].packages):
        import_module(module)
    KSFocusedLoss().boosting_terms(np.arange(4) % 2, np.zeros(4), None)
