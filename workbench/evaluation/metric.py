"""What a metric must give. Its interval and its paired differences follow from that."""

import math
from abc import ABC, abstractmethod
from typing import Literal

from ..metrics.intervals import Estimate, Interval
from .sample import Sample, Score

Kind = Literal["ranking", "probability", "cutoff"]


class Metric(ABC):
    """A figure of one score on one sample."""

    title: str
    kind: Kind
    """The part of a score that it reads. A score without that part has no such figure."""
    bounds = (-math.inf, math.inf)
    compared = True
    """Whether two scores get a paired difference in it."""
    smoothed: "Metric | None" = None
    """What that difference is taken of, if the figure itself is too noisy."""
    floor = 0.005
    """A difference's least standard error, as a part of one row of the rarer class.

    Two scores that agree on every row might still differ on the next. That counts for much in a step at a cut-off, and
    for little in a smooth measure.
    """

    @abstractmethod
    def estimate(self, sample: Sample, score: Score) -> Estimate:
        """The figure, and each row's influence on it."""

    def difference(self, sample: Sample, one: Estimate, other: Estimate) -> Interval:
        """One score's estimate minus another's, with its 95% interval."""
        rarer = min(sample.y.sum(), (~sample.y).sum())
        return sample.interval(one.minus(other), self.floor / rarer)

    def applies_to(self, score: Score) -> bool:
        """Whether the score has what it reads."""
        return {"ranking": score.ranking, "probability": score.pd, "cutoff": score.cutoff}[
            self.kind
        ] is not None
