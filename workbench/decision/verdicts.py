"""The rules: from intervals to a verdict, a recommendation and advice."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from ..metrics.intervals import Interval
from .summary import Advice, Verdict

Lead = Callable[[str, str], Interval]
"""Gives one arm's gain over another, in the judge's unit."""

_Z = float(ndtri(0.975))
_MOST_TIMES_THE_ROWS = 25
ADVISED_REPEATS, _LEFT_BY_REPEATS = 5, 0.8
"""The share of an interval's width that those repeats are promised to leave. reports/judges.md measures it."""


def verdict_of(gain: Interval, min_gain: float, losses: int = 1) -> Verdict:
    """The first rule that holds.

    Args:
        gain: a tuned loss minus the baseline.
        min_gain: the smallest gain that is worth having.
        losses: how many are tested. `better` then needs a wider interval to clear 0 (Bonferroni), so that trying more
            losses does not make a false gain likelier.
    """
    if gain.high < 0:
        return "worse"
    if gain.high < min_gain:
        return "no_gain"
    stretch = ndtri(1 - 0.025 / losses) / _Z
    return "better" if gain.estimate > stretch * (gain.estimate - gain.low) else "inconclusive"


def recommend(
    baseline: str,
    control: str,
    control_gain: Interval,
    verdicts: Mapping[str, Verdict],
    over_control: Mapping[str, Interval],
) -> str:
    """The arm to ship. Anything but the untuned baseline needs evidence from the held-out rows.

    Args:
        baseline, control: the untuned and the tuned BCE arm.
        control_gain: the control's lead over the baseline.
        verdicts: by tuned loss.
        over_control: each tuned loss's lead over the control.
    """
    leads = {arm: over_control[arm].estimate for arm, verdict in verdicts.items() if verdict == "better"}
    if leads and max(leads.values()) >= 0:
        return max(leads, key=lambda arm: leads[arm])
    # A loss that is better and still behind the control is evidence for the control too.
    return control if control_gain.low > 0 or (leads and control_gain.estimate > 0) else baseline


def beats_chance(metrics: Mapping[str, float], arms: int) -> bool:
    """Whether an arm's Gini is above 0 beyond chance, allowing for how many `arms` had a try (Bonferroni)."""
    return bool(metrics["gini"] > ndtri(1 - 0.025 / arms) / _Z * (metrics["gini"] - metrics["gini_low"]))


def detectable_gain(gain: Interval) -> float:
    """The true gain that these rows would show four times in five."""
    return gain.half_width + float(ndtri(0.8)) * gain.standard_error


def what_repeats_would_settle(gain: Interval, min_gain: float, tested: tuple[int, int]) -> Advice | None:
    """The advice to repeat, if the narrower interval would give a verdict around today's estimate."""
    half = _LEFT_BY_REPEATS * gain.half_width
    narrower = Interval(gain.estimate, gain.estimate - half, gain.estimate + half, half / _Z)
    if verdict_of(narrower, min_gain) == "inconclusive":
        return None
    return Advice(action="repeats", rows=tested[0], bad=tested[1], half_width=half)


def what_would_settle(
    gain: Interval, min_gain: float, tested: tuple[int, int], untested: tuple[int, int]
) -> Advice:
    """How to narrow an inconclusive interval, if that is worth it.

    The goal is a half-width of `min_gain`, and at most two thirds of today's. It does not depend on the estimate,
    which is mostly noise.

    Args:
        gain: the interval.
        min_gain: the smallest gain that is worth having.
        tested: the held-out rows, and how many are bad.
        untested: the further rows that cross-fitting would test, and how many are bad. (0, 0) if it cannot be used.
    """
    half = gain.half_width
    if gain.high < 2 * min_gain:  # Even the best case is barely worthwhile.
        return Advice(action="stop", rows=tested[0], bad=tested[1], half_width=half)
    if untested[0]:
        rows, bad = tested[0] + untested[0], tested[1] + untested[1]
        # Not the square root: more rows are smoothed less, and each fold has models of its own.
        return Advice(action="cross_fit", rows=rows, bad=bad, half_width=half * (tested[0] / rows) ** 0.25)
    goal = min(min_gain or half, half / 1.5)
    times = (half / goal) ** 2
    rows, bad = (int(float(f"{count * times:.2g}")) for count in tested)
    return Advice(
        action="stop" if times > _MOST_TIMES_THE_ROWS else "more_rows", rows=rows, bad=bad, half_width=goal
    )


def pooled(intervals: Sequence[Interval], data_sets: Sequence[str]) -> Interval:
    """The plain mean over data sets. Experiments on one data set count once, as if fully correlated.

    The interval is the wider of two: Student's t across the sets, and the sets' own intervals combined.
    """
    table = [[one.estimate, one.low, one.high, one.standard_error] for one in intervals]
    estimate, low, high, error = by_data_set(table, data_sets).T
    count, mean = len(estimate), float(estimate.mean())
    if count == 1:
        return Interval(mean, float(low[0]), float(high[0]), float(error[0]))
    across = float(estimate.std(ddof=1) / np.sqrt(count))
    half = float(max(stdtrit(count - 1, 0.975) * across, np.linalg.norm(high - low) / 2 / count))
    return Interval(mean, mean - half, mean + half, max(across, float(np.linalg.norm(error)) / count))


def by_data_set(values: Sequence[object], data_sets: Sequence[str]) -> np.ndarray:
    """The mean of `values` within each data set."""
    table, sets = np.array(values, float), np.array(data_sets)
    return np.array([table[sets == name].mean(axis=0) for name in dict.fromkeys(data_sets)])
