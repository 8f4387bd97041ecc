"""Fitting the calibrator."""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

from ..arrays import Array, or_ones
from ..scoring.calibrator import Calibrator

_KNOT_SHARES = (0.01, 0.15, 0.4, 0.65, 0.85, 0.95, 0.99)
_LEAST_SLOPE = 0.02  # Log-odds per standard deviation of the margin.
_BEND_PENALTY, _SLOPE_PENALTY = 3.0, 0.01
_CELLS = 256
_PRECISION = {"ftol": 1e-15, "gtol": 1e-9, "maxcor": 30}
_VARIANCE_LEFT = (0.4, 1.3)  # Beyond these, the model has learnt next to nothing and the estimate is noise.


def fit_calibrator(
    y: Array, margin: Array, weight: Array | None = None, straight: bool = False
) -> Calibrator:
    """Logistic regression on a broken line of the margin, with every slope positive.

    Bends are penalised by a fixed amount, so few rows give Platt scaling and many rows a free curve. A `straight` one
    has no bend.
    """
    w = or_ones(weight, len(y))
    w = w * w.sum() / np.sum(w**2)  # The total is now the effective number of rows.
    prior, spread = float(logit(np.average(y, weights=w))), float(margin.std())
    if spread < 1e-12:
        return Calibrator([float(margin[0]), float(margin[0]) + 1], [prior, prior + 1])
    knots = np.unique(np.quantile(margin, _KNOT_SHARES))
    knots = knots[np.r_[True, np.diff(knots) > 1e-3 * spread]]
    if len(knots) < 2 or straight:
        knots = np.array([margin.min(), margin.max()])

    cell = ((margin - margin.min()) / np.ptp(margin) * _CELLS).astype(np.int64)
    mass = np.bincount(cell, w)
    bad, position = (np.bincount(cell, w * values)[mass > 0] / mass[mass > 0] for values in (y, margin))
    mass = mass[mass > 0]

    pieces = len(knots) - 1
    within = np.clip(position[:, None], np.r_[-np.inf, knots[1:-1]], np.r_[knots[1:-1], np.inf])
    design = np.column_stack([np.ones(len(mass)), (within - knots[:-1]) / spread])
    slopes = np.eye(pieces + 1)[1:]
    penalty = np.vstack([np.sqrt(_BEND_PENALTY) * np.diff(slopes, axis=0), np.sqrt(_SLOPE_PENALTY) * slopes])

    def cost(coefficients: Array) -> tuple[float, Array]:
        """The penalised log loss of an average row, and its gradient."""
        log_odds = design @ coefficients
        penalties = penalty @ coefficients
        value = mass @ (np.logaddexp(0, log_odds) - bad * log_odds) + penalties @ penalties / 2
        gradient = design.T @ (mass * (expit(log_odds) - bad)) + penalty.T @ penalties
        return value / mass.sum(), gradient / mass.sum()

    start = np.r_[prior, np.full(pieces, _LEAST_SLOPE)]
    bounds = [(None, None)] + [(_LEAST_SLOPE, None)] * pieces
    fit = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=_PRECISION).x
    heights = fit[0] + np.r_[0, np.cumsum(fit[1:] * np.diff(knots) / spread)]
    return Calibrator(knots.tolist(), heights.tolist())


def for_steadier_margins(
    calibrator: Calibrator, margin: Array, weight: Array | None, left: float
) -> Calibrator:
    """Adapt the calibrator of single members' out-of-fold margins to a predictor with less noise.

    Calibration shrinks a margin by signal / (signal + noise). Averaging the members, or refitting on more rows, takes
    out noise and leaves the share `left` of the variance, so the result needs less shrinking by that factor. The level
    is then set so that the mean PD stays as it was.
    """
    centre = float(np.average(margin, weights=weight))
    left = float(np.clip(left, *_VARIANCE_LEFT))
    stretched = Calibrator(
        (centre + (np.array(calibrator.knots) - centre) * left).tolist(), calibrator.log_odds
    )
    mean_pd = float(np.average(calibrator(margin), weights=weight))
    return with_mean_pd(stretched, centre + (margin - centre) * np.sqrt(left), weight, mean_pd)


def with_mean_pd(calibrator: Calibrator, margin: Array, weight: Array | None, mean_pd: float) -> Calibrator:
    """Move a calibrator up or down until it gives these margins that mean PD."""
    log_odds = calibrator.calibrated_log_odds(margin)

    def excess(shift: float) -> float:
        return float(np.average(expit(log_odds + shift), weights=weight)) - mean_pd

    # At these shifts every PD is below the goal, or above it.
    goal = logit(mean_pd)
    shift = brentq(excess, goal - log_odds.max() - 1, goal - log_odds.min() + 1)
    return Calibrator(calibrator.knots, (np.array(calibrator.log_odds) + shift).tolist())
