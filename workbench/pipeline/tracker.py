"""Runs the MLflow outbox in a process of its own.

A slow or absent server then never holds up training, and the caller's own MLflow state is never touched.
"""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..config import Experiment, check_address
from ..store.records import Record
from ..tracking import ENVIRONMENT
from ..tracking.outbox import NotSent, Outbox
from .helper import Helper, HelperDied

_IDLE_SECONDS, _RETRY_SECONDS, _STOP_SECONDS = 0.25, 2.0, 2.5


def start_outbox(experiment: Experiment, manifest: Mapping[str, Any]) -> Helper:
    uri = experiment.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or None
    check_address(uri, "MLFLOW_TRACKING_URI")
    return Helper(Outbox, experiment.out.resolve(), uri, manifest, environment=ENVIRONMENT)


class Tracker:
    def __init__(
        self,
        experiment: Experiment,
        manifest: Mapping[str, Any],
        working: bool,
        notify: Callable[[str], None],
    ) -> None:
        self._arguments, self._notify = (experiment, manifest), notify
        self._helper = start_outbox(experiment, manifest)
        self._stopping = threading.Event()
        self._sender = threading.Thread(target=self._keep_sending, args=(working,), daemon=True)
        self._sender.start()

    def export(self, record: Record) -> None:
        """Write the arm to the experiment's model folder."""
        self._stop_sending()
        self._call(Outbox.export, record)

    def finish(self, verdict: bool = True) -> None:
        """Send all that is left, or say that it has to wait."""
        self._stop_sending()
        for last_try in (False, True):  # The first may only find that an old connection is gone.
            try:
                while self._call(Outbox.send_some, False):
                    pass
                if verdict:
                    self._call(Outbox.send_verdict)
                return
            except NotSent as error:
                if last_try:
                    self._notify(
                        f"Some runs have not reached MLflow ({error}). The results are saved locally: "
                        "run the same command again to send them, with no training."
                    )

    def abandon(self, status: str) -> None:
        self._stopping.set()
        with suppress(NotSent, HelperDied, TimeoutError):
            self._helper.submit(Outbox.set_status, status).result(_STOP_SECONDS)

    def close(self) -> None:
        self._stopping.set()
        self._helper.stop()

    def _stop_sending(self) -> None:
        self._stopping.set()
        self._sender.join()

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        try:
            return self._helper.submit(function, *args).result()
        except HelperDied:
            self._helper.stop()
            self._helper = start_outbox(*self._arguments)
            return self._helper.submit(function, *args).result()

    def _keep_sending(self, working: bool) -> None:
        pause, warned = 0.0, False
        while not self._stopping.wait(pause):
            try:
                pause = 0 if self._helper.submit(Outbox.send_some, working).result() else _IDLE_SECONDS
            except NotSent as error:
                if working and not warned:
                    self._notify(
                        f"MLflow is not taking runs ({error}). The study goes on, and sends them later."
                    )
                pause, warned = _RETRY_SECONDS, True
            except Exception:  # The helper is gone. `finish` starts another if it is still needed.
                return
