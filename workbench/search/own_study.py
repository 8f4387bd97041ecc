"""The Optuna side of an objective that runs in a user's own study."""

import math
import time
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from ..errors import WorkbenchError
from ..learners.training import Pruner
from ..metrics.curves import Check
from ..store.manifest import LossInfo
from ..store.records import Job, Record
from .space import Space
from .studies import directions, name_objectives, objectives

_ORIGIN, _BEHAVIOUR, _STARTED = "workbench_origin", "workbench_loss", "workbench_started"
INTERRUPTED = "it was interrupted"
_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


class Origin(NamedTuple):
    """What an objective's trials are trained on. Each trial carries it, so that a verdict can check it."""

    setting: str
    """A digest of the rows and the settings."""
    loss: LossInfo


class OwnTrial:
    """One trial of a user's study."""

    def __init__(self, trial: optuna.Trial, metric: str, origin: Origin) -> None:
        self.trial, self.pareto = trial, is_pareto(trial.study)
        _require_same_origin(trial.study, origin)
        self._reported: set[int] = set()
        self.started = time.time()
        """Names its run in MLflow. Two studies may share a trial's number, and a storage may round its time."""
        trial.set_user_attr(_ORIGIN, origin.setting)
        trial.set_user_attr(_BEHAVIOUR, f"{origin.loss.formula} {origin.loss.behaviour}")
        trial.set_user_attr(_STARTED, repr(self.started))
        if trial.study.metric_names is None:
            name_objectives(trial.study, metric)

    def suggest(self, space: Space) -> dict[str, Any]:
        """Ask the study's sampler for a point."""
        params: dict[str, Any] = {}
        for name, bounds in space.ranges.items():
            if bounds.choices:
                params[name] = self.trial.suggest_categorical(name, bounds.choices)
            elif isinstance(bounds.low, int):
                params[name] = self.trial.suggest_int(name, bounds.low, int(bounds.high), log=bounds.log)
            else:
                params[name] = self.trial.suggest_float(name, bounds.low, bounds.high, log=bounds.log)
        return params

    @property
    def pruner(self) -> Pruner | None:
        """Asks the study's pruner. Optuna cannot prune on two objectives."""
        return None if self.pareto else self._ask_pruner

    def conclude(self, record: Record) -> float | list[float]:
        """What the objective returns. NaN is how Optuna fails a trial and goes on."""
        for name, value in record.metrics.items():
            self.trial.set_user_attr(name, value)
        if not self.pareto:
            self._report({check.rounds: check.score for check in record.history})
        if record.state == "pruned":
            raise optuna.TrialPruned
        if record.state == "failed":
            self.trial.set_user_attr("reason", record.reason)
            # Optuna's own line says only that the value was NaN.
            warnings.warn(f"Trial {record.number} failed because {record.reason}.", stacklevel=2)
            return [math.nan] * 2 if self.pareto else math.nan
        values = objectives(record, self.pareto)
        return values if self.pareto else values[0]

    def _ask_pruner(self, history: Mapping[int, float]) -> bool:
        self._report(history)
        return self.trial.should_prune()

    def _report(self, history: Mapping[int, float]) -> None:
        for rounds in sorted(history.keys() - self._reported):
            self.trial.report(history[rounds], rounds)
            self._reported.add(rounds)


def _require_same_origin(study: optuna.Study, origin: Origin) -> None:
    now = f"{origin.loss.formula} {origin.loss.behaviour}"
    for trial in study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]):
        if trial.user_attrs.get(_BEHAVIOUR, now) != now:
            raise WorkbenchError(
                f"You edited {origin.loss.class_name}, or its ranges, after trial {trial.number} of this study. "
                "Start a new study, and give a new name=."
            )
        if trial.user_attrs.get(_ORIGIN, origin.setting) != origin.setting:
            raise WorkbenchError(
                f"Trial {trial.number} of this study came from an objective with other data or settings. Its value "
                "cannot be compared, and it may have seen the held-out rows. Start a new study."
            )


def require_own(study: optuna.Study, origin: Origin) -> None:
    """Refuse a study with a trial from other rows or settings, or from before the loss was edited."""
    _require_same_origin(study, origin)
    for trial in study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]):
        if trial.user_attrs.get(_ORIGIN) != origin.setting:
            raise WorkbenchError(
                f"Trial {trial.number} of this study did not come from this objective, with its data and settings, so "
                "it may have seen the held-out rows. Give a study that only this objective has run."
            )


def records_of(study: optuna.Study, job: Job, space: Space, origin: Origin) -> list[Record]:
    """The finished trials that came from this origin, as records of `job`'s split and arm."""
    return [
        _record(trial, job.model_copy(update={"params": {name: trial.params[name] for name in space.ranges}}))
        for trial in study.get_trials(deepcopy=False, states=list(_STATES))
        # One that lacks a parameter was interrupted before it began.
        if trial.user_attrs.get(_ORIGIN) == origin.setting and space.ranges.keys() <= trial.params.keys()
    ]


def _record(trial: FrozenTrial, job: Job) -> Record:
    assert trial.datetime_start is not None and trial.datetime_complete is not None
    attributes = trial.user_attrs
    history = [Check(*pair) for pair in sorted(trial.intermediate_values.items())]
    ending: dict[str, Any] = {
        "number": trial.number,
        "state": _STATES[trial.state],
        "started": float(attributes.get(_STARTED, trial.datetime_start.timestamp())),
        "finished": trial.datetime_complete.timestamp(),
        "history": history,
        "feasible": all(excess <= 0 for excess in trial.constraints.values()),
    }
    if trial.state == TrialState.FAIL:
        ending["reason"] = attributes.get("reason", INTERRUPTED)
    else:
        ending["metrics"] = {name: own for name, own in attributes.items() if isinstance(own, int | float)}
        complete = trial.state == TrialState.COMPLETE
        ending["score"] = trial.values[0] if complete else max(check.score for check in history)
    return Record.model_validate(job.model_dump() | ending)


def has_constraints(study: optuna.Study) -> bool:
    """Whether any trial so far has been given one."""
    return any(trial.constraints for trial in study.get_trials(deepcopy=False))


def is_pareto(study: optuna.Study) -> bool:
    """Whether the study has two objectives. It refuses one with the wrong directions."""
    given = [direction.name.lower() for direction in study.directions]
    if given != directions(len(given) > 1):
        raise WorkbenchError(
            'Create the study with direction="maximize", or with directions=["maximize", "minimize"] '
            "to add raw calibration error as a second objective."
        )
    return len(given) > 1
