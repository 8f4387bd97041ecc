"""Where jobs run: in this process, in local workers, or on a `cluster`. All give the same outcomes."""

import copy
import os
import queue
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Any

import joblib
import psutil

from ..errors import WorkbenchError, import_extra
from ..models.training import Pruner
from ..store.records import Job
from .helper import Helper, HelperDied
from .tasks import Outcome, Workspace, perform

ATTEMPTS = 3
_WORKER_BYTES, _BYTES_PER_CELL = 400e6, 30
_ROWS_WORTH_THREADS = 100_000


class Executor(ABC):
    @abstractmethod
    def has_room(self) -> bool: ...

    @abstractmethod
    def submit(self, job: Job, pruner: Pruner | None) -> None: ...

    @abstractmethod
    def collect(self) -> Outcome | None:
        """An outcome, in any order, or None after a short wait. A job whose worker dies is run again."""

    def close(self) -> None:  # noqa: B027
        """Abandon whatever is running."""


class InProcess(Executor):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._waiting: list[tuple[Job, Pruner | None]] = []

    def has_room(self) -> bool:
        return not self._waiting

    def submit(self, job: Job, pruner: Pruner | None) -> None:
        self._waiting.append((job, pruner))

    def collect(self) -> Outcome:
        return perform(self._workspace, *self._waiting.pop())


class LocalWorkers(Executor):
    def __init__(self, workspace: Workspace, count: int) -> None:
        self._workspace, self._count = workspace, count
        self._idle: list[Helper] = []
        self._busy: set[Helper] = set()
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._deaths: Counter[str] = Counter()

    def has_room(self) -> bool:
        return len(self._busy) < self._count

    def submit(self, job: Job, pruner: Pruner | None) -> None:
        threads = {"OMP_NUM_THREADS": str(self._workspace.threads)}
        worker = self._idle.pop() if self._idle else Helper(copy.copy, self._workspace, environment=threads)
        self._busy.add(worker)
        worker.submit(perform, job, pruner).add_done_callback(
            lambda done: self._done.put((done, worker, job, pruner))
        )

    def collect(self) -> Outcome | None:
        try:
            done, worker, job, pruner = self._done.get(timeout=0.5)
        except queue.Empty:
            return None
        self._busy.remove(worker)
        if not isinstance(done.exception(), HelperDied):
            self._idle.append(worker)
            outcome: Outcome = done.result()
            return outcome
        worker.stop()
        self._deaths[job.key] += 1
        if self._deaths[job.key] >= ATTEMPTS:
            raise keeps_dying(job, "Lower --jobs")
        self.submit(job, pruner)
        return None

    def close(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.stop()


def make_executor(workspace: Workspace, notify: Callable[[str], None]) -> Executor:
    experiment, matrix = workspace.experiment, workspace.dataset.matrix
    if experiment.scheduler:
        import_extra("distributed", "dask")
        from .cluster import DaskCluster

        return DaskCluster(workspace, experiment.scheduler, notify)
    cores = joblib.cpu_count()  # Unlike os.cpu_count, it respects affinity and container limits.
    fitting = int(psutil.virtual_memory().available // (_WORKER_BYTES + _BYTES_PER_CELL * matrix.size))
    count = experiment.jobs or max(1, min(cores, fitting, 2 * experiment.window * len(workspace.splits)))
    if len(matrix) >= _ROWS_WORTH_THREADS:
        workspace.threads = max(1, min(cores // count, int(os.environ.get("OMP_NUM_THREADS", cores))))
    return InProcess(workspace) if count == 1 else LocalWorkers(workspace, count)


def keeps_dying(job: Job, cure: str) -> WorkbenchError:
    return WorkbenchError(
        f"Workers died again and again on {job.key}, most likely for lack of memory. "
        f"{cure}, and run the same command to resume."
    )
