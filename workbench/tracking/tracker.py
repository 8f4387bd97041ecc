"""Keeps MLflow up with a running experiment, in the background."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..execution.processes import WorkerDied
from ..store.manifest import Manifest
from .publication import Note, Publication
from .sender import NotSent, Sender

_IDLE_SECONDS, _RETRY_SECONDS, _STOP_SECONDS = 0.2, 2.0, 2.5


class Tracker:
    """Sends each trial soon after the ledger has it. `working` says that more are to come."""

    def __init__(
        self,
        sender: Sender,
        out: Path,
        uri: str | None,
        manifest: Manifest,
        working: bool,
        notify: Callable[[str], None],
    ) -> None:
        self._sender, self._notify = sender, notify
        sender.open(out.resolve(), uri, manifest)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, args=(working,), daemon=True)
        self._thread.start()

    def begin_arms(self, publication: Publication) -> None:
        """Start on the arms' runs, while the caller writes the report. `finish` makes sure of them."""
        self._sender.submit("send_arms", publication)

    def finish(
        self,
        publication: Publication | Note,
        on_models: Callable[[dict[str, str]], None] = lambda addresses: None,
    ) -> bool:
        """Send all that is left, or say that it has to wait. Returns whether it was sent.

        `on_models` gets the logged models' addresses, before the parent is given its files.
        """
        self._stopping.set()
        self._thread.join()
        for last_try in (False, True):  # The first may only find that an old connection is gone.
            try:
                while self._sender.call("send_some", False):
                    pass
                if isinstance(publication, Note):
                    self._sender.call("send_note", publication)
                else:
                    on_models(self._sender.call("send_arms", publication))
                    self._sender.call("send_verdict", publication)
                return True
            except NotSent as error:
                if last_try and error.cure_known:
                    self._notify(f"The results are saved, but not in MLflow: {error}")
                elif last_try:
                    self._notify(
                        f"Some runs have not reached MLflow ({error}). The results are saved locally: "
                        "run the same command again to send them, with no training."
                    )
        return False

    def abandon(self, status: str) -> None:
        """Give the parent run its status, if that can be done quickly."""
        self._stopping.set()
        with suppress(NotSent, WorkerDied, TimeoutError):
            self._sender.submit("set_status", status).result(_STOP_SECONDS)

    def _keep_sending(self, working: bool) -> None:
        pause, warned = 0.0, False
        while not self._stopping.wait(pause):
            try:
                pause = 0 if self._sender.submit("send_some", working).result() else _IDLE_SECONDS
            except NotSent as error:
                if working and not warned and not error.cure_known:
                    self._notify(
                        f"MLflow is not taking runs ({error}). The study goes on, and sends them later."
                    )
                pause, warned = _RETRY_SECONDS, True
            except Exception:  # The process is gone. `finish` starts another if it is still needed.
                return
