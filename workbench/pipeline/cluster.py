"""Jobs on a Dask cluster."""

import pickle
import queue
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker

from ..errors import WorkbenchError, redact
from ..models.training import Pruner
from ..store.records import Job
from .executors import Executor, keeps_dying
from .pickling import dumps
from .tasks import Outcome, Workspace, perform

_LOST = "The Dask scheduler went away. Start it again, and run the same command to resume."


class _Resident(WorkerPlugin):
    """Reaches each worker once, late joiners too. As a task's input, Dask would drop and resend the data."""

    def __init__(self, workspace: Workspace) -> None:
        self.pickled = dumps(workspace)

    def setup(self, worker: Any) -> None:
        self.workspace: Workspace = pickle.loads(self.pickled)
        self.pickled = b""


def _janitor(owner: str, name: str) -> SchedulerPlugin:
    class Janitor(SchedulerPlugin):  # Local, so that it is sent by value: the scheduler needs no workbench.
        """Clears the borrowers' rows from the cluster when the coordinator leaves, however it leaves."""

        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == owner:
                scheduler.remove_plugin(name)
                if name in scheduler.worker_plugins:
                    scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)

    return Janitor()


class DaskCluster(Executor):
    def __init__(self, workspace: Workspace, address: str, notify: Callable[[str], None]) -> None:
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise WorkbenchError(
                f"--scheduler: no Dask scheduler answers at {redact(address)}. Start one, or check the address."
            ) from None
        self._name = f"workbench-{uuid.uuid4().hex}"
        self._running: dict[Any, Job] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            self._client.register_plugin(_janitor(self._client.id, self._name), self._name)
            self._client.register_plugin(_Resident(workspace), self._name)
        except ImportError as error:
            self.close()
            raise WorkbenchError(
                f"A Dask worker lacks a package ({error}). Install it on every worker."
            ) from None
        if not self._client.nthreads():
            notify("The Dask cluster has no workers yet. Waiting for one to join.")

    def has_room(self) -> bool:
        return True  # The window bounds what is asked for, and the scheduler queues it.

    def submit(self, job: Job, pruner: Pruner | None) -> None:
        order = dumps((job, pruner))  # Dask would otherwise take the dataclasses apart.
        future = self._client.submit(_perform, self._name, order, pure=False)
        self._running[future] = job
        future.add_done_callback(self._done.put)

    def collect(self) -> Outcome | None:
        try:
            future = self._done.get(timeout=0.5)
        except queue.Empty:
            if self._client.status == "running":
                return None
            raise WorkbenchError(_LOST) from None
        try:
            outcome: Outcome = future.result(timeout=2)
        except TimeoutError:  # Its worker died holding the result, and the job runs again.
            self._done.put(future)
            return None
        except KilledWorker:
            raise keeps_dying(self._running[future], "Give the workers more memory") from None
        except (OSError, CancelledError):
            raise WorkbenchError(_LOST) from None
        del self._running[future]
        return outcome

    def close(self) -> None:
        self._client.close(timeout=3)


def _perform(name: str, order: bytes) -> Outcome:
    resident = get_worker().plugins[name]
    assert isinstance(resident, _Resident)
    return perform(resident.workspace, *pickle.loads(order))
