"""Sends to MLflow whatever a ledger holds and MLflow lacks. All of this runs in the tracking process."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path

import mlflow

from ..errors import WorkbenchError, redact
from ..metrics.curves import Curves
from ..plots.run_plots import Frame
from ..store.files import sqlite_url
from ..store.ledger import EXPERIMENT, Ledger
from ..store.manifest import Manifest
from . import FILE_NAME
from .connection import Connection
from .facts import IDENTITY
from .later_runs import log_later_run
from .publication import LaterRun, Note, OwnRuns, Publication
from .relocation import damaged, relocate
from .runs import RunLog
from .sender import NotSent

_ROOM, _WIDE = 0.06, Frame(-6.0, 3.0, 1.0)
_AT_A_TIME = 2


class Outbox:
    """One experiment's runs. Each method raises `NotSent` if MLflow does not take them."""

    def __init__(self, out: Path, uri: str | None, manifest: Manifest) -> None:
        self.out, self.uri, self.manifest = out, uri, manifest
        self.position = 0
        self._log: RunLog | None = None
        self._frame: Frame | None = None

    @cached_property
    def ledger(self) -> Ledger:
        """The experiment's, opened at first use."""
        return Ledger(self.out / self.manifest.settings.name)

    def send_some(self, working: bool) -> bool:
        """Send a few trials, so that a stop is never far off. Returns whether more may be waiting."""
        with self._connected() as log:
            if working:
                log.set_status("RUNNING")
            if not self.manifest.studied or (frame := self._shared_frame()) is None:
                return False
            records = list(islice(self.ledger.records(self.position), _AT_A_TIME))
            for record in records:
                if record.kind == "trial":
                    log.send_trial(record, self.ledger.curves(record), frame)
            self.position += len(records)
            return len(records) == _AT_A_TIME

    def send_arms(self, publication: Publication) -> dict[str, str]:
        """The arms' runs and models. Returns the models' addresses, by their runs' keys."""
        with self._connected() as log:
            return log.send_arms(publication, self._frame_of(publication))

    def send_verdict(self, publication: Publication) -> None:
        """The parent's results and report, after the trials and the arms."""
        with self._connected() as log:
            if log.evaluation_sent != publication.stamp:
                log.send_verdict(publication, self._frame_of(publication))
            log.set_status("FINISHED")

    def send_note(self, note: Note) -> None:
        """A sweep's findings, after its points."""
        with self._connected() as log:
            log.send_note(note)
            log.set_status("FINISHED")

    def send_own(self, own: OwnRuns) -> None:
        """Bring the runs of a user's own study into line with it. It has no known end."""
        frame = Frame.around(own.references, _ROOM)
        with self._connected() as log:
            for record in own.records:
                log.send_trial(record, own.curves.get(record.started), frame, own.word)
            candidates = [
                record
                for record in own.records
                if record.state == "complete" and self.manifest.why_it_cannot_win(record) is None
            ]
            if candidates and own.word == "trial":
                best = max(candidates, key=lambda record: record.score or 0.0)
                if best.started == own.pending:
                    log.withdraw_best()
                else:
                    log.send_best(best, own.curves.get(best.started), frame)
            log.set_status("FINISHED")

    def set_status(self, status: str) -> None:
        """The parent's status."""
        with self._connected() as log:
            log.set_status(status)

    def _frame_of(self, publication: Publication) -> Frame:
        """The trials' axes, or with no study the arms' own."""
        shared = self._shared_frame() if self.manifest.studied else None
        return shared or Frame.around([arm.curves for arm in publication.arms], _ROOM)

    def _shared_frame(self) -> Frame | None:
        """The axes of all runs are set by each study's first trial, so this is None until those have ended."""
        if self._frame is None:
            split = self.manifest.splits[0].name
            trials = [r for r in self.ledger.records() if (r.kind, r.split) == ("trial", split)]
            firsts = [trial for trial in trials if trial.number == 0]
            studies = len(self.manifest.arms if self.manifest.sweep else self.manifest.studied)
            if len(firsts) < studies and not self.manifest.own_study:
                return None
            drawn = [
                Curves(**own) for own in self.ledger.get(EXPERIMENT, "references") or []
            ]  # An objective's.
            drawn = drawn or [curves for record in firsts if (curves := self.ledger.curves(record))]
            self._frame = Frame.around(drawn, _ROOM) if drawn else _WIDE
        return self._frame

    @contextmanager
    def _connected(self) -> Iterator[RunLog]:
        try:
            with _explained(self.out, self.uri):
                self._log = self._log or RunLog(self.out, self.uri, self.manifest)
                yield self._log
        except NotSent:
            self._log = None
            raise


def send_later_run(out: Path, uri: str | None, run: LaterRun) -> str:
    """Log a run about a shipped model. Returns its id."""
    with _explained(out, uri):
        return log_later_run(
            Connection(out, uri, run.origin.card.experiment or "backtests", "backtests"), run
        )


def holds(out: Path, uri: str | None, manifest: Manifest) -> bool:
    """Whether a store has runs of this experiment. It writes nothing."""
    if uri is None and not (out / FILE_NAME).exists():
        return False
    with _explained(out, uri):
        client = mlflow.MlflowClient(store := uri or sqlite_url(out / FILE_NAME), registry_uri=store)
        found, ours = (
            client.get_experiment_by_name(manifest.settings.name),
            f"tags.`{IDENTITY}` = '{manifest.identity}'",
        )
        return bool(found and client.search_runs([found.experiment_id], ours, max_results=1))


def fetch_model(out: Path, uri: str | None, address: str, folder: str) -> str:
    """Download a model into a folder. Returns where it is."""
    with _explained(out, uri):
        if uri is None:
            relocate(out)
        # This process is ours alone, and MLflow looks a model's address up in its global store.
        mlflow.set_tracking_uri(store := uri or sqlite_url(out / FILE_NAME))
        mlflow.set_registry_uri(store)
        is_a_run = address.startswith("runs:/") and "/" not in address.removeprefix("runs:/").strip("/")
        return str(
            mlflow.artifacts.download_artifacts(
                f"{address.rstrip('/')}/model" if is_a_run else address, dst_path=folder
            )
        )


@contextmanager
def _explained(out: Path, uri: str | None) -> Iterator[None]:
    """Whatever MLflow's trouble is, the work goes on. The innermost cause is the shortest and most telling."""
    try:
        yield
    except WorkbenchError as error:
        raise NotSent(str(error), cure_known=True) from None
    except Exception as outermost:
        cause: BaseException = outermost
        while (inner := cause.__cause__ or cause.__context__) is not None:
            cause = inner
        if uri is None and type(cause) is sqlite3.DatabaseError:
            raise NotSent(str(damaged(out / FILE_NAME, str(cause))), cure_known=True) from None
        text = redact(str(cause).partition("\n")[0] or type(cause).__name__)
        password = (uri or "").rpartition("@")[0].partition("://")[2].partition(":")[2]
        raise NotSent((text.replace(password, "***") if password else text)[:200]) from None
