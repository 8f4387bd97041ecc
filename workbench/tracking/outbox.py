"""Sends to MLflow whatever a ledger holds and MLflow lacks."""

import json
import logging
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import WorkbenchError, redact
from ..metrics.summary import Curves, summarise
from ..store.evaluation import EXPERIMENT, Evaluation
from ..store.files import replacing
from ..store.ledger import Ledger
from ..store.records import Record

if TYPE_CHECKING:
    from .runs import RunLog

_SLICE_SECONDS = 0.5


class NotSent(WorkbenchError):
    pass


class Outbox:
    """Lives in the tracking process. The parent imports this module too, so MLflow is imported on use."""

    def __init__(self, out: Path, uri: str | None, manifest: Mapping[str, Any]) -> None:
        logging.disable(logging.CRITICAL)  # Libraries log URLs, and a URL may hold a password.
        warnings.simplefilter("ignore")
        self.out, self.uri, self.manifest = out, uri, manifest
        self.folder = out / manifest["settings"]["name"]
        self._log: RunLog | None = None
        self._ledger: Ledger | None = None
        self.position = 0

    @property
    def ledger(self) -> Ledger:
        self._ledger = self._ledger or Ledger(self.folder)
        return self._ledger

    def send_some(self, working: bool) -> bool:
        """Send for a moment, so that a stop is never far off. Returns whether more is waiting."""
        deadline = time.monotonic() + _SLICE_SECONDS
        with self._connected() as log:
            if working:
                log.set_status("RUNNING")
            for record in self.ledger.records(self.position):
                if record.kind != "ablation" and record.key not in log.sent:
                    model = partial(self.ledger.model, record) if record.kind == "arm" else None
                    log.send(record, self.ledger.get(record.key, "curves"), model)
                self.position += 1
                if time.monotonic() > deadline:
                    return True
        return False

    def send_verdict(self) -> None:
        with self._connected() as log:
            # A count would not do: an experiment whose folder was deleted counts from 1 again.
            stamp = "{trials} trials, {time}".format(**self.ledger.get(EXPERIMENT, "evaluations")[-1])
            if log.evaluation_sent != stamp:
                evaluation = Evaluation.read(self.ledger)
                summary = json.loads((self.folder / "summary.json").read_bytes())
                rows = evaluation.columns(summary["recommended"])
                log.send_evaluation(
                    stamp,
                    summary,
                    evaluation.final(summary["recommended"]),
                    set(evaluation.looks[-1]["finals"]),
                    summarise(rows["y"], rows["margin"], rows["pd"], rows["weight"]),
                    self.folder,
                )
            log.set_status("FINISHED")

    def send_trial(self, record: Record, curves: Curves | None, best: bool) -> None:
        """For a user's own study, which has no ledger and no known end."""
        with self._connected() as log:
            log.send(record, curves, key=f"{record.key}/{record.started}")  # Two studies may share numbers.
            if best and curves is not None:
                log.send_best(record, curves, record.number)
            log.set_status("FINISHED")

    def set_status(self, status: str) -> None:
        with self._connected() as log:
            log.set_status(status)

    def export(self, record: Record) -> None:
        from .export import save_mlflow_model

        with replacing(self.folder / "model") as draft:
            save_mlflow_model(self.ledger.model(record), draft)

    @contextmanager
    def _connected(self) -> Iterator["RunLog"]:
        from .runs import RunLog

        try:
            self._log = self._log or RunLog(self.out, self.uri, self.manifest)
            yield self._log
        except Exception as error:  # Whatever MLflow's trouble is, the study goes on.
            self._log = None
            raise NotSent(_reason(error, self.uri)) from None


def _reason(error: BaseException, uri: str | None) -> str:
    """The innermost cause, which is the shortest and most telling."""
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    text = redact(str(error).partition("\n")[0] or type(error).__name__)
    password = (uri or "").rpartition("@")[0].partition("://")[2].partition(":")[2]
    return (text.replace(password, "***") if password else text)[:200]
