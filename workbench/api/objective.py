"""The tracked objective, for a user's own Optuna study and for trying weights by hand."""

import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import take
from ..config.settings import USUAL_HOLDOUT, check_name
from ..config.sources import resolve
from ..errors import WorkbenchError, in_python_terms, suggest
from ..experiment.description import describe, describe_loss, origin_of
from ..experiment.prepare import prepare_request
from ..experiment.tasks import Step, perform
from ..experiment.workspace import Workspace
from ..learners.training import Pruner
from ..losses.base import parameters
from ..metrics.curves import Curves
from ..scoring.stored import require_outside_models
from ..session.helpers import Helpers
from ..session.progress import Progress, notebook_bar
from ..session.running import OwnStudy, run_workspace
from ..store.folder import disk_errors
from ..store.ledger import Outcome
from ..store.records import Job, Record
from ..tracking.publication import OwnRuns
from ..tracking.sender import NotSent, Sender, tracking_address
from .notebook import Attempt, sliders
from .results import Results
from .run import sigterm_interrupts
from .sweep import Sweep

if TYPE_CHECKING:
    from optuna import Study, Trial

_THE_STUDYS_OWN = ("trials", "pruning", "pareto", "window", "storage", "scheduler", "jobs", "outer_folds")


class TrackedObjective:
    """One loss on one table's development rows. `tracked_objective` makes it.

    Nothing here touches the held-out rows, until `verdict`.
    """

    def __init__(self, workspace: Workspace, loss_class: type) -> None:
        from ..search.own_study import Origin

        experiment, manifest = workspace.experiment, describe(workspace, own_study=True)
        self._workspace, self._origin = workspace, Origin(origin_of(manifest), manifest.losses[0])
        self._loss_class = loss_class
        self._arm = workspace.arm(*manifest.named("tuned"))
        self._baseline = workspace.arm(*manifest.named("baseline"))
        assert self._arm.space is not None and self._arm.loss is not None
        self._space, self._loss = self._arm.space, self._arm.loss
        self._lines = [self._baseline.info, self._arm.info]
        require_outside_models(experiment.out)
        with disk_errors(experiment.out):
            experiment.out.mkdir(parents=True, exist_ok=True)
        uri = tracking_address(experiment.tracking_uri)
        self._sender = Sender()
        weakref.finalize(self, self._sender.close)
        self._sender.open(experiment.out.resolve(), uri, manifest)
        self._unsent: list[OwnRuns] = []
        self._tries = 0
        self._study: Study | None = None
        self._lock = threading.RLock()

    def __call__(self, trial: "Trial") -> float | list[float]:
        """Run one trial: cross-validate its weights, report to the study's pruner, and log it to MLflow."""
        from ..search.own_study import INTERRUPTED, OwnTrial

        self._require_unedited()
        own = OwnTrial(trial, self._workspace.criterion.key, self._origin)
        job = self._job(self._arm.name, trial.number, own.suggest(self._space))
        try:
            record, items = self._train(job, own.pruner)
            self._track(trial.study, record.model_copy(update={"started": own.started}), items.get("curves"))
        except KeyboardInterrupt:  # Optuna will fail the trial, so MLflow must too.
            stopped = Record(
                **dict(job), state="failed", reason=INTERRUPTED, started=own.started, finished=time.time()
            )
            self._track(trial.study, stopped, None)
            raise
        return own.conclude(record)

    @in_python_terms
    def evaluate(self, **params: Any) -> Attempt:
        """Train once with these weights, and log the run to MLflow.

        Args:
            params: any of the loss's parameters, such as `ks_weight=1.5`. The others keep their defaults.

        Returns:
            The validation metrics beside BCE's. In a notebook it shows KS, calibration and the score distribution.
        """
        attempt = self._attempt(params)
        self.flush()
        return attempt

    def explore(self) -> Any:
        """`evaluate` with a slider for each parameter. It returns a widget, and needs the `notebooks` extra."""
        start = self._space.first_trials[0] | {
            name: own.low for name, own in self._space.ranges.items() if own.low == own.high
        }
        return sliders(self._space.ranges, start, self._attempt, self.flush)

    @in_python_terms
    def sweep(
        self,
        *,
        jobs: int | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        on_notice: Callable[[str], None] = warnings.warn,
    ) -> Sweep:
        """Map the loss on the development rows: each weight along its range, against BCE. Calling it again resumes.

        Args:
            jobs, on_progress, on_notice: as for `run`.

        Returns:
            The points as `table`. In a notebook it shows what was found, and the plots.
        """
        from ..session.sweeping import sweep_workspace

        experiment = self._workspace.experiment.model_copy(update={"jobs": jobs})
        with sigterm_interrupts(), closing(Helpers(experiment, on_notice)) as helpers:
            workspace = replace(self._workspace, experiment=experiment)
            return Sweep(*sweep_workspace(workspace, helpers, on_progress or notebook_bar(), on_notice))

    @in_python_terms
    def verdict(
        self,
        study: "Study",
        *,
        name: str | None = None,
        jobs: int | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        on_notice: Callable[[str], None] = warnings.warn,
    ) -> Results:
        """Test your study's best feasible trial on the held-out rows, which it never saw, and write the full report.

        BCE gets a study with as many trials as yours. Calling this again after more trials is another look at the rows.

        Args:
            study: one that this objective has run, or an objective with the same data and settings.
            name: the experiment's folder, if not the objective's own name.
            jobs, on_progress, on_notice: as for `run`.
        """
        from ..search.own_study import is_pareto, require_own

        self._require_unedited()
        require_own(study, self._origin)
        trials, pareto = self._finished(study), is_pareto(study)
        candidates = [one for one in trials if one.state == "complete" and self._space.can_win(one.params)]
        if not candidates:
            raise WorkbenchError(
                "The study has no complete trial, other than plain BCE. Run study.optimize(objective) first."
            )
        if not any(trial.feasible for trial in candidates):
            raise WorkbenchError(
                "No complete trial of the loss keeps the study's constraints, so there is none to test. Run more "
                "trials, or loosen a constraint."
            )
        changes = {"trials": len(trials), "pareto": pareto, "pruning": not pareto, "jobs": jobs}
        experiment = self._workspace.experiment.model_copy(
            update=changes | ({"name": check_name(name)} if name else {})
        )
        self._unsent.append(OwnRuns(trials, {}, self._references))
        self.flush()
        with sigterm_interrupts(), closing(Helpers(experiment, on_notice)) as helpers:
            workspace = replace(self._workspace, experiment=experiment)
            run_workspace(
                workspace,
                helpers,
                on_progress or notebook_bar(),
                on_notice,
                OwnStudy(trials, self._references),
            )
        return Results(experiment.out / experiment.name)

    def flush(self) -> None:
        """Send the runs that MLflow has not taken yet. Every trial and try does this by itself.

        After a study with constraints, it also marks the winner, if the last trial may be that.
        """
        with self._lock:
            if self._study is not None:
                self._unsent.append(OwnRuns(self._finished(self._study), {}, self._references))
                self._study = None
            self._send()

    def _send(self) -> None:
        with self._lock:
            try:
                while self._unsent:
                    self._sender.call("send_own", self._unsent[0])
                    self._unsent.pop(0)
            except NotSent as error:
                warnings.warn(
                    f"MLflow is not taking runs ({error}). Call flush() to send them later.", stacklevel=3
                )

    def _attempt(self, params: Mapping[str, Any]) -> Attempt:
        known = [*self._space.ranges, *(name for name in parameters(self._loss) if name != "name")]
        if unknown := [name for name in params if name not in known]:
            raise WorkbenchError(f"The loss has no parameter {unknown[0]!r}. {suggest(unknown[0], known)}")
        self._require_unedited()
        with self._lock:
            record, items = self._train(
                self._job(self._arm.name, self._tries, self._space.first_trials[0] | dict(params)),
                scores=True,
            )
            self._tries += 1
            self._unsent.append(
                OwnRuns([record], {record.started: items.get("curves")}, self._references, "try")
            )
        if record.state == "failed":
            raise WorkbenchError(f"These weights gave no model: {record.reason}. Try milder ones.")
        return Attempt(self._lines, [self._reference, Outcome(record, items)], self._out_of_fold(items))

    def _out_of_fold(self, items: Mapping[str, Any]) -> Any:
        split = self._workspace.splits[0]
        rows = np.concatenate([fold.validation for fold in self._workspace.searched(split)[1]])
        rows, dataset = rows if split.sample is None else split.sample.rows[rows], self._workspace.dataset
        columns = {"y": dataset.y[rows].astype(np.int8), "margin": items["margin"], "pd": items["pd"]}
        if (weight := items["weight"]) is not None:
            columns["weight"] = weight
        return pd.DataFrame(columns, pd.Index(take(dataset.source_rows, rows), name="row")).sort_index()

    def _require_unedited(self) -> None:
        """A notebook may have redefined the loss's class, or a function or a constant that it uses."""
        made_as = self._loss_class
        redefined = getattr(sys.modules.get(made_as.__module__), made_as.__qualname__, made_as) is not made_as
        if redefined or self._origin.loss.was_edited(describe_loss(self._arm)):
            raise WorkbenchError(
                f"You edited {self._origin.loss.class_name} after making this objective. Make a new objective. If "
                "the loss now computes something else, also start a new study, and give a new name=."
            )

    def _finished(self, study: "Study") -> list[Record]:
        from ..search.own_study import records_of

        return records_of(study, self._job(self._arm.name, 0, {}), self._space, self._origin)

    def _track(self, study: "Study", record: Record, curves: Curves | None) -> None:
        """Send a trial. The study's others go with it, since an interrupt or a restart may have lost some."""
        from ..search.own_study import has_constraints

        with self._lock:
            trials = [*self._finished(study), record]
            # Its constraints are set only after it returns, so it cannot yet be called the best.
            pending = record.started if has_constraints(study) else None
            self._unsent.append(OwnRuns(trials, {record.started: curves}, self._references, pending=pending))
            self._study = study
            self._send()

    def _job(self, arm: str, number: int, params: dict[str, Any]) -> Job:
        return Job(split=self._workspace.splits[0].name, kind="trial", arm=arm, number=number, params=params)

    def _train(self, job: Job, pruner: Pruner | None = None, scores: bool = False) -> Outcome:
        return perform(self._workspace, [Step(job, pruner, export_above=float("inf"), keep_margin=scores)])[
            0
        ][0]

    @cached_property
    def _reference(self) -> Outcome:
        outcome = self._train(self._job(self._baseline.name, 0, {}))
        if outcome.record.state == "failed":
            raise WorkbenchError(f"BCE could not be trained: {outcome.record.reason}. Check the features.")
        return outcome

    @cached_property
    def _references(self) -> list[Curves]:
        """BCE and the default weights set the axes that all of this objective's runs share."""
        outcomes = self._reference, self._train(self._job(self._arm.name, 0, self._space.first_trials[0]))
        return [outcome.items["curves"] for outcome in outcomes if outcome.items]


