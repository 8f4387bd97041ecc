"""One child process that runs calls. It can be sent a loss that a notebook defined."""

import gc
import io
import os
import pickle
import pkgutil
import queue
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import psutil

from ..errors import WorkbenchError
from . import patience
from .launching import launch

_STOPPED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
_resident: Any = None


class WorkerDied(Exception):
    """The child was killed, or froze."""


class Worker:
    """Runs calls in order, each as `function(resident, *arguments)`. It exits as soon as its caller is gone.

    Args:
        preload, environment: as for `launch`.
        notify: told if the child freezes, and is killed for it.
    """

    def __init__(
        self,
        preload: Callable[[], None] | None,
        environment: Mapping[str, str] | None = None,
        notify: Callable[[str], None] = lambda message: None,
    ) -> None:
        self._connection, starter = launch(
            _serve, preload, {"OPENBLAS_NUM_THREADS": "1", **(environment or {})}
        )
        self._calls: queue.SimpleQueue[tuple[Future[Any], tuple[Any, ...]] | None] = queue.SimpleQueue()
        self._process: psutil.Process | None = None
        self._notify, self._stopped = notify, threading.Event()
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()
        threading.Thread(target=self._kill_if_frozen, args=[starter], daemon=True).start()

    def build(self, make: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Have the child make its resident."""
        return self.submit(_keep, make, *arguments)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue a call. Its future raises `WorkerDied` if the child is killed."""
        future: Future[Any] = Future()
        if self._stopped.is_set():
            future.set_exception(WorkerDied())
        else:
            self._calls.put((future, (function, arguments)))
        return future

    def stop(self) -> None:
        """Kill the child. One that has yet to start never gets a call."""
        self._stopped.set()
        self._calls.put(None)
        if self._process is not None and threading.current_thread() is not self._thread:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()
            self._thread.join(5)

    def _relay(self) -> None:
        with self._connection:
            with suppress(EOFError, OSError, psutil.NoSuchProcess):
                self._process = psutil.Process(self._connection.recv())
            while queued := self._calls.get():
                try:
                    queued[0].set_result(self._answer(dumps(queued[1])))
                except Exception as error:
                    queued[0].set_exception(error)
                del queued  # It may hold a table.

    def _answer(self, call: bytes) -> Any:
        if self._stopped.is_set():
            raise WorkerDied
        try:
            self._connection.send_bytes(call)
            answer = self._connection.recv_bytes()
        except (EOFError, OSError):
            raise WorkerDied from None
        result, error = pickle.loads(answer)
        if error is not None:
            raise error
        return result

    def _kill_if_frozen(self, starter: int) -> None:
        """The child, or its starter until then. It counts its looks and not the time, as Ctrl-Z stops this too."""
        frozen = 0
        with suppress(psutil.NoSuchProcess):
            while not self._stopped.wait(patience.SECONDS / patience.LOOKS):
                process = self._process or psutil.Process(starter)
                frozen = frozen + 1 if process.status() in _STOPPED else 0
                if frozen == patience.LOOKS:
                    process.kill()
                    self._notify(
                        f"Process {process.pid} {patience.silent()}, so another takes over its work."
                    )
                    return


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


def _serve(connection: Connection, caller: int) -> None:
    """The child. Ctrl-C is for the caller, which then stops its children in order."""
    gc.set_threshold(20_000)
    tempfile.tempdir = None  # A fork server may have noted an earlier one.
    threading.Thread(target=_exit_with, args=[caller], daemon=True).start()
    connection.send(os.getpid())
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send_bytes(_performed(connection))


def _performed(connection: Connection) -> bytes:
    call = connection.recv_bytes()
    try:
        function, arguments = pickle.loads(call)
        del call
        return dumps((function(_resident, *arguments), None))
    except Exception as error:
        if not isinstance(error, WorkbenchError):
            error.add_note(f"In the child process:\n{traceback.format_exc()}")
        return dumps((None, error))


def _exit_with(caller: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(caller)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(0)


def _keep(_before: Any, make: Callable[..., Any], *arguments: Any) -> None:
    global _resident
    _resident = make(*arguments)
