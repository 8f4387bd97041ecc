"""Where calls run: in this process, in local workers, or on a `cluster`. All give the same results."""

import os
import queue
import tempfile
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import WorkbenchError
from ..store.folder import disk_errors
from .processes import Worker, WorkerDied
from .sharing import Parcel, packed

ATTEMPTS, _NICENESS = 3, 4


class Executor(ABC):
    """Runs `function(resident, *arguments)`, where the resident is what `load` sent to each worker once."""

    @abstractmethod
    def load(self, resident: Any) -> Any:
        """Send the resident, before any `submit`. Returns it, or an equal one that shares the workers' memory."""

    @abstractmethod
    def has_room(self) -> bool:
        """Whether a call would start at once."""

    @abstractmethod
    def submit(self, title: str, function: Callable[..., Any], *arguments: Any) -> None:
        """Start a call. `title` names it in messages."""

    @abstractmethod
    def collect(self) -> Any:
        """A call's result, in any order, or None after a short wait. A call whose worker dies is run again."""

    def call(self, title: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """One call's result, when no other is running."""
        self.submit(title, function, *arguments)
        while (result := self.collect()) is None:
            pass
        return result

    def close(self) -> None:  # noqa: B027
        """Abandon whatever is running."""


class InProcess(Executor):
    """One call at a time, in the caller's own process."""

    def __init__(self, resident: Any = None) -> None:
        self._resident = resident
        self._waiting: list[Callable[[], Any]] = []

    def load(self, resident: Any) -> Any:
        self._resident = resident
        return resident

    def has_room(self) -> bool:
        return not self._waiting

    def submit(self, title: str, function: Callable[..., Any], *arguments: Any) -> None:
        self._waiting.append(partial(function, self._resident, *arguments))

    def collect(self) -> Any:
        return self._waiting.pop()()


class LocalWorkers(Executor):
    """Worker processes on this computer. They start at once, and `preload` while the caller reads its data."""

    def __init__(
        self,
        count: int,
        preload: Callable[[], None] | None = None,
        notify: Callable[[str], None] = warnings.warn,
    ) -> None:
        self._preload, self._notify, self._resident = preload, notify, None
        self._idle = [self._new_worker() for _ in range(count)]
        self._busy: set[Worker] = set()
        self._done: queue.SimpleQueue[tuple[Future[Any], Worker, tuple[Any, ...]]] = queue.SimpleQueue()
        self._deaths: Counter[str] = Counter()

    def resize(self, count: int) -> None:
        """Start or stop workers to leave this many. Call it before `load`."""
        while len(self._idle) > count:
            self._idle.pop().stop()
        self._idle += [self._new_worker() for _ in range(count - len(self._idle))]

    def load(self, resident: Any) -> Any:
        self._resident = resident
        self._send(self._idle)
        return self._resident

    def has_room(self) -> bool:
        return bool(self._idle)

    def submit(self, title: str, function: Callable[..., Any], *arguments: Any) -> None:
        worker, call = self._idle.pop(), (title, function, *arguments)
        self._busy.add(worker)
        worker.submit(function, *arguments).add_done_callback(
            lambda done: self._done.put((done, worker, call))
        )

    def collect(self) -> Any:
        try:
            done, worker, call = self._done.get(timeout=0.5)
        except queue.Empty:
            return None
        self._busy.remove(worker)
        if not isinstance(done.exception(), WorkerDied):
            self._idle.append(worker)
            return done.result()
        worker.stop()
        self._deaths[call[0]] += 1
        if self._deaths[call[0]] >= ATTEMPTS:
            raise keeps_dying(call[0], "Lower --jobs")
        self._idle.append(self._new_worker())
        self._send(self._idle[-1:])
        self.submit(*call)
        return None

    def close(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.stop()
        self._idle, self._busy = [], set()

    def _new_worker(self) -> Worker:
        worker = Worker(self._preload, notify=self._notify)
        worker.submit(_give_way)
        return worker

    def _send(self, workers: list[Worker]) -> None:
        with disk_errors(Path(tempfile.gettempdir())), packed(self._resident) as parcel:
            opened = [worker.build(Parcel.open, parcel) for worker in workers]
            if parcel.spans:
                self._resident = parcel.open()
                wait(opened)


def _give_way(_resident: Any) -> None:
    """Let the coordinator and MLflow's sender go first: the run ends when they do."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)


def keeps_dying(title: str, cure: str) -> WorkbenchError:
    """The error for a call that has killed several workers."""
    return WorkbenchError(
        f"Workers died again and again on {title}, most likely because they ran out of memory. "
        f"{cure}, and run the same command to resume."
    )
