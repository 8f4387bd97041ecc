"""A child process that runs calls one at a time, and exits the moment that its parent is gone.

multiprocessing would import the user's script again, which needs a `__main__` guard and fails in notebooks.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from ..errors import WorkbenchError
from .pickling import dump

Result = TypeVar("Result")
_residents: list[Any] = []


class HelperDied(WorkbenchError):
    pass


class Helper:
    """The child builds one resident, `build(*args)`, and each call is `function(resident, *args)`."""

    def __init__(
        self, build: Callable[..., Any], *args: Any, environment: Mapping[str, str] | None = None
    ) -> None:
        search_path = os.pathsep.join(path or os.curdir for path in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as helper; helper.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1", **(environment or {})},
            # Ctrl-C reaches only the parent, which then stops its children in order.
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._caller = ThreadPoolExecutor(1)
        self._built = self._caller.submit(self._exchange, _settle, (build, args))

    def submit(self, function: Callable[..., Result], *args: Any) -> Future[Result]:
        def call() -> Any:
            self._built.result()
            return self._exchange(_apply, (function, args))

        return self._caller.submit(call)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._caller.shutdown(cancel_futures=True)
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe is not None
            with suppress(OSError):
                pipe.close()

    def _exchange(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        assert self._process.stdin is not None and self._process.stdout is not None
        try:
            dump((function, args), self._process.stdin)
            succeeded, value = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise HelperDied("A helper process was killed. Run the same command again to resume.") from None
        if not succeeded:
            raise value
        return value


def _settle(build: Callable[..., Any], args: tuple[Any, ...]) -> None:
    _residents.append(build(*args))


def _apply(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return function(_residents[0], *args)


def serve() -> None:
    gc.set_threshold(20_000)  # At the default, collections take a fifth of the time spent importing.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What libraries print must not mix with the replies.
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        except (EOFError, pickle.UnpicklingError):
            pass
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, args = requests.get()
        try:
            reply = True, function(*args)
        except Exception as error:
            error.add_note(traceback.format_exc())
            reply = False, error
        try:
            dump(reply, replies)
        except OSError:
            os._exit(0)
