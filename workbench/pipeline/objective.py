"""The tracked objective, for a user's own Optuna study."""

import threading
import uuid
import warnings
import weakref
from typing import TYPE_CHECKING, Any

from ..errors import WorkbenchError
from ..losses.base import Loss
from ..metrics.summary import Curves
from ..store.records import Job, Record
from ..tracking.outbox import NotSent, Outbox
from ..tuning.own_study import OwnTrial
from .folder import disk_errors
from .manifest import describe
from .prepare import prepare
from .tasks import Workspace, perform
from .tracker import start_outbox

if TYPE_CHECKING:
    from optuna import Trial

_THE_STUDYS_OWN = ("trials", "pruning", "pareto", "window", "storage", "scheduler", "jobs", "outer_folds")


class TrackedObjective:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._space = workspace.spaces["ks_tuned"]
        with disk_errors(workspace.experiment.out):
            workspace.experiment.out.mkdir(parents=True, exist_ok=True)
        # The user's study may be new or resumed, so each objective gets a parent run of its own.
        self._outbox = start_outbox(
            workspace.experiment, describe(workspace) | {"identity": uuid.uuid4().hex}
        )
        weakref.finalize(self, self._outbox.stop)
        self._unsent: list[tuple[Record, Curves | None, bool]] = []
        self._best = -1.0
        self._lock = threading.Lock()

    def __call__(self, trial: "Trial") -> float | list[float]:
        own = OwnTrial(trial)
        job = Job(self._workspace.splits[0].name, "trial", "ks_tuned", trial.number, own.suggest(self._space))
        record, items = perform(self._workspace, job, own.pruner)
        with self._lock:
            best = record.state == "complete" and (record.score or 0.0) > self._best
            self._best = (record.score or 0.0) if best else self._best
            self._unsent.append((record, items.get("curves"), best))
            self.flush()
        return own.conclude(record)

    def flush(self) -> None:
        """Send the trials that MLflow has not taken yet. Every trial does this by itself."""
        try:
            while self._unsent:
                self._outbox.submit(Outbox.send_trial, *self._unsent[0]).result()
                self._unsent.pop(0)
        except NotSent as error:
            warnings.warn(
                f"MLflow is not taking runs ({error}). Call flush() to send them later.", stacklevel=2
            )


def tracked_objective(source: Any, *, loss: Loss | None = None, **settings: Any) -> TrackedObjective:
    """An objective for `study.optimize`, to be maximised. It takes the arguments of `run`.

    Each trial is cross-validated on the development rows, reports to the study's pruner, and logs its
    metrics and plots to MLflow. The rows that `run` would hold out are never used.
    """
    workspace = prepare(source, loss, **settings)
    if ignored := [name for name in _THE_STUDYS_OWN if workspace.experiment.changed(name)]:
        raise WorkbenchError(
            f"{ignored[0]} would do nothing here, since your own study decides it. Remove it."
        )
    return TrackedObjective(workspace)
