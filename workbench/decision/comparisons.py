"""Each arm's held-out statistics, and the paired differences between arms."""

from functools import cache

import numpy as np

from ..arrays import Array
from ..metrics import estimates
from ..metrics.calibration import probability_metrics, row_log_loss
from ..metrics.curves import calibration_metrics
from ..metrics.intervals import Estimate, Interval, class_gap, interval_of, mean_of
from ..metrics.smoothing import Ranked, ks_difference, ranked
from ..store.evaluation import HeldOut, Scores


class Judge:
    """Measures scores on one set of held-out rows."""

    def __init__(self, rows: HeldOut, scores: dict[str, Scores]) -> None:
        self.rows, self.scores = rows, scores
        self._group = None if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
        # Two arms that agree on every row might still differ by one row of the rarer class.
        self._one_row = 0.5 / min(rows.y.sum(), (~rows.y).sum())
        self._estimates = cache(self._estimate)
        self._ranked = cache(lambda arm: self.rank(self.scores[arm].order))

    def metrics(self, arm: str, has_raw_scores: bool = True) -> dict[str, float]:
        """An arm's own metrics, with 95% intervals for KS, Gini and observed over expected."""
        rows, own, known = self.rows, self.scores[arm], self._estimates(arm)
        if has_raw_scores:
            metrics = calibration_metrics(rows.y, own.margin, own.pd, rows.weight)
        else:
            metrics = probability_metrics(rows.y, own.pd, rows.weight)
        bounded = {
            "ks": estimates.plain_ks(rows.y, own.order, rows.weight),
            "gini": Estimate(2 * known["auc"].value - 1, 2 * known["auc"].influence),
            "observed_over_expected": estimates.observed_over_expected(rows.y, own.pd, rows.weight),
        }
        first = {"ks": bounded["ks"].value, "auc": known["auc"].value, "gini": bounded["gini"].value}
        metrics = first | metrics | {"ks_at_cutoff": known["ks_at_cutoff"].value}
        for name, estimate in bounded.items():
            interval = interval_of(estimate, self._group)
            top = np.inf if name == "observed_over_expected" else 1.0
            metrics |= {
                f"{name}_low": max(interval.low, -1.0 if name == "gini" else 0.0),
                f"{name}_high": min(interval.high, top),
            }
        return metrics

    def compare(self, arm: str, other: str) -> dict[str, Interval]:
        """One arm minus another: in KS, AUC, log loss, Brier score, and TPR − FPR at each arm's own cut-off."""
        own, theirs = self._estimates(arm), self._estimates(other)
        return {"ks": self.ks_difference(self._ranked(arm), self._ranked(other))} | {
            name: self._interval(own[name].minus(theirs[name]), 0.5 if name == "ks_at_cutoff" else 0.01)
            for name in own
        }

    def rank(self, score: Array) -> Ranked:
        """Any score of these rows, ready for `ks_difference`."""
        return ranked(self.rows.y, score, self.rows.weight, self.rows.fold)

    def ks_difference(self, one: Ranked, other: Ranked) -> Interval:
        """The estimate of the true ΔKS."""
        return self._interval(ks_difference(self.rows.y, one, other, self.rows.weight), 0.5)

    def _interval(self, difference: Estimate, floor: float) -> Interval:
        return interval_of(difference, self._group, self.rows.fold, floor * self._one_row)

    def _estimate(self, arm: str) -> dict[str, Estimate]:
        y, weight, own = self.rows.y, self.rows.weight, self.scores[arm]
        return {
            "auc": estimates.auc(y, own.order, weight),
            "log_loss": mean_of(row_log_loss(y, own.pd), weight),
            "brier": mean_of((own.pd - y) ** 2, weight),
            "ks_at_cutoff": class_gap(y, own.above_cutoff, weight),
        }
