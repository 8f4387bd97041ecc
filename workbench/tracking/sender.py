"""The process that talks to MLflow.

A slow or absent server then never holds up training, and the caller's own MLflow state is never touched.
"""

import logging
import os
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from importlib import import_module
from operator import methodcaller
from typing import Any

from ..config.settings import check_address
from ..errors import WorkbenchError
from ..execution.processes import Worker, WorkerDied
from . import ENVIRONMENT

_OUTBOX = f"{__package__}.outbox"


class NotSent(WorkbenchError):
    """MLflow did not take a run. `cure_known` says that the message is a whole one, with its cure."""

    def __init__(self, reason: str, cure_known: bool = False) -> None:
        super().__init__(reason)
        self.cure_known = cure_known


def tracking_address(given: str | None) -> str | None:
    """The MLflow server in use, or None for the output folder's own store."""
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or None
    check_address(uri, "MLFLOW_TRACKING_URI")
    return uri


class Sender:
    """It starts importing MLflow at once. Calls are named, so that this process never has to import it."""

    def __init__(self, notify: Callable[[str], None] = warnings.warn) -> None:
        self._notify = notify
        self._worker = self._new_worker()
        self._arguments: tuple[Any, ...] = ()

    def open(self, *arguments: Any) -> None:
        """Make the experiment's `Outbox`."""
        self._arguments = arguments
        self._worker.build(_from_outbox, None, "Outbox", *arguments)

    def submit(self, method: str, *arguments: Any) -> Future[Any]:
        """Queue a call of the `Outbox`."""
        return self._worker.submit(methodcaller(method, *arguments))

    def call(self, method: str, *arguments: Any) -> Any:
        """The same, and wait. A process that was killed is started again, once."""
        try:
            return self.submit(method, *arguments).result()
        except WorkerDied:
            self.close()
            self._worker = self._new_worker()
            self.open(*self._arguments)
        try:
            return self.submit(method, *arguments).result()
        except WorkerDied:
            raise NotSent("the process that sends them was killed") from None

    def call_alone(self, function: str, *arguments: Any) -> Any:
        """Call one of the outbox's functions that need no experiment, and wait."""
        return self._worker.submit(_from_outbox, function, *arguments).result()

    def close(self) -> None:
        """End the process."""
        self._worker.stop()

    def _new_worker(self) -> Worker:
        worker = Worker(_preload, ENVIRONMENT, self._notify)
        worker.submit(_keep_quiet)
        return worker


def _preload() -> None:
    for module in (_OUTBOX, "mlflow.store.tracking.sqlalchemy_store"):
        import_module(module)


def _keep_quiet(_resident: Any) -> None:
    logging.disable(logging.CRITICAL)  # Libraries log URLs, and a URL may hold a password.
    warnings.simplefilter("ignore")


def _from_outbox(_resident: Any, name: str, *arguments: Any) -> Any:
    return getattr(import_module(_OUTBOX), name)(*arguments)
