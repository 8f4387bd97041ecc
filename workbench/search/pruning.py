"""When to abandon a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from ..store.records import Record

_FEWEST_ROUNDS = 20


@dataclass(frozen=True)
class CatchUpPruner:
    """Stops a trial early when it is unlikely to catch up with the best one.

    Suppose its AUC rose from 0.70 to 0.71 between rounds 30 and 60. Gains fade, so we assume that it can add half as
    much again, and stop it if the best finished trial is above 0.715. Comparing trials round by round would
    instead favour large steps and big trees, which only get there sooner.

    Attributes:
        bar: the best finished trial's score.
        warm_up: no trial is stopped before this round.
    """

    bar: float
    warm_up: float

    @classmethod
    def after(cls, rivals: Sequence[Record]) -> "CatchUpPruner | None":
        """The pruner that these finished trials set. Its warm-up is a quarter of their median length."""
        if not rivals:
            return None
        rounds = median(record.metrics["rounds"] for record in rivals)
        return cls(max(record.score or 0.0 for record in rivals), max(_FEWEST_ROUNDS, rounds / 4))

    def __call__(self, history: Mapping[int, float]) -> bool:
        """Whether to stop, given the validation score at each check so far."""
        rounds = max(history)
        if rounds < self.warm_up:
            return False
        now, halfway = max(history.values()), max(score for at, score in history.items() if 2 * at <= rounds)
        return now + (now - halfway) / 2 < self.bar
