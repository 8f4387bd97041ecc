"""One study's proposals, the same at any number of workers and across restarts.

Trial t is sampled and pruned from the fixed first trials and trials 0 to t − window alone, with a seed made from t.
"""

from typing import NamedTuple

from ..config.settings import Experiment
from ..errors import WorkbenchError
from ..store.records import Job, Record
from .pruning import CatchUpPruner
from .sampling import promising, spread_out
from .space import Space

_SPREAD_OUT, _SPREAD_OUT_IF_SHARED = 8, 12


class Proposal(NamedTuple):
    """A trial to run."""

    job: Job
    pruner: CatchUpPruner | None = None
    best_so_far: float = float("-inf")
    """A trial that ends at or below this score cannot be the winner."""


class Search:
    """The study that feeds one arm on one split.

    After the fixed first trials come some that are spread evenly over the ranges, and then Optuna's proposals. The
    even ones are the same on every split, so splits that share their fits train them once.
    """

    def __init__(
        self,
        split: str,
        arm: str,
        space: Space,
        experiment: Experiment,
        pareto: bool,
        shared: bool,
        given: bool = False,
    ) -> None:
        """`given` says that a user's own study ran the trials, whose numbers may have gaps."""
        self._given = given
        self.split, self.arm, self.space, self.experiment, self.pareto = split, arm, space, experiment, pareto
        self.trials = 1 if space.is_fixed else experiment.trials
        self.records: dict[int, Record] = {}
        self.unbroken = 0
        """Trials 0 to `unbroken` − 1 have all finished."""
        self._next = 0
        count = _SPREAD_OUT_IF_SHARED if shared else _SPREAD_OUT
        self._planned = [*space.first_trials, *spread_out(space.ranges, count)]

    @property
    def finished(self) -> bool:
        """Whether every trial has ended."""
        return self._given or self.unbroken >= self.trials

    @property
    def all_asked(self) -> bool:
        """Whether every trial has at least begun."""
        while self._next in self.records:
            self._next += 1
        return self._given or self._next >= self.trials

    def tell(self, record: Record) -> None:
        """Note a trial that has ended."""
        self.records[record.number] = record
        while self.unbroken in self.records:
            self.unbroken += 1

    def next_number(self) -> int | None:
        """The number of the trial that `ask` would give, or None if there is none or it must wait for earlier ones."""
        return None if self.all_asked or self._visible(self._next) > self.unbroken else self._next

    def ask(self) -> Proposal:
        """The next trial. Call it only when `next_number` gives one."""
        number, self._next = self._next, self._next + 1
        seen = [self.records[earlier] for earlier in range(self._visible(number))]
        seed = f"{self.experiment.seed}/{self.split}/{self.arm}/{number}"
        params = (
            self._planned[number]
            if number < len(self._planned)
            else promising(self.space, seen, self.pareto, seed)
        )
        job = Job(split=self.split, kind="trial", arm=self.arm, number=number, params=params)
        pruner = CatchUpPruner.after([record for record in seen if self._can_win(record)])
        if pruner is None or number < len(self.space.first_trials):
            return Proposal(job)
        return Proposal(job, pruner if self.experiment.pruning else None, pruner.bar)

    def candidates(self) -> list[Record]:
        """The finished trials that can win, in order."""
        finished = (
            self.records[number] for number in sorted(self.records) if self._given or number < self.trials
        )
        return list(filter(self._can_win, finished))

    def leader(self) -> Record | None:
        """The best finished trial so far that can win, the earliest on a tie."""
        return max(self.candidates(), key=lambda record: record.score or 0.0, default=None)

    def winner(self) -> Record:
        """The trial whose parameters the arm takes. It is inside the ranges, and never plain BCE for a loss."""
        if (best := self.leader()) is None:
            reasons = [record.reason for record in self.records.values() if record.reason]
            raise WorkbenchError(
                f"No trial for {self.arm} ran to its end"
                + (f": the first failed because {reasons[0]}" if reasons else "")
                + ". Check the features, the loss and its ranges, and run under a new --name."
            )
        return best

    def importances(self) -> dict[str, float]:
        """Of each parameter, among the trials that can win."""
        from .studies import importances

        return importances(self.candidates(), self.space.ranges, self.pareto)

    def _can_win(self, record: Record) -> bool:
        return record.state == "complete" and record.feasible and self.space.can_win(record.params)

    def _visible(self, number: int) -> int:
        first = len(self.space.first_trials)
        return max(0, number - self.experiment.window + 1, first if number >= first else 0)
