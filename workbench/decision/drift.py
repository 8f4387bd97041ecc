"""How far a feature's or a score's distribution has moved."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from ..arrays import Array
from ..metrics.diagnostics import population_stability
from ..scoring.features import Feature, code_name, code_numbers

SHIFTED, MOVED = 0.25, 0.1
"""By custom, a PSI above the first is a shift, and one below the second is stable."""
_MOST_LEVELS = 10
_WORTH_NAMING = 0.05  # Of the rows. In a large file, far smaller moves are beyond chance too.


class Drift(NamedTuple):
    """A PSI, and whether it is more than samples of these sizes give by chance."""

    psi: float
    beyond_chance: bool

    @classmethod
    def between(cls, expected: Array, actual: Array, expected_rows: float, actual_rows: float) -> "Drift":
        """From two sets of bin shares, and the independent rows behind each."""
        psi, freedom = population_stability(expected, actual), int(np.count_nonzero(expected + actual)) - 1
        # Without drift, PSI is about χ² × (1/n + 1/m). This is its mean plus five standard deviations.
        chance = (freedom + 5 * np.sqrt(2 * max(1, freedom))) * (1 / expected_rows + 1 / actual_rows)
        return cls(psi, bool(psi > chance))

    def exceeds(self, limit: float) -> bool:
        """Whether it is above the limit, and real."""
        return self.beyond_chance and self.psi > limit


class FeatureBins:
    """A number's tenths, or a category's commonest labels and the rest; then each special code; and last the blanks.

    Attributes:
        labels: each bin's name.
        ordered: how many of the first bins hold amounts, in rising order.
        training_shares: each bin's share of the training rows.
    """

    def __init__(self, feature: Feature, for_drift: bool = False) -> None:
        """With `for_drift`, amounts beyond the training range, and unseen labels, get bins of their own."""
        assert feature.profile is not None
        self._feature, self._profile, self._for_drift = feature, feature.profile, for_drift
        profile, shares = feature.profile, list(feature.profile.shares) or [0.0]
        if feature.levels is None:
            edges = [f"{edge:,.0f}" if abs(edge) >= 1000 else f"{edge:.3g}" for edge in profile.edges]
            labels = [*(f"≤ {edge}" for edge in edges), f"> {edges[-1]}" if edges else "all"]
            if for_drift:
                labels, shares = ["(below the range)", *labels, "(above the range)"], [0.0, *shares, 0.0]
            self.ordered = len(labels)
            if profile.code_shares:
                labels += [f"code {code_name(code)}" for code in feature.codes]
                shares += profile.code_shares
        else:
            common = np.sort(np.argsort(np.negative(profile.shares), kind="stable")[:_MOST_LEVELS]).tolist()
            labels, self.ordered = [*(feature.levels[at] for at in common), "(other)", "(rare or unseen)"], 0
            self._bin_of_level = np.full(len(feature.levels) + 1, len(common))
            self._bin_of_level[[*common, -1]] = [*range(len(common)), len(common) + 1]
            shares = [shares[at] for at in common]
            shares += [max(0.0, sum(profile.shares) - sum(shares)), profile.rare]
        self.labels, self.training_shares = [*labels, "(blank)"], np.array([*shares, profile.blank])

    def of(self, column: Array) -> Array:
        """Each encoded value's bin."""
        profile, blank = self._profile, np.isnan(column)
        if self._feature.levels is not None:
            bins = self._bin_of_level[np.where(blank, 0, column).astype(np.intp)]
        else:
            if not profile.code_shares:  # A model of format 2 counted its codes among the amounts.
                column = self._feature.decode(column)
            bins = np.array(profile.edges, np.float32).searchsorted(column)
            if self._for_drift:
                bins += (column >= np.float32(profile.low)).astype(np.intp) + (
                    column > np.float32(profile.high)
                )
            which = code_numbers(column)
            bins = np.where(which > 0, self.ordered + which - 1, bins)
        return np.where(blank, len(self.labels) - 1, bins)

    def total(self, bins: Array, values: Array | None = None) -> Array:
        """The sum of `values` in each bin, or the count."""
        return np.bincount(bins, values, len(self.labels))


class FeatureDrift:
    """Tallies a file's rows in each feature's bins, a batch at a time. A feature without a profile is passed over."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features, self.rows = features, 0
        self._bins = {at: FeatureBins(own, for_drift=True) for at, own in enumerate(features) if own.profile}
        self._counts = {at: np.zeros(len(bins.labels)) for at, bins in self._bins.items()}

    def add(self, matrix: Array, times: int = 1) -> None:
        """Count some encoded rows, each as this many."""
        self.rows += times * len(matrix)
        for at, bins in self._bins.items():
            self._counts[at] += times * bins.total(bins.of(matrix[:, at]))

    def drifts(self) -> dict[str, Drift]:
        """Each feature's PSI since training."""
        return {
            name: Drift.between(bins.training_shares, counts / self.rows, trained_on, self.rows)
            for name, bins, counts, trained_on in self._each()
        }

    def moves(self) -> dict[str, str]:
        """The features that have moved beyond chance, however few the rows, each with its clearest move in words.

        Each bin is tested, and so are all the amounts on either side of each edge. The tests are exact, since a
        PSI means little in a small batch, and together they name a feature by chance once in a hundred files.
        """
        found = {}
        for name, bins, counts, trained_on in self._each():
            sets, words = list(np.eye(len(counts), dtype=bool)), list(bins.labels)
            for edge in range(1, bins.ordered - 2):
                below = np.arange(len(counts)) <= edge
                sets += [below, ~below & (np.arange(len(counts)) < bins.ordered)]
                words += [bins.labels[edge], bins.labels[edge].replace("≤", ">")]
            for at in range(2, bins.ordered - 2):  # An inner tenth has two ends.
                words[at] = f"{bins.labels[at - 1][2:]} to {bins.labels[at][2:]}"
            then, now = np.array(sets) @ bins.training_shares, np.array(sets) @ counts
            # The most that the training share could be: two standard errors up, and 3/n for an empty bin.
            highest = then + 2 * np.sqrt(then * np.abs(1 - then) / trained_on) + 3 / trained_on
            chance = bdtrc(now - 1, self.rows, highest.clip(max=1))
            chance[now / self.rows - then < _WORTH_NAMING] = 1
            if chance.min() < 0.01 / len(sets) / len(self._bins):
                at = int(np.lexsort((then - now / self.rows, chance))[0])
                found[name] = f"{words[at]} in {now[at] / self.rows:.0%} of rows, against {then[at]:.0%}"
        return found

    def _each(self) -> Iterator[tuple[str, FeatureBins, Array, int]]:
        for at, bins in self._bins.items():
            feature = self._features[at]
            assert feature.profile is not None
            yield feature.name, bins, self._counts[at], feature.profile.rows


def moved(drifts: dict[str, Drift]) -> dict[str, float]:
    """The PSI of those that have moved, largest first."""
    ordered = sorted(drifts.items(), key=lambda item: -item[1].psi)
    return {name: drift.psi for name, drift in ordered if drift.exceeds(MOVED)}
