"""One child process, on loky, which needs no `__main__` guard and can send a loss that a notebook defined."""

import gc
import io
import os
import pickle
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import cloudpickle
import psutil
from loky import BrokenProcessPool as WorkerDied
from loky import ProcessPoolExecutor

__all__ = ["Worker", "WorkerDied", "dumps"]

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONFAULTHANDLER": "",
    # loky would take a large table for a leak, and replace the worker with one that has no resident.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}
_resident: Any = None


class Worker:
    """Runs calls in order, each as `function(resident, *arguments)`. It exits as soon as its parent is gone."""

    def __init__(self, warm_up: Callable[[], Any], environment: Mapping[str, str] | None = None) -> None:
        variables = {**_ENVIRONMENT, **(environment or {})}
        # A pool of one, since a death in a larger pool would fail every worker's call.
        self._pool = ProcessPoolExecutor(1, initializer=_start, initargs=(os.getpid(),), env=variables)
        self._pool.submit(warm_up)

    def build(self, make: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Have the child make its resident."""
        return self._submit(_keep, make, *arguments)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue a call. Its future raises `WorkerDied` if the child is killed."""
        return self._submit(_apply, function, *arguments)

    def stop(self) -> None:
        """Kill the child."""
        self._pool.shutdown(kill_workers=True)

    def _submit(self, *call: Any) -> Future[Any]:
        try:
            future: Future[Any] = self._pool.submit(*call)
        except WorkerDied as error:
            future = Future()
            future.set_exception(error)
        return future


def dumps(value: Any, buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    """Pickle with cloudpickle, mending one fault: it looks for SciPy's `expit` in the script that imported it."""

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            name = part.__name__ if type(part).__name__ == "ufunc" else ""
            if name and getattr(sys.modules.get("scipy.special"), name, None) is part:
                return pkgutil.resolve_name, (f"scipy.special:{name}",)
            return super().reducer_override(part)

    buffer = io.BytesIO()
    Pickler(buffer, buffer_callback=buffer_callback).dump(value)
    return buffer.getvalue()


def _start(parent: int) -> None:
    # Ctrl-C is for the parent, which then stops its children in order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(20_000)  # At the default, collections take a fifth of the time spent importing.

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _keep(make: Callable[..., Any], *arguments: Any) -> None:
    global _resident
    _resident = make(*arguments)


def _apply(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(_resident, *arguments)
