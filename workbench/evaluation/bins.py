"""The bins over which a distribution is compared, or a risk curve drawn."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..arrays import Array
from ..scoring.features import Feature, code_name, code_numbers
from .slices import FEWEST_BORROWERS

_MOST_LEVELS = 10


class Bins:
    """Named bins.

    Attributes:
        labels: each bin's name.
        ordered: how many of the first bins hold amounts, in rising order.
    """

    def __init__(
        self, edges: Sequence[str] | None, beyond_range: bool = False, others: Sequence[str] = ()
    ) -> None:
        """The amounts up to each of the `edges` and above the last, and then the `others`. None means no amounts."""
        self._edges, self._first, amounts = edges or (), int(beyond_range), []
        if edges is not None:
            amounts = [*(f"≤ {edge}" for edge in edges), f"> {edges[-1]}" if edges else "all"]
        if beyond_range:
            amounts = ["(below the range)", *amounts, "(above the range)"]
        self.labels, self.ordered = [*amounts, *others], len(amounts)

    def sets(self) -> tuple[Array, list[str]]:
        """Each bin, and all the amounts on either side of each edge: which bins a set has, and its name."""
        places, words = np.arange(len(self.labels)), list(self.labels)
        sets = list(np.eye(len(places), dtype=bool))
        for at, (low, high) in enumerate(pairwise(self._edges), self._first + 1):
            words[at] = f"{low} to {high}"
        for at, edge in enumerate(self._edges, self._first):
            sets += [places <= at, (places > at) & (places < self.ordered)]
            words += [f"≤ {edge}", f"> {edge}"]
        return np.array(sets), words

    def total(self, member: Array, values: Array | None = None) -> Array:
        """The sum of `values` in each bin, or the count."""
        return np.bincount(member, values, len(self.labels))


class FeatureBins(Bins):
    """A number's tenths, or a category's commonest labels and the rest; then each special code; and last the blanks.

    Attributes:
        name: the feature's.
        training_shares: each bin's share of the training rows.
        training_rows: how many those were.
    """

    def __init__(self, feature: Feature, for_drift: bool = False) -> None:
        """With `for_drift`, amounts beyond the training range get bins of their own."""
        profile = feature.profile
        assert profile is not None
        self._feature, self._profile, self._for_drift = feature, profile, for_drift
        self.name, self.training_rows = feature.name, profile.rows
        if feature.levels is None:
            edges = [f"{edge:,.0f}" if abs(edge) >= 1000 else f"{edge:.3g}" for edge in profile.edges]
            codes = [f"code {code_name(code)}" for code in feature.codes] if profile.code_shares else []
            super().__init__(edges, for_drift, [*codes, "(blank)"])
            amounts = list(profile.shares) or [0.0]
            shares = [*([0.0, *amounts, 0.0] if for_drift else amounts), *profile.code_shares]
        else:
            common = np.sort(np.argsort(np.negative(profile.shares), kind="stable")[:_MOST_LEVELS]).tolist()
            labels = [feature.levels[at] for at in common]
            super().__init__(None, others=[*labels, "(other)", "(rare or unseen)", "(blank)"])
            self._bin_of_level = np.full(len(feature.levels) + 1, len(common))
            self._bin_of_level[[*common, -1]] = [*range(len(common)), len(common) + 1]
            shares = [profile.shares[at] for at in common]
            others = np.delete(profile.shares, common)
            # Good and Turing: a label that only just had enough rows to be kept is as likely as one that just missed.
            barely_kept = others[others * profile.rows < FEWEST_BORROWERS + 0.5].sum() if for_drift else 0
            shares += [max(0.0, others.sum() - barely_kept), profile.rare + barely_kept]
        self.training_shares = np.array([*shares, profile.blank])

    def of(self, column: Array) -> Array:
        """Each encoded value's bin."""
        profile, blank = self._profile, np.isnan(column)
        if self._feature.levels is not None:
            member = self._bin_of_level[np.where(blank, 0, column).astype(np.intp)]
        else:
            if not profile.code_shares:  # A model of format 2 counted its codes among the amounts.
                column = self._feature.decode(column)
            member = np.array(profile.edges, np.float32).searchsorted(column)
            if self._for_drift:
                member += column >= np.float32(profile.low)
                member += column > np.float32(profile.high)
            code = code_numbers(column)
            member = np.where(code > 0, self.ordered + code - 1, member)
        return np.where(blank, len(self.labels) - 1, member)


def members_of(bins: Sequence[FeatureBins], matrix: Array) -> Array:
    """Each row's bin in each feature, for encoded rows with a column for each of the `bins`."""
    members = np.empty((len(matrix), len(bins)), np.int16, order="F")
    for at, feature in enumerate(bins):
        members[:, at] = feature.of(matrix[:, at])
    return members
