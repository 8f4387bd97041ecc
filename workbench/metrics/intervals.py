"""95% intervals for differences between arms that scored the same rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import norm
from scipy.stats import t as student

from ..compiled import Array, compiled
from .calibration import row_log_loss
from .inputs import or_ones

COMPARED = ("ks", "auc", "log_loss", "brier", "ks_at_cutoff")
RESAMPLES = 2000
_FEWEST_RESAMPLES, _ROW_BUDGET = 500, 2e8


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float
    standard_error: float


class Scored(NamedTuple):
    margin: Array
    pd: Array
    cutoff: float


def bootstrap(
    y: Array, arms: Sequence[Scored], weight: Array | None, group: Array | None, seed: int
) -> Array:
    """The `COMPARED` metrics, shaped (resample, arm, metric). Resample 0 is the data as it stands.

    All arms see the same resamples, which draw whole groups. Above 100,000 rows there are fewer of them.
    """
    unit = np.arange(len(y)) if group is None else np.unique(group, return_inverse=True)[1]
    units, w = int(unit.max()) + 1, or_ones(weight, len(y))
    prepared = []
    for arm in arms:
        order = np.argsort(arm.margin)
        margin, bad, pd = arm.margin[order], y[order], arm.pd[order]
        ends = np.r_[margin[1:] != margin[:-1], True]
        kept = int(np.searchsorted(margin, arm.cutoff, "right"))
        prepared.append((unit[order], w[order], bad, ends, row_log_loss(bad, pd), (pd - bad) ** 2, kept))

    rng, drawn, results = np.random.default_rng(seed), np.ones(units, np.int32), []
    for _ in range(1 + int(np.clip(_ROW_BUDGET / len(y), _FEWEST_RESAMPLES, RESAMPLES))):
        results.append([_metrics(drawn, *columns) for columns in prepared])
        drawn = np.bincount(rng.integers(units, size=units), minlength=units).astype(np.int32)
    table: Array = np.array(results)
    return np.asarray(
        table[np.isfinite(table).all(axis=(1, 2))]
    )  # A resample that lacks a class says nothing.


def percentile_interval(differences: Array, units: int) -> Interval:
    """From one column of `bootstrap` minus another, stretched as Student's t asks when few units are drawn."""
    estimate, few = float(differences[0]), np.sqrt(units / (units - 1))
    stretch = few * student.ppf(0.975, units - 1) / norm.ppf(0.975)
    low, high = estimate + stretch * (np.quantile(differences[1:], [0.025, 0.975]) - estimate)
    return Interval(estimate, float(low), float(high), float(stretch * differences[1:].std()))


def corrected_t_interval(differences: Array, held_out_over_development: float) -> Interval:
    """Nadeau and Bengio's interval: folds share training rows, so 1/K grows by n_test / n_train.

    >>> round(corrected_t_interval(np.array([0.0, 0.01, 0.02]), 0.5).standard_error, 5)
    0.00913
    """
    folds, mean = len(differences), float(np.mean(differences))
    error = float(np.sqrt((1 / folds + held_out_over_development) * np.var(differences, ddof=1)))
    half = float(student.ppf(0.975, folds - 1)) * error
    return Interval(mean, mean - half, mean + half, error)


@compiled
def _metrics(
    drawn: Array, unit: Array, weight: Array, y: Array, ends: Array, log_loss: Array, brier: Array, kept: int
) -> tuple[float, float, float, float, float]:
    """Rows come sorted by margin. `ends` marks the last of each tie, and `kept` rows are under the cut-off."""
    w = np.empty(y.size)
    bads = goods = total_log_loss = total_brier = 0.0
    for i in range(y.size):
        w[i] = drawn[unit[i]] * weight[i]
        bads += w[i] * y[i]
        goods += w[i] * (1 - y[i])
        total_log_loss += w[i] * log_loss[i]
        total_brier += w[i] * brier[i]
    bad = good = bad_before = good_before = widest = pairs = at_cutoff = 0.0
    for i in range(y.size):
        bad += w[i] * y[i]
        good += w[i] * (1 - y[i])
        if ends[i]:
            gap = good * bads - bad * goods
            widest = max(widest, gap)
            pairs += (bad - bad_before) * (good + good_before) / 2
            bad_before, good_before = bad, good
            if i + 1 == kept:
                at_cutoff = gap
    both, total = bads * goods, bads + goods
    return widest / both, pairs / both, total_log_loss / total, total_brier / total, at_cutoff / both
