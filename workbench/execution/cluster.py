"""Calls on a Dask cluster."""

import pickle
import queue
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker

from ..errors import WorkbenchError, redact
from . import patience
from .executors import Executor, keeps_dying
from .processes import dumps

_LOST = "The Dask scheduler went away. Start it again, and run the same command to resume."


class _Resident(WorkerPlugin):
    """Reaches each worker once, late joiners too. As a task's input, Dask would drop and resend the data."""

    def __init__(self, resident: Any) -> None:
        self.pickled = dumps(resident)

    def setup(self, worker: Any) -> None:
        self.value = pickle.loads(self.pickled)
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
    """The workers of a running scheduler. They may join or die at any time."""

    def __init__(self, address: str, notify: Callable[[str], None]) -> None:
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise WorkbenchError(
                f"--scheduler: no Dask scheduler answers at {redact(address)}. Start one, or check the address."
            ) from None
        self._name = f"workbench-{uuid.uuid4().hex}"
        self._running: dict[Any, str] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        if not self._client.nthreads():
            notify("The Dask cluster has no workers yet. Waiting for one to join.")
        self._notify, self._closed = notify, threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def load(self, resident: Any) -> Any:
        try:
            self._client.register_plugin(_janitor(self._client.id, self._name), self._name)
            with suppress(OSError):  # A worker died or was dropped meanwhile. The others have it.
                self._client.register_plugin(_Resident(resident), self._name)
        except ImportError as error:
            raise WorkbenchError(
                f"A Dask worker lacks a package ({error}). Install it on every worker."
            ) from None
        return resident

    def has_room(self) -> bool:
        return True  # The window bounds what is asked for, and the scheduler queues it.

    def submit(self, title: str, function: Callable[..., Any], *arguments: Any) -> None:
        order = dumps((function, arguments))  # Dask would otherwise take the arguments apart.
        future = self._client.submit(_perform, self._name, order, key=f"{self._name}-{uuid.uuid4().hex}")
        self._running[future] = title
        future.add_done_callback(self._done.put)

    def collect(self) -> Any:
        try:
            future = self._done.get(timeout=0.5)
        except queue.Empty:
            if self._client.status == "running":
                return None
            raise WorkbenchError(_LOST) from None
        try:
            result = future.result(timeout=2)
        except KilledWorker:
            raise keeps_dying(self._running[future], "Give the workers more memory") from None
        except (OSError, CancelledError):
            if self._client.status != "running" or future.cancelled():
                raise WorkbenchError(_LOST) from None
            if future.status == "error":
                raise
            self._done.put(future)  # Its worker died or froze holding the result, and the job runs again.
            return None
        del self._running[future]
        return result

    def close(self) -> None:
        self._closed.set()
        with suppress(TimeoutError):
            self._client.close(timeout=3)

    def _watch(self) -> None:
        """Drop a worker whose heartbeat stops, as Dask would after five minutes. Its jobs then go to the others."""
        scheduler: Any = self._client.scheduler
        heard: dict[str, tuple[float, int]] = {}
        with suppress(OSError, RuntimeError, CancelledError):  # `collect` reports a scheduler that is gone.
            while not self._closed.wait(patience.SECONDS / patience.LOOKS):
                with patience.waiting_for("the Dask scheduler", self._notify):
                    workers = self._client.sync(scheduler.identity, n_workers=-1)["workers"]
                for address, worker in workers.items():
                    last, unchanged = heard.get(address, (0.0, 0))
                    heard[address] = worker["last_seen"], unchanged + 1 if worker["last_seen"] == last else 0
                    if heard[address][1] == patience.LOOKS:
                        self._drop(address)

    def _drop(self, address: str) -> None:
        """One that has another user's task may only be busy with that, and stays."""
        scheduler: Any = self._client.scheduler
        tasks = self._client.sync(scheduler.processing, workers=[address]).get(address, ())
        if all(str(key).startswith(self._name) for key in tasks):
            self._client.sync(scheduler.unregister, address=address, stimulus_id=self._name)
            self._notify(f"The Dask worker {address} {patience.silent()}, so the others take over its work.")
        else:
            self._notify(
                f"The Dask worker {address} {patience.silent()}. It has another user's task, so it stays."
            )


def _perform(name: str, order: bytes) -> Any:
    resident = get_worker().plugins[name]
    assert isinstance(resident, _Resident)
    function, arguments = pickle.loads(order)
    return function(resident.value, *arguments)
