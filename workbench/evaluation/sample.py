"""The loans that are judged, and a score of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Array, or_ones, take
from ..metrics.intervals import Estimate, Interval, interval_of
from ..metrics.proportions import Proportion, proportions_by

FEWEST_OF_A_CLASS = 20
"""With fewer bad loans, or good ones, nothing is claimed of a score's ranking or of its bands."""


@dataclass(frozen=True, kw_only=True)
class Population:
    """Loans whose outcomes need not be known."""

    size: int
    weight: Array | None = None
    """Sampling weights."""
    borrower: Array | None = None
    """Rows with one number are one borrower's, or copies, and count as one piece of evidence."""
    slices: Mapping[str, Array] = field(default_factory=dict)
    """Each row's label in what the results are reported by, such as "period" and "segment"."""
    protected: Mapping[str, Array] = field(default_factory=dict)
    """Each row's group, by protected column."""

    def take(self, rows: Array) -> Self:
        """The rows at these positions."""
        return replace(self, **self._columns_at(rows))

    def with_outcomes(self, y: Array) -> "Sample":
        """The same loans, and whether each is bad."""
        return Sample(
            y=y, weight=self.weight, borrower=self.borrower, slices=self.slices, protected=self.protected
        )

    def mean(self, values: Array) -> float:
        """The weighted mean."""
        return float(np.average(values, weights=self.weight))

    def interval(self, estimate: Estimate, floor: float = 0.0) -> Interval:
        """An estimate's 95% interval, with a standard error of at least `floor`."""
        return interval_of(estimate, self._clusters, floor)

    def proportion(self, flags: Array) -> Proportion:
        """The share of the rows that are flagged."""
        return self.proportions(flags, np.zeros(self.size, np.intp))[0]

    def proportions(self, flags: Array, member: Array) -> dict[int, Proportion]:
        """The same in each part that has any weight. `member` numbers each row's part from 0."""
        return proportions_by(flags, member, or_ones(self.weight, self.size), self._clusters)

    def effective_rows(self, among: Array | None = None) -> float:
        """Kish's effective size, of all the rows or of those flagged. A borrower's rows are taken to be alike."""
        mass = or_ones(self.weight, self.size)
        mass = mass if among is None else mass * among
        if self._clusters is not None:
            mass = np.bincount(self._clusters, mass)
        return float(mass.sum() ** 2 / np.sum(mass**2)) if mass.any() else 0.0

    @cached_property
    def counted(self) -> Array:
        """Whether each row has any weight."""
        return or_ones(self.weight, self.size) > 0

    @cached_property
    def _clusters(self) -> Array | None:
        return None if self.borrower is None else np.unique(self.borrower, return_inverse=True)[1]

    def _columns_at(self, rows: Array) -> dict[str, Any]:
        return {
            "size": len(rows),
            "weight": take(self.weight, rows),
            "borrower": take(self.borrower, rows),
            "slices": {role: labels[rows] for role, labels in self.slices.items()},
            "protected": {column: labels[rows] for column, labels in self.protected.items()},
        }


@dataclass(frozen=True, kw_only=True)
class Sample(Population):
    """Loans with outcomes."""

    y: Array
    """Whether each is bad."""
    size: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", len(self.y))

    @cached_property
    def rarer_class(self) -> float:
        """The effective size of the bad loans, or of the good ones if that is less."""
        return min(self.effective_rows(self.y), self.effective_rows(~self.y))

    def _columns_at(self, rows: Array) -> dict[str, Any]:
        return super()._columns_at(rows) | {"y": self.y[rows]}


@dataclass(frozen=True, eq=False)
class Score:
    """One score of a sample's rows. Every decision is made on `pd`, which is the only scale that `cutoff` has."""

    ranking: Array
    """Higher is riskier."""
    pd: Array | None = None
    """None if it only ranks."""
    cutoff: Array | float | None = None
    """The highest PD that is approved. Rows that different models scored have a cut-off each."""
    margin: Array | None = None
    """A model's raw log-odds, before calibration."""
    stated: Array | None = None
    """The PDs that an existing score states, where `pd` is our calibration of it. They decide nothing."""

    @classmethod
    def of_pd(cls, pd: Array, cutoff: float | None = None, margin: Array | None = None) -> "Score":
        """A score that ranks by its PDs."""
        return cls(pd, pd, cutoff, margin)

    @classmethod
    def within_folds(cls, margin: Array, fold: Array) -> "Score":
        """Each row's rank within its fold, for margins that have a scale of their own in each."""
        import pandas as pd

        return cls(np.asarray(pd.Series(margin).groupby(fold).rank(pct=True)))

    @property
    def forecast(self) -> Array:
        """The PDs whose calibration is judged."""
        forecast = self.pd if self.stated is None else self.stated
        assert forecast is not None
        return forecast

    @property
    def approved(self) -> Array:
        """Whether each row is within the cut-off."""
        assert self.pd is not None and self.cutoff is not None
        return np.asarray(self.pd <= self.cutoff)

    def with_cutoff(self, cutoff: Array | float | None) -> "Score":
        """The same score under another cut-off."""
        return replace(self, cutoff=cutoff)


@dataclass(frozen=True, eq=False)
class Repeated:
    """One recipe's scores of the same rows, from several trainings. Its figures are their means."""

    scores: Sequence[Score]
