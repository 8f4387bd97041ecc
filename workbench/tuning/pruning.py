"""When to abandon a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from ..store.records import Record

_FEWEST_TRIALS, _FEWEST_ROUNDS = 2, 30


@dataclass(frozen=True)
class CannotReach:
    """Prune if the trial would stay under `bar` even by repeating the gain of its latter half.

    Comparing trials round by round would favour large steps and big trees, which only get there sooner.
    """

    bar: float
    warm_up: float

    @classmethod
    def after(cls, earlier: Sequence[Record]) -> "CannotReach | None":
        """The bar is the best complete trial, and the warm-up a quarter of the complete trials' median length."""
        complete = [record for record in earlier if record.state == "complete"]
        if len(complete) < _FEWEST_TRIALS:
            return None
        rounds = median(record.metrics["rounds"] for record in complete)
        return cls(max(record.score or 0.0 for record in complete), max(_FEWEST_ROUNDS, rounds / 4))

    def __call__(self, history: Mapping[int, float]) -> bool:
        rounds = max(history)
        if rounds < self.warm_up:
            return False
        now, halfway = max(history.values()), max(score for at, score in history.items() if 2 * at <= rounds)
        return now + (now - halfway) < self.bar
