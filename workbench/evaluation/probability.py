"""The metrics of how true a score's probabilities are."""

import math

import numpy as np

from ..metrics import estimates
from ..metrics.intervals import Estimate, mean_of
from .metric import Metric
from .sample import Sample, Score


class LogLoss(Metric):
    """The mean of −ln(the probability that was given to what happened)."""

    title, kind, bounds = "Log loss", "probability", (0.0, math.inf)

    def estimate(self, sample: Sample, score: Score) -> Estimate:
        given = np.where(sample.y, score.forecast, 1 - score.forecast)
        return mean_of(-np.log(np.maximum(given, 1e-15)), sample.weight)


class Brier(Metric):
    """The mean squared error."""

    title, kind, bounds = "Brier", "probability", (0.0, 1.0)

    def estimate(self, sample: Sample, score: Score) -> Estimate:
        return mean_of((score.forecast - sample.y) ** 2, sample.weight)


class ObservedOverExpected(Metric):
    """The bad rate over the mean PD."""

    title, kind, bounds, compared = "Observed / expected", "probability", (0.0, math.inf), False

    def estimate(self, sample: Sample, score: Score) -> Estimate:
        return estimates.observed_over_expected(sample.y, score.forecast, sample.weight)
