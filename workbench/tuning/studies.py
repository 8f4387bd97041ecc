"""Records as Optuna trials."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from ..store.records import Record
from .space import Range

CALIBRATION_OBJECTIVE = "val_raw_calibration_error"
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@contextmanager
def quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


def directions(pareto: bool) -> list[Literal["maximize", "minimize"]]:
    return ["maximize", "minimize"] if pareto else ["maximize"]


def objectives(record: Record, pareto: bool) -> list[float]:
    assert record.score is not None
    return [record.score, record.metrics[CALIBRATION_OBJECTIVE]] if pareto else [record.score]


def distribution(bounds: Range) -> BaseDistribution:
    if isinstance(bounds.low, bool):
        return CategoricalDistribution(sorted({bounds.low, bounds.high}))
    if isinstance(bounds.low, int):
        return IntDistribution(bounds.low, int(bounds.high), log=bounds.log)
    return FloatDistribution(bounds.low, bounds.high, log=bounds.log)


def as_trial(record: Record, ranges: Mapping[str, Range], pareto: bool) -> FrozenTrial:
    distributions, params = {}, {}
    for name, bounds in ranges.items():
        value = type(bounds.low)(record.params[name])
        # The fixed first trials may lie outside ranges that the user has narrowed.
        if value in bounds or not (isinstance(value, bool) or (bounds.log and value <= 0)):
            wide = replace(bounds, low=min(bounds.low, value), high=max(bounds.high, value))
            distributions[name], params[name] = distribution(wide), value
    pruned = record.state == "pruned" and record.score is not None
    trial = optuna.trial.create_trial(
        state=_STATES[record.state],
        values=None if record.score is None else objectives(record, pareto),
        params=params,
        distributions=distributions,
        intermediate_values={int(record.metrics["rounds"]): record.score or 0.0} if pruned else {},
        user_attrs={"workbench": {"trial": record.number, "reason": record.reason} | record.metrics},
    )
    trial.datetime_start, trial.datetime_complete = map(
        datetime.fromtimestamp, (record.started, record.finished)
    )
    return trial


def study_in_memory(
    records: Iterable[Record], ranges: Mapping[str, Range], pareto: bool, **options: Any
) -> optuna.Study:
    with quiet():
        study = optuna.create_study(directions=directions(pareto), **options)
    study.add_trials(as_trial(record, ranges, pareto) for record in records)
    return study


def importances(records: Sequence[Record], ranges: Mapping[str, Range]) -> dict[str, float]:
    """Each parameter's share of what sets the best trials apart. Empty if there are too few trials to say."""
    scored = [replace(record, state="complete") for record in records if record.score is not None]
    scored.sort(key=lambda record: record.number)
    varied = {name: bounds for name, bounds in ranges.items() if bounds.low < bounds.high}
    inside = [r for r in scored if all(r.params[name] in bounds for name, bounds in varied.items())]
    if not varied or len({record.score for record in inside}) < 8:
        return {}
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    shares = optuna.importance.get_param_importances(
        study_in_memory(inside, varied, False), evaluator=evaluator
    )
    return {name: float(share) for name, share in shares.items()}
