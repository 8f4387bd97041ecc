"""One study's proposals, the same at any number of workers and across restarts.

Trial t is sampled and pruned from trials 0 to t − window alone, by a sampler seeded from t.
"""

import heapq
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from optuna.samplers import TPESampler

from ..config import Experiment
from ..errors import WorkbenchError
from ..store.records import Job, Record
from .pruning import CannotReach
from .space import Space
from .studies import CALIBRATION_OBJECTIVE, distribution, study_in_memory

_RANDOM_TRIALS = 6
# The sampler sees only the best and the latest trials, so a late trial costs no more than an early one.
_BEST, _LATEST = 25, 50


class Search:
    def __init__(self, split: str, arm: str, space: Space, experiment: Experiment) -> None:
        self.split, self.arm, self.space, self.experiment = split, arm, space, experiment
        self.pareto = experiment.pareto and arm == "ks_tuned"
        self.records: dict[int, Record] = {}
        self.unbroken = 0
        """Trials 0 to `unbroken` − 1 have all finished."""
        self._next = 0

    @property
    def finished(self) -> bool:
        return self.unbroken >= self.experiment.trials

    def tell(self, record: Record) -> None:
        self.records[record.number] = record
        while self.unbroken in self.records:
            self.unbroken += 1

    def ask(self) -> tuple[Job, CannotReach | None] | None:
        """The next trial, or None if there is none or it must wait for earlier ones."""
        while self._next in self.records:
            self._next += 1
        number = self._next
        visible = max(0, number - self.experiment.window + 1)
        if number >= self.experiment.trials or visible > self.unbroken:
            return None
        self._next += 1
        if number < len(self.space.first_trials):
            return Job(self.split, "trial", self.arm, number, self.space.first_trials[number]), None
        seen = [self.records[earlier] for earlier in range(visible)]
        job = Job(self.split, "trial", self.arm, number, self._sample(number, seen))
        return job, CannotReach.after(seen) if self.experiment.pruning else None

    def winner(self) -> Record:
        """The best complete trial, the earliest on a tie. One outside the ranges wins only for want of others."""
        trials = [self.records[number] for number in range(self.experiment.trials)]
        complete = [record for record in trials if record.state == "complete"]
        if not complete:
            raise WorkbenchError(
                f"Every trial for {self.arm} failed, the first because {trials[0].reason}. "
                "Check the loss and its ranges, and run under a new --name."
            )
        return max(complete, key=lambda record: (self.space.holds(record.params), record.score))

    def _sample(self, number: int, seen: Sequence[Record]) -> dict[str, Any]:
        scored = [record for record in seen if record.score is not None]
        shown = scored[-_LATEST:] + heapq.nlargest(_BEST, scored, key=lambda record: record.score or 0.0)
        if self.pareto:
            shown += heapq.nsmallest(_BEST, scored, key=lambda record: record.metrics[CALIBRATION_OBJECTIVE])
        # A pruned trial counts at its best score so far.
        history = {r.number: replace(r, state="complete") for r in shown if self.space.holds(r.params)}
        seed = zlib.crc32(f"{self.experiment.seed}/{self.split}/{self.arm}/{number}".encode())
        study = study_in_memory(
            (history[earlier] for earlier in sorted(history)),
            self.space.ranges,
            self.pareto,
            sampler=TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS),
        )
        return study.ask({name: distribution(bounds) for name, bounds in self.space.ranges.items()}).params
