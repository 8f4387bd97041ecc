"""What a score means for approvals: at its cut-off, at an approval rate, and in money."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array, or_ones
from ..metrics.diagnostics import approved
from ..metrics.intervals import Estimate, Interval, mean_of
from ..metrics.operating import Approved, approved_mean, swap_error
from .metric import Metric
from .sample import Population, Sample, Score

APPROVAL_RATES = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9)


class _OfApprovals(Metric):
    """A figure that two scores differ in only through the rows that they swap."""

    def difference(self, sample: Sample, one: Estimate, other: Estimate) -> Interval:
        assert isinstance(one, Approved) and isinstance(other, Approved)
        return sample.interval(one.minus(other), swap_error(one, other, sample.weight))


@dataclass(eq=False)
class AmongApproved(_OfApprovals):
    """The mean over all applicants of a value that counts only where the loan is approved, such as its profit."""

    values: Array
    rate: float | None
    """The safest share is approved. With None, the score's own cut-off decides."""

    def estimate(self, sample: Sample, score: Score) -> Approved:
        if self.rate is not None:
            return approved_mean(self.values, score.ranking, self.rate, sample.weight)
        mean = mean_of(self.values * score.approved, sample.weight)
        # The few loans near a cut-off may hold no bad one, so their variance is taken from their PD.
        pd = float(np.quantile(score.forecast[score.approved], 0.95)) if score.approved.any() else 0.0
        gap = self.values[sample.y].mean() - self.values[~sample.y].mean()
        return Approved(mean.value, mean.influence, score.approved.astype(float), pd * (1 - pd) * gap**2)


@dataclass(eq=False)
class Capture(_OfApprovals):
    """The share of all the bad loans that are among the riskiest `share` of the loans."""

    share: float

    def estimate(self, sample: Sample, score: Score) -> Approved:
        missed = approved_mean(sample.y.astype(float), score.ranking, 1 - self.share, sample.weight)
        bad = mean_of(sample.y, sample.weight)
        ratio = missed.value / bad.value
        influence = (ratio * bad.influence - missed.influence) / bad.value
        return Approved(1 - ratio, influence, missed.part, missed.spread / bad.value**2)


class Policy(NamedTuple):
    """Approving the loans up to a PD."""

    highest_pd: float
    approval_rate: float
    bad_rate: float | None
    """Among the approved."""
    profit: float
    """For each application."""


class Swap(NamedTuple):
    """The rows that one score approves and another declines, and the reverse, at one approval rate."""

    rate: float
    share: float
    rows: float
    bad_rate_in: float | None
    bad_rate_out: float | None


def at_cutoff(population: Population, score: Score) -> dict[str, float]:
    """`approval_rate`, and with outcomes `bad_rate_approved`, each with its 95% interval as NAME_low and NAME_high."""
    if score.cutoff is None:
        return {}
    shares = {"approval_rate": population.proportion(score.approved)}
    if isinstance(population, Sample) and shares["approval_rate"].rate:
        shares["bad_rate_approved"] = population.proportions(population.y, score.approved.astype(np.intp))[1]
    figures = {}
    for name, share in shares.items():
        figures[f"{name}_low"], figures[f"{name}_high"] = share.bounds()
        figures[name] = share.rate
    return figures


def policy_at(sample: Sample, score: Score, rate: float | None, earned: Array | None = None) -> Policy:
    """The loans that are approved at a `rate`, or with None by the score's cut-off. `earned` is each loan's profit."""
    assert score.pd is not None
    part = score.approved if rate is None else approved(score.ranking, rate, sample.weight)
    profit = 0.0 if earned is None else sample.mean(part * earned)
    return Policy(
        float(score.pd[part > 0].max(initial=0)), sample.mean(part), _bad_rate(sample, part), profit
    )


def rates_with(asked: float | None) -> list[float]:
    """The approval rates to show."""
    return sorted({*APPROVAL_RATES, asked or APPROVAL_RATES[0]})


def swaps(sample: Sample, score: Score, other: Score, rates: Sequence[float]) -> list[Swap]:
    """Whom one score would approve in place of those that another approves, at each rate."""
    table = []
    for rate in rates:
        ours, theirs = (approved(one.ranking, rate, sample.weight) for one in (score, other))
        gained, lost = np.maximum(ours - theirs, 0), np.maximum(theirs - ours, 0)
        table.append(
            Swap(
                rate,
                sample.mean(gained),
                float(gained.sum()),
                _bad_rate(sample, gained),
                _bad_rate(sample, lost),
            )
        )
    return table


def _bad_rate(sample: Sample, part: Array) -> float | None:
    mass = or_ones(sample.weight, sample.size) * part
    return float(np.average(sample.y, weights=mass)) if mass.sum() > 1e-9 else None