@in_python_terms
def tracked_objective(source: Any, *, loss: Any = None, **settings: Any) -> TrackedObjective:
    """An objective for `study.optimize`, to be maximised.

    Each trial is cross-validated on the development rows, reports to the study's pruner, and logs its metrics and
    plots to MLflow. A quarter of the rows, or what `holdout` or `test` says, is kept back for `verdict`.

    Args:
        source: a DataFrame, or the path of a table or of a TOML experiment file.
        loss: one built-in loss's name, a `Loss` of your own, or one of hscredit's. The default is "ks".
        settings: those of `run`, except the ones that your own study decides, such as `trials`.
    """
    request = resolve(source, settings | {"loss": loss})
    experiment = request.experiment
    if ignored := [name for name in _THE_STUDYS_OWN if experiment.changed(name)]:
        raise WorkbenchError(
            f"{ignored[0]} would do nothing here, since your own study decides it. Remove it."
        )
    if len(request.losses) != 1 or not experiment.has_studies:
        raise WorkbenchError("An objective tunes one loss. Make one for each, or compare several with run().")
    holdout = None if experiment.test else experiment.holdout or USUAL_HOLDOUT
    workspace = prepare_request(
        request._replace(experiment=experiment.model_copy(update={"holdout": holdout}))
    )
    for note in workspace.notes:
        warnings.warn(note, stacklevel=2)
    return TrackedObjective(workspace, type(request.losses[0]))
