"""The Optuna side of an objective that runs in a user's own study."""

import math
from collections.abc import Mapping
from typing import Any

import optuna
from optuna.trial import TrialState

from ..errors import WorkbenchError
from ..learners.training import Pruner
from ..metrics.curves import Check
from ..store.records import Job, Record
from .space import Space
from .studies import directions, name_objectives, objectives

_ORIGIN = "workbench_origin"
_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


class OwnTrial:
    """One trial of a user's study. `origin` tells the rows and settings that it is trained on from any others."""

    def __init__(self, trial: optuna.Trial, metric: str, origin: str) -> None:
        self.trial, self.pareto = trial, _is_pareto(trial.study)
        self._reported: set[int] = set()
        trial.set_user_attr(_ORIGIN, origin)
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


def records_of(
    study: optuna.Study, split: str, arm: str, space: Space, origin: str
) -> tuple[list[Record], bool]:
    """The study's finished trials as records, numbered from 0; and whether it has two objectives."""
    records: list[Record] = []
    for trial in study.get_trials(deepcopy=False, states=list(_STATES)):
        attributes, state = trial.user_attrs, _STATES[trial.state]
        if state != "failed" and attributes.get(_ORIGIN) != origin:
            raise WorkbenchError(
                f"Trial {trial.number} of this study did not come from this objective, with its data and settings, so "
                "it may have seen the held-out rows. Give a study that only this objective has run."
            )
        if not space.ranges.keys() <= trial.params.keys():
            continue  # Interrupted before it began.
        history = [Check(*pair) for pair in sorted(trial.intermediate_values.items())]
        metrics = {name: value for name, value in attributes.items() if isinstance(value, int | float)}
        job = Job(
            split=split,
            kind="trial",
            arm=arm,
            number=len(records),
            params={n: trial.params[n] for n in space.ranges},
        )
        assert trial.datetime_start is not None and trial.datetime_complete is not None
        ending = {
            "state": state,
            "started": trial.datetime_start.timestamp(),
            "finished": trial.datetime_complete.timestamp(),
            "score": None
            if state == "failed"
            else trial.values[0]
            if state == "complete"
            else max(c.score for c in history),
            "metrics": {} if state == "failed" else metrics,
            "history": history,
            "reason": attributes.get("reason", "it was interrupted") if state == "failed" else None,
        }
        records.append(Record.model_validate(job.model_dump() | ending))
    return records, _is_pareto(study)


def _is_pareto(study: optuna.Study) -> bool:
    given = [direction.name.lower() for direction in study.directions]
    if given != directions(len(given) > 1):
        raise WorkbenchError(
            'Create the study with direction="maximize", or with directions=["maximize", "minimize"] '
            "to add raw calibration error as a second objective."
        )
    return len(given) > 1
