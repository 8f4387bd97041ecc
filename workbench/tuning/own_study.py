"""The Optuna side of an objective that runs in a user's own study."""

import math
from collections.abc import Mapping
from typing import Any

import optuna

from ..errors import WorkbenchError
from ..models.training import Pruner
from ..store.records import Record
from .space import Space
from .studies import directions, objectives


class OwnTrial:
    def __init__(self, trial: optuna.Trial) -> None:
        given = [direction.name.lower() for direction in trial.study.directions]
        self.trial, self.pareto = trial, len(given) > 1
        if given != directions(self.pareto):
            raise WorkbenchError(
                'Create the study with direction="maximize", or with directions=["maximize", "minimize"] '
                "to add raw calibration error as a second objective."
            )

    def suggest(self, space: Space) -> dict[str, Any]:
        params: dict[str, Any] = {}
        for name, bounds in space.ranges.items():
            if isinstance(bounds.low, bool):
                params[name] = self.trial.suggest_categorical(name, sorted({bounds.low, bounds.high}))
            elif isinstance(bounds.low, int):
                params[name] = self.trial.suggest_int(name, bounds.low, int(bounds.high), log=bounds.log)
            else:
                params[name] = self.trial.suggest_float(name, bounds.low, bounds.high, log=bounds.log)
        return params

    @property
    def pruner(self) -> Pruner | None:
        return None if self.pareto else self._ask_pruner

    def conclude(self, record: Record) -> float | list[float]:
        """What the objective returns. NaN is how Optuna fails a trial and goes on."""
        for name, value in record.metrics.items():
            self.trial.set_user_attr(name, value)
        if record.state == "pruned":
            raise optuna.TrialPruned
        if record.state == "failed":
            self.trial.set_user_attr("reason", record.reason)
            return [math.nan] * 2 if self.pareto else math.nan
        values = objectives(record, self.pareto)
        return values if self.pareto else values[0]

    def _ask_pruner(self, history: Mapping[int, float]) -> bool:
        self.trial.report(history[max(history)], max(history))
        return self.trial.should_prune()
