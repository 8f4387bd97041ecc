"""New PDs for a shipped model, from later outcomes. Its ranking stays as it is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..arrays import Array, or_ones, take
from ..errors import WorkbenchError
from ..metrics.calibration import probability_metrics, row_log_loss
from ..metrics.intervals import Interval, interval_of, mean_of
from ..scoring.calibrator import Calibrator
from ..scoring.model import Model
from .calibration import fit_calibrator, with_mean_pd

FEWEST_FOR_SLOPE, _FEWEST_FOR_LEVEL, _FOLDS = 200, 10, 5
_UNCHANGED = Calibrator([0.0, 1.0], [0.0, 1.0])


class Refit(NamedTuple):
    """New log-odds = `shift` + `slope` × the old, and what that does for rows that it was not fitted to."""

    shift: float
    slope: float
    before: dict[str, float]
    after: dict[str, float]
    log_loss_change: Interval


def fit_recalibration(y: Array, log_odds: Array, weight: Array | None) -> Refit:
    """Fit the level, and the slope too if enough loans are bad. The gain is measured out of fold."""
    counted = np.flatnonzero(or_ones(weight, len(y)) > 0)
    y, log_odds, weight = y[counted], log_odds[counted], take(weight, counted)
    if (rarer := int(min(y.sum(), (~y).sum()))) < _FEWEST_FOR_LEVEL:
        raise WorkbenchError(
            f"These loans have {y.sum():,} bad and {(~y).sum():,} good, and a recalibration needs "
            f"{_FEWEST_FOR_LEVEL} of "
            "each. Bring more loans, or wait for their outcomes."
        )

    def fitted(rows: Array) -> Calibrator:
        own = take(weight, rows)
        if rarer >= FEWEST_FOR_SLOPE:
            return fit_calibrator(y[rows], log_odds[rows], own, straight=True)
        return with_mean_pd(_UNCHANGED, log_odds[rows], own, float(np.average(y[rows], weights=own)))

    fold, new = np.lexsort((np.random.default_rng(0).random(len(y)), y)).argsort() % _FOLDS, np.empty(len(y))
    for number in range(_FOLDS):
        new[fold == number] = fitted(fold != number)(log_odds[fold == number])
    old, (shift, at_one) = (
        expit(log_odds),
        fitted(np.arange(len(y))).calibrated_log_odds(np.array([0.0, 1.0])).tolist(),
    )
    change = interval_of(mean_of(row_log_loss(y, new) - row_log_loss(y, old), weight), None)
    slope = at_one - shift if rarer >= FEWEST_FOR_SLOPE else 1.0
    return Refit(
        shift, slope, probability_metrics(y, old, weight), probability_metrics(y, new, weight), change
    )


def recalibrated(model: Model, refit: Refit) -> Model:
    """The model with its new PDs. It approves the same applicants, unless its cut-off is a PD that breaks even."""

    def moved(pd: float) -> float:
        return float(expit(refit.shift + refit.slope * logit(pd)))

    cutoff, bins = model.cutoff, model.card.score_bins
    if cutoff is not None and model.card.cutoff_by != "profit":
        cutoff = moved(cutoff)
    heights = [refit.shift + refit.slope * height for height in model.calibrator.log_odds]
    return replace(model, calibrator=Calibrator(model.calibrator.knots, heights), cutoff=cutoff).with_card(
        mean_pd=None, score_bins=bins and replace(bins, edges=[moved(edge) for edge in bins.edges])
    )
