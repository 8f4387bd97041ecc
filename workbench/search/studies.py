"""Records as Optuna trials."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from ..store.manifest import Manifest, Range
from ..store.records import Record
from .space import CALIBRATION_OBJECTIVE

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
_COLUMNS = ("val_ks", "val_auc", "val_log_loss", "val_calibration_error", CALIBRATION_OBJECTIVE, "rounds")
_FEWEST_FOR_IMPORTANCE = 5
OURS = "workbench"
"""The user attribute that marks a trial as one of ours, and holds its number."""


@contextmanager
def quiet() -> Iterator[None]:
    """Without Optuna's log lines, or its warnings that a feature is experimental."""
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(level)


def directions(pareto: bool) -> list[Literal["maximize", "minimize"]]:
    """A study's directions. A Pareto study also minimises the raw calibration error."""
    return ["maximize", "minimize"] if pareto else ["maximize"]


def objectives(record: Record, pareto: bool) -> list[float]:
    """A trial's value in each of the `directions`."""
    assert record.score is not None
    return [record.score, record.metrics[CALIBRATION_OBJECTIVE]] if pareto else [record.score]


def name_objectives(study: optuna.Study, metric: str) -> None:
    """Label the objectives in Optuna's plots and tables."""
    with quiet():
        study.set_metric_names([f"val_{metric}", CALIBRATION_OBJECTIVE][: len(study.directions)])


def distribution(bounds: Range) -> BaseDistribution:
    """A range in Optuna's terms."""
    if bounds.choices:
        return CategoricalDistribution(bounds.choices)
    if isinstance(bounds.low, int):
        return IntDistribution(bounds.low, int(bounds.high), log=bounds.log)
    return FloatDistribution(bounds.low, bounds.high, log=bounds.log)


def as_trial(record: Record, ranges: Mapping[str, Range], pareto: bool) -> FrozenTrial:
    """A record as a finished Optuna trial, with its learning curve and its main metrics."""
    distributions, params = {}, {}
    for name, bounds in ranges.items():
        value = record.params[name] if bounds.choices else type(bounds.low)(record.params[name])
        if value in bounds:
            distributions[name], params[name] = distribution(bounds), value
        elif not bounds.choices and (value > 0 or not bounds.log):
            # The fixed first trials may lie outside ranges that the user has narrowed.
            wide = replace(bounds, low=min(bounds.low, value), high=max(bounds.high, value))
            distributions[name], params[name] = distribution(wide), value
    columns = {name: record.metrics[name] for name in _COLUMNS if name in record.metrics}
    trial = optuna.trial.create_trial(
        state=_STATES[record.state],
        values=None if record.score is None else objectives(record, pareto),
        params=params,
        distributions=distributions,
        intermediate_values={check.rounds: check.score for check in record.history},
        user_attrs={OURS: record.number} | columns | ({"reason": record.reason} if record.reason else {}),
        system_attrs={"fail_reason": record.reason}
        if record.state == "failed"
        else None,  # The dashboard shows it.
    )
    trial.datetime_start, trial.datetime_complete = map(
        datetime.fromtimestamp, (record.started, record.finished)
    )
    return trial


def as_shown(record: Record, manifest: Manifest) -> Record:
    """A trial for people to see. Optuna's best trial is its best complete one, so a reference shows as pruned."""
    if record.state == "complete" and (why := manifest.why_it_cannot_win(record)):
        return record.model_copy(update={"state": "pruned", "reason": f"a reference that cannot win: {why}"})
    return record


def study_in_memory(
    records: Iterable[Record], ranges: Mapping[str, Range], pareto: bool, **options: Any
) -> optuna.Study:
    """A study that holds these trials, under their numbers. `options` go to `optuna.create_study`."""
    with quiet():
        study = optuna.create_study(directions=directions(pareto), **options)
    trials = {record.number: as_trial(record, ranges, pareto) for record in records}
    absent = optuna.trial.create_trial(
        state=_STATES["failed"]
    )  # Such as one that a killed kernel left running.
    study.add_trials(trials.get(number, absent) for number in range(max(trials, default=-1) + 1))
    return study


def importances(records: Sequence[Record], ranges: Mapping[str, Range], pareto: bool) -> dict[str, float]:
    """Each parameter's share of what sets the best trials apart, as optuna-dashboard shows it.

    Give only the trials that can win. The result is empty if too few of them ran to their end.
    """
    complete = sorted(
        (record for record in records if record.state == "complete"), key=lambda record: record.number
    )
    if len({record.score for record in complete}) < _FEWEST_FOR_IMPORTANCE:
        return {}
    with warnings.catch_warnings(action="ignore"):
        shares = optuna.importance.get_param_importances(
            study_in_memory(complete, ranges, pareto),
            evaluator=optuna.importance.PedAnovaImportanceEvaluator(),
            target=lambda trial: -trial.values[0],  # It looks for low values of a target.
        )
    return {name: float(share) for name, share in shares.items()}
