"""The metrics of how well a score tells bad loans from good ones."""

from ..metrics import estimates
from ..metrics.intervals import Estimate, class_gap
from ..metrics.smoothing import smoothed_ks
from .metric import Metric
from .sample import Sample, Score


class SmoothedKS(Metric):
    """KS in which a row near the cut-off counts in part."""

    title, kind, floor = "Smoothed KS", "ranking", 0.25

    def estimate(self, sample: Sample, score: Score) -> Estimate:
        return smoothed_ks(sample.y, score.ranking, sample.weight)


class KS(Metric):
    """max(TPR − FPR)."""

    title, kind, bounds, smoothed = "KS", "ranking", (0.0, 1.0), SmoothedKS()

    def estimate(self, sample: Sample, score: Score) -> Estimate:
        return estimates.plain_ks(sample.y, score.ranking, sample.weight)


class AUC(Metric):
    """The area under the ROC curve."""

    title, kind, bounds = "AUC", "ranking", (0.0, 1.0)

    def estimate(self, sample: Sample, score: Score) -> Estimate:
        return estimates.auc(sample.y, score.ranking, sample.weight)


class Gini(Metric):
    """2 × AUC − 1."""

    title, kind, bounds, compared = "Gini", "ranking", (-1.0, 1.0), False

    def estimate(self, sample: Sample, score: Score) -> Estimate:
        auc = estimates.auc(sample.y, score.ranking, sample.weight)
        return Estimate(2 * auc.value - 1, 2 * auc.influence)


class GapAtCutoff(Metric):
    """What KS is at a cut-off that was chosen on other rows."""

    title, kind, bounds, floor = "TPR − FPR at the cut-off", "cutoff", (-1.0, 1.0), 0.25

    def estimate(self, sample: Sample, score: Score) -> Estimate:
        return class_gap(sample.y, ~score.approved, sample.weight)
