"""Probabilities against outcomes: overall, and band by band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..arrays import Array, or_ones
from ..metrics.calibration import calibration_slope, quantile_edges
from ..metrics.diagnostics import BrierParts, brier_decomposition
from ..metrics.proportions import Proportion
from .sample import Sample


class Reliability(NamedTuple):
    """What a set of probabilities gets wrong, beyond its level."""

    slope: float | None
    parts: BrierParts

    @classmethod
    def of(cls, sample: Sample, pd: Array) -> "Reliability":
        """Measure it."""
        y, weight = sample.y, sample.weight
        return cls(calibration_slope(y, pd, weight), brier_decomposition(y, pd, weight))


class Band(NamedTuple):
    """The loans in a range of PDs. The cumulative figures count it and all the riskier ones."""

    number: int
    """From 1, the safest. A band with no loan is left out, and the others keep their numbers."""
    lowest_pd: float
    highest_pd: float
    rows: int
    bad: int
    share: float
    observed: Proportion
    predicted: float
    lift: float
    bads_caught: float
    goods_lost: float

    @property
    def p_value(self) -> float:
        """One-sided, by Jeffreys. A small one says that the band's PD is too low."""
        return self.observed.chance_below(self.predicted)

    @property
    def is_too_low(self) -> bool:
        """Whether it fails that test, as one true band in twenty does."""
        return self.p_value < 0.05


def bands_of(
    sample: Sample, pd: Array, edges: Sequence[float] | None = None, predicted: Array | None = None
) -> list[Band]:
    """The bands, safest first.

    Args:
        sample: the loans.
        pd: what puts a loan into a band.
        edges: the highest PD of each band but the last. By default the bands are tenths of these loans.
        predicted: the probabilities to test, if not `pd`.
    """
    ends = np.r_[0.0, edges or (), 1.0]
    if edges is None:
        ends = np.r_[pd.min(), quantile_edges(pd, sample.weight, 10), pd.max()]
    member, weight = ends[1:-1].searchsorted(pd), or_ones(sample.weight, sample.size)
    mass = np.bincount(member, weight)
    expected = np.bincount(member, weight * (pd if predicted is None else predicted))
    rows, bad_rows = np.bincount(member, sample.counted), np.bincount(member, sample.counted & sample.y)
    bad_from, good_from = (
        np.bincount(member, weight * side)[::-1].cumsum()[::-1] for side in (sample.y, ~sample.y)
    )
    return [
        Band(
            number=at + 1,
            lowest_pd=float(ends[at]),
            highest_pd=float(ends[at + 1]),
            rows=int(rows[at]),
            bad=int(bad_rows[at]),
            share=float(mass[at] / mass.sum()),
            observed=observed,
            predicted=float(expected[at] / mass[at]),
            lift=float(observed.rate * mass.sum() / bad_from[0]),
            bads_caught=float(bad_from[at] / bad_from[0]),
            goods_lost=float(good_from[at] / good_from[0]),
        )
        for at, observed in sample.proportions(sample.y, member).items()
    ]


class Miss(NamedTuple):
    """How far PDs are from the outcomes, and how much of that chance can explain."""

    level: float
    """The mean PD over the bad rate, minus 1. Above 0, the PDs are too high."""
    level_z: float
    """The same gap in standard errors."""
    by_band: float
    """The mean gap between a band's PD and its bad rate, as a part of the overall bad rate."""
    by_chance: float
    """What that would be on average, if the PDs were true."""
    band_p_value: float

    @classmethod
    def of(cls, sample: Sample, pd: Array, edges: Sequence[float] | None = None) -> "Miss":
        """Measure it, over the bands that `bands_of` gives."""
        overall, mean_pd, bands = sample.proportion(sample.y), sample.mean(pd), bands_of(sample, pd, edges)
        share, predicted, observed, rows = np.array([(b.share, b.predicted, *b.observed) for b in bands]).T
        mean_gap = np.sqrt(2 / np.pi * predicted * (1 - predicted) / rows)  # Of a normal error.
        deviance = sum(band.observed.z_from(band.predicted) ** 2 for band in bands)
        return cls(
            level=mean_pd / overall.rate - 1,
            level_z=-float(overall.z_from(mean_pd)),
            by_band=float(share @ np.abs(observed - predicted)) / overall.rate,
            by_chance=float(share @ mean_gap) / overall.rate,
            band_p_value=float(chdtrc(len(bands), deviance)),
        )
