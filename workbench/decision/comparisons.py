"""Each arm's held-out statistics, and the paired differences between arms."""

from functools import cache

import numpy as np

from ..arrays import Array
from ..metrics import estimates
from ..metrics.calibration import probability_metrics, row_log_loss
from ..metrics.curves import calibration_metrics
from ..metrics.intervals import Estimate, Interval, class_gap, interval_of, mean_of
from ..metrics.smoothing import ks_difference, smoothed_ks
from ..store.evaluation import Evaluation, HeldOut, Scores

_BOUNDS = {"ks": (0.0, 1.0), "gini": (-1.0, 1.0), "observed_over_expected": (0.0, np.inf)}


class Judge:
    """Measures scores on one set of held-out rows."""

    def __init__(self, rows: HeldOut, scores: dict[str, Scores]) -> None:
        self.rows, self.scores = rows, scores
        self.group = rows.borrower
        self._rare_row_share = 1 / min(rows.y.sum(), (~rows.y).sum())
        self._estimates = cache(self._estimate)

    def metrics(self, arm: str, has_raw_scores: bool = True) -> dict[str, float]:
        """An arm's own metrics, with 95% intervals for KS, Gini and observed over expected."""
        rows, own, known = self.rows, self.scores[arm], self._estimates(arm)
        bounded = {
            "ks": estimates.plain_ks(rows.y, own.order, rows.weight),
            "gini": Estimate(2 * known["auc"].value - 1, 2 * known["auc"].influence),
            "observed_over_expected": estimates.observed_over_expected(rows.y, own.pd, rows.weight),
        }
        metrics = {
            "ks": bounded["ks"].value,
            "ks_smoothed": known["ks"].value,
            "auc": known["auc"].value,
            "gini": bounded["gini"].value,
            "bad_rate": float(np.average(rows.y, weights=rows.weight)),
        }
        if has_raw_scores:
            metrics |= calibration_metrics(rows.y, own.margin, own.pd, rows.weight)
        else:
            metrics |= probability_metrics(rows.y, own.pd, rows.weight)
        metrics["ks_at_cutoff"] = known["ks_at_cutoff"].value
        for name, estimate in bounded.items():
            interval, (lowest, highest) = interval_of(estimate, self.group), _BOUNDS[name]
            metrics |= {f"{name}_low": max(interval.low, lowest), f"{name}_high": min(interval.high, highest)}
        return metrics

    def compare(self, arm: str, other: str) -> dict[str, Interval]:
        """One arm minus another: in KS, AUC, log loss, Brier score, and TPR − FPR at each arm's own cut-off."""
        own, theirs = self._estimates(arm), self._estimates(other)
        differences = {"ks": ks_difference(self.rows.y, own["ks"], theirs["ks"], self.group)}
        # The floors keep an interval from having no width, where two arms agree on every row. Each is the part of one
        # more rare row that could differ: much for a step at a cut-off, and little for a smooth measure.
        for name, floor in (("auc", 0.005), ("log_loss", 0.005), ("brier", 0.005), ("ks_at_cutoff", 0.25)):
            differences[name] = interval_of(
                own[name].minus(theirs[name]), self.group, floor * self._rare_row_share
            )
        return differences

    def delta_ks(self, score: Array, against: Array) -> Interval:
        """ΔKS between any two scores of these rows."""
        y, weight = self.rows.y, self.rows.weight
        return ks_difference(y, smoothed_ks(y, score, weight), smoothed_ks(y, against, weight), self.group)

    def _estimate(self, arm: str) -> dict[str, Estimate]:
        y, weight, own = self.rows.y, self.rows.weight, self.scores[arm]
        return {
            "ks": smoothed_ks(y, own.order, weight),
            "auc": estimates.auc(y, own.order, weight),
            "log_loss": mean_of(row_log_loss(y, own.pd), weight),
            "brier": mean_of((own.pd - y) ** 2, weight),
            "ks_at_cutoff": class_gap(y, own.above_cutoff, weight),
        }


def without_each_term(evaluation: Evaluation, arm: str) -> dict[str, Interval]:
    """An arm's KS without each of its terms, minus its KS with them all. Empty if it was not ablated."""
    if all(own != arm for own, _ in evaluation.ablations):
        return {}
    rows, whole, without = evaluation.ablated(arm)
    against = smoothed_ks(rows.y, whole, rows.weight)
    return {
        term: ks_difference(rows.y, smoothed_ks(rows.y, own, rows.weight), against, rows.borrower)
        for term, own in without.items()
    }
