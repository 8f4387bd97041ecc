"""Starting a child process. On Linux a fork server imports the libraries once, for all the children of a session.

The caller's own process is never forked, since it may have trained on threads. The standard library's fork server
would run the caller's script again, and so need a `__main__` guard.
"""

import atexit
import gc
import os
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import NamedTuple

FORKS = sys.platform == "linux"
_SERVE = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[2:]; "
    f"import {__name__} as launching; launching.serve_forks(int(sys.argv[1]))"
)


class _Order(NamedTuple):
    """A child to start, with the caller's surroundings as they are now."""

    main: Callable[[Connection, int], None]
    preload: Callable[[], None] | None
    environment: Mapping[str, str]
    path: list[str]
    folder: Path
    umask: int
    caller: int

    def prepare(self) -> None:
        os.environ.clear()
        os.environ.update(self.environment)
        sys.path[:] = self.path
        # What cannot be loaded now will raise its error in the call that needs it.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            if self.preload:
                self.preload()

    def run(self, connection: Connection) -> None:
        os.chdir(self.folder)
        os.umask(self.umask)
        sys.path_importer_cache.clear()  # The server's are of an earlier folder, and of its files then.
        self.main(connection, self.caller)


class _ForkServer:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-c", _SERVE, str(theirs.fileno()), *sys.path]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
        atexit.register(self.process.kill)


_servers: dict[int, _ForkServer] = {}
"""By the id of the process that started it, so that a fork of the caller gets its own."""
_lock = threading.Lock()


def launch(
    main: Callable[[Connection, int], None], preload: Callable[[], None] | None, variables: Mapping[str, str]
) -> tuple[Connection, int]:
    """Start a child, without waiting for it. Returns our end of a connection to it, and who is starting it.

    Args:
        main: what it runs, given the other end and the id of this process.
        preload: imports its libraries. It must train nothing, and leave nothing that another child would mind.
        variables: added to its environment.
    """
    os.umask(umask := os.umask(0o077))  # It can be read only by setting it.
    ours, theirs = Pipe()
    order = _Order(main, preload, {**os.environ, **variables}, sys.path, Path.cwd(), umask, os.getpid())
    with theirs, _lock:
        if not FORKS:
            from loky.backend.process import LokyProcess

            child = LokyProcess(target=_run_alone, args=(order, theirs), daemon=True, env=dict(variables))
            child.start()
            return ours, child.pid
        if (server := _servers.get(os.getpid())) is None or server.process.poll() is not None:
            server = _servers[os.getpid()] = _ForkServer()
        with suppress(
            OSError
        ):  # The server is dying. The child counts as dead, and its successor gets a new one.
            server.connection.send(order)
            send_handle(server.connection, theirs.fileno(), server.process.pid)
    return ours, server.process.pid


def serve_forks(descriptor: int) -> None:
    """The fork server. It ends when its caller does."""
    orders = Connection(descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then clears away the children that end.
    gc.disable()  # Collections would take a fifth of the time spent importing.
    with suppress(EOFError, OSError):
        while True:
            order, connection = orders.recv(), Connection(recv_handle(orders))
            order.prepare()
            gc.freeze()
            if os.fork() == 0:
                orders.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                gc.enable()
                try:
                    order.run(connection)
                finally:
                    os._exit(0)
            connection.close()
    os._exit(0)


def _run_alone(order: _Order, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    order.prepare()
    order.run(connection)
