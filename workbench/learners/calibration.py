"""Fitting the calibrator."""

import numpy as np
from scipy.special import expit, logit

from ..arrays import Array, or_ones
from ..scoring.calibrator import Calibrator

_KNOT_SHARES = (0.01, 0.15, 0.4, 0.65, 0.85, 0.95, 0.99)
_LEAST_SLOPE = 0.02  # Log-odds per standard deviation of the margin.
_BEND_PENALTY, _SLOPE_PENALTY = 3.0, 0.01
_CELLS = 256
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
    lowest = np.r_[-np.inf, np.full(pieces, _LEAST_SLOPE)]

    def cost(fit: Array) -> float:
        z = design @ fit
        return float(np.sum(mass * (np.logaddexp(0, z) - bad * z)) + np.sum((penalty @ fit) ** 2) / 2)

    fit = np.r_[prior, lowest[1:]]
    for _ in range(50):  # Newton's method; each step is a least-squares problem with bounds.
        z = design @ fit
        root = np.sqrt(mass * np.maximum(expit(z) * expit(-z), 1e-9))
        goal = np.r_[root * z + mass * (bad - expit(z)) / root, np.zeros(len(penalty))]
        step = _least_squares(np.vstack([design * root[:, None], penalty]), goal, lowest) - fit
        while cost(fit + step) > cost(fit) and np.abs(step).max() > 1e-8:
            step /= 2
        fit += step
        if np.abs(step).max() < 1e-6:
            break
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
    log_odds, shift = calibrator.calibrated_log_odds(margin), 0.0
    for _ in range(30):  # Newton's method, in steps too short to overshoot far.
        p = expit(log_odds + shift)
        step = (mean_pd - np.average(p, weights=weight)) / max(np.average(p * (1 - p), weights=weight), 1e-9)
        shift += np.clip(step, -1, 1)
        if abs(step) < 1e-7:
            break
    return Calibrator(calibrator.knots, (np.array(calibrator.log_odds) + shift).tolist())


def _least_squares(design: Array, goal: Array, lowest: Array) -> Array:
    free = np.linalg.lstsq(design, goal)[0]
    if (free >= lowest).all():
        return np.asarray(free)
    from scipy.optimize import lsq_linear

    return np.asarray(lsq_linear(design, goal, (lowest, np.inf), "bvls").x)
