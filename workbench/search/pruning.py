"""When to abandon a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from ..store.records import Record

_FEWEST_ROUNDS = 20


@dataclass(frozen=True)
class CatchUpPruner:
    """Stops a trial early when it is behind the best one, and unlikely to catch up.

    Suppose its AUC rose from 0.70 to 0.71 between rounds 30 and 60. Gains fade, so we assume that it can add half as
    much again, and stop it if the best finished trial ended above 0.715 and was above 0.71 by round 60. The first
    test alone would stop a trial that started well, and the second alone one with small steps.

    Attributes:
        bar: the best finished trial's score.
        pace: its score at each check, by round.
        warm_up: no trial is stopped before this round.
    """

    bar: float
    pace: Mapping[int, float]
    warm_up: float

    @classmethod
    def after(cls, rivals: Sequence[Record]) -> "CatchUpPruner | None":
        """The pruner that these finished trials set. Its warm-up is a quarter of their median length."""
        if not rivals:
            return None
        rounds = median(record.metrics["rounds"] for record in rivals)
        best = max(rivals, key=lambda record: record.score or 0.0)
        pace = {check.rounds: check.score for check in best.history}
        return cls(best.score or 0.0, pace, max(_FEWEST_ROUNDS, rounds / 4))

    def __call__(self, history: Mapping[int, float]) -> bool:
        """Whether to stop, given the validation score at each check so far."""
        rounds = max(history)
        if rounds < self.warm_up:
            return False
        now = max(history.values())
        halfway = max(score for at, score in history.items() if 2 * at <= rounds)
        rival = max((score for at, score in self.pace.items() if at <= rounds), default=self.bar)
        return now < rival and now + (now - halfway) / 2 < self.bar
