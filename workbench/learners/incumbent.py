"""An existing score or grade. All that is learnt is its direction, and where its blanks and codes belong."""

import json
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri

from ..arrays import Array, or_ones
from ..config.settings import Boosting
from ..metrics.ranking import rank
from ..scoring.members import AdditiveReader
from ..scoring.profile import Profile
from .base import Growing, Learner, Recipe, Rows, Schedule, Setup
from .calibration import fit_calibrator

_PRIOR_ROWS = 10


class Incumbent(Learner, Growing):
    """The margin is the score on a normal scale, turned so that higher is riskier.

    The scale comes from the feature's profile, so every fold ranks the filled rows alike.
    """

    role, format, description = "incumbent", "additive", "the score in use today"

    def __init__(self, training: Rows, validation: Rows | None, setup: Setup) -> None:
        self._validation, self._start, feature = validation, setup.start_margin, setup.features[0]
        assert feature.profile is not None
        column, w = training.matrix[:, 0], or_ones(training.weight, len(training.y))
        filled, profile = ~np.isnan(column), feature.profile
        term: dict[str, Any] = {}
        if feature.levels is None:
            at, values = _normal_scale(profile)
            term["at"] = at.tolist()
        else:
            at = np.arange(len(feature.levels))
            shares = np.array(profile.shares) / sum(profile.shares)
            values = ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9))
        y, weight = training.y[filled], w[filled]
        # Rows without a score: the blanks, and then those at each special code.
        which = training.matrix[:, 1] if feature.codes else np.zeros(len(column))
        unscored = [~filled & (which == number) for number in range(len(feature.codes) + 1)]
        places = [0.0] * len(unscored)
        if y.any() and not y.all():
            if rank(y, column[filled], weight).auc < 0.5:
                values = -values
            if feature.levels is not None:
                values = _reordered(values, column[filled].astype(int), y, weight)
            curve = fit_calibrator(y, np.interp(column[filled], at, values), weight)
            reached = np.linspace(values.min() - 0.1, values.max() + 0.1, 200)
            prior = _PRIOR_ROWS * expit(self._start)
            rates = [
                (w[rows] @ training.y[rows] + prior) / (w[rows].sum() + _PRIOR_ROWS) for rows in unscored
            ]
            places = np.interp(logit(rates), curve.calibrated_log_odds(reached), reached).tolist()
        terms = [term | {"values": values.tolist(), "blank": places[0]}]
        if feature.codes:  # A code's score is blank too, so its own term moves it from the blanks' place.
            terms.append({"values": [place - places[0] for place in places], "blank": 0.0})
        # The start margin differs by fold, and would shuffle tied rows of different folds.
        self._text, self._columns = json.dumps({"intercept": -self._start, "terms": terms}), len(terms)

    def start(self, recipe: Recipe) -> Growing:
        return self

    @staticmethod
    def schedule(boosting: Boosting) -> Schedule:
        return Schedule(1, 1, 0)

    def grow(self, rounds: int) -> None:
        pass

    def validation_margin(self) -> Array:
        assert self._validation is not None
        return np.asarray(self._start + AdditiveReader(self._text).margin(self._validation.matrix, 1))

    def checkpoint(self) -> None:
        pass

    def export(self, checkpoint: None) -> tuple[str, Array]:
        return self._text, np.ones(self._columns)


def _normal_scale(profile: Profile) -> tuple[Array, Array]:
    """Points of a number, and its rank at each as a normal quantile."""
    reach = 100 * (profile.high - profile.low)  # Later scores may pass the range, and must not tie there.
    ranks = np.cumsum(profile.shares)[:-1] / sum(profile.shares)
    at = np.array([profile.low - reach, profile.low, *profile.edges, profile.high, profile.high + reach])
    values = np.r_[-6, -3.5, ndtri(ranks).clip(-3.4, 3.4), 3.5, 6]
    distinct = np.r_[np.diff(np.float32(at)) > 0, True]
    return at[distinct], values[distinct] + 1e-3 * np.arange(distinct.sum())


def _reordered(values: Array, codes: Array, y: Array, w: Array) -> Array:
    """Grades keep their alphabetical order, unless their bad rates clearly deny it, as with AAA, AA and A."""
    from scipy.optimize import isotonic_regression

    mass = np.bincount(codes, w, len(values)) + 1
    rates = (np.bincount(codes, w * y, len(values)) + np.average(y, weights=w)) / mass
    ordered = isotonic_regression(rates, weights=mass, increasing=values[0] < values[-1]).x
    gain = mass @ (rates * np.log(rates / ordered) + (1 - rates) * np.log((1 - rates) / (1 - ordered)))
    return (
        np.sort(values)[rates.argsort().argsort()]
        if 2 * gain > len(values) + 3 * np.sqrt(2 * len(values))
        else values
    )
