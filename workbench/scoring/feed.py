"""Noticing that the rows to score are not like those in training: blank, unseen, far out of range or rescaled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import WorkbenchError, counted
from .features import UNSEEN, Feature

_FAULTS = (
    "blank",
    "a label that training never saw",
    "far out of range",
    "of a size that suggests another unit",
)
_BY_CHANCE = 1e-5
_FEWEST_TO_SHOW_A_UNIT = 100


class FeedWarning(UserWarning):
    """Some cells are unlike those in training, though too few to refuse the rows."""


@dataclass(frozen=True)
class Finding:
    """One feature's unusual cells among the rows to score."""

    column: str
    rows: int
    blank: int
    unseen: int
    out_of_range: int
    broken: bool
    """Whether most cells are unusable, where training's were not."""
    rescaled: int = 0
    """The cells far from the feature's usual size, if they are why it is broken."""

    def __str__(self) -> str:
        counts = zip(_FAULTS, (self.blank, self.unseen, self.out_of_range, self.rescaled), strict=True)
        faults = " and ".join(f"{fault} in {count:,}" for fault, count in counts if count)
        return f"{self.column!r} is {faults} of {counted(self.rows, 'row')}"


class FeedCheck:
    """Counts the unusual cells of encoded rows. A feature without a profile is not checked."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        limits = [
            f.profile.plausible() if f.profile and f.levels is None else (-np.inf, np.inf) for f in features
        ]
        self._lowest, self._highest = np.array(limits).T
        sizes = [f.profile.usual_size() if f.profile else (0.0, np.inf) for f in features]
        self._smallest, self._largest = np.array(sizes).T
        self._unseen = np.array([np.nan if f.levels is None else UNSEEN for f in features])

    def count(self, matrix: NDArray[Any]) -> NDArray[np.int64]:
        """Blank, unseen, out-of-range and rescaled cells, shaped (4, features). Batches' counts can be added."""
        faults = np.isnan(matrix), matrix == self._unseen, (matrix < self._lowest) | (matrix > self._highest)
        counts = np.zeros((len(_FAULTS), matrix.shape[1]), np.int64)
        counts[:-1] = np.array(faults).sum(axis=1)
        if len(matrix) >= _FEWEST_TO_SHOW_A_UNIT:
            rescaled = ((matrix > 0) & (matrix < self._smallest)) | (matrix > self._largest)
            # One value throughout is more likely one unusual applicant, tried with many offers.
            counts[-1] = rescaled.sum(axis=0) * (matrix != matrix[0]).any(axis=0)
        return counts

    def findings(self, counts: NDArray[np.int64], rows: int) -> list[Finding]:
        """The features with more such cells than training would lead one to expect."""
        found = []
        for at in np.flatnonzero(counts.any(axis=0)).tolist():
            feature, (*own, rescaled) = self._features[at], counts[:, at].tolist()
            if feature.profile is None:
                continue
            usual = (feature.profile.blank, feature.profile.rare, 0.0)
            odd = [
                count if share == 0 or _improbable(count, rows, 1.5 * share) else 0
                for count, share in zip(own, usual, strict=True)
            ]
            broken = any(
                count > rows * max(0.5, share + 0.3) and _improbable(count, rows, max(share, 0.01))
                for count, share in zip((*own, sum(own)), (*usual, sum(usual)), strict=True)
            )
            if not broken and rescaled > rows / 2:
                found.append(Finding(feature.name, rows, 0, 0, 0, True, rescaled))
            elif broken or any(odd):
                blank, unseen, far = own if broken else odd
                found.append(Finding(feature.name, rows, blank, unseen, far, broken))
        return found


def describe(findings: Sequence[Finding], most: int = 10) -> str:
    """The findings in one sentence, without its full stop."""
    rest = f"; and {len(findings) - most} more columns" if len(findings) > most else ""
    return "; ".join(map(str, findings[:most])) + rest


def require_unbroken(findings: Sequence[Finding], override: str) -> None:
    """Refuse a broken feed. `override` is how this caller can score it anyway."""
    if broken := [finding for finding in findings if finding.broken]:
        raise WorkbenchError(
            f"These rows are not like the training data: {describe(broken)}. "
            f"Mend the feed, or score it anyway with {override}."
        )


def _improbable(count: int, rows: int, share: float) -> bool:
    """Whether `count` or more of `rows` is beyond chance at this share, by Chernoff's bound."""
    seen = count / rows
    if seen <= share:
        return False
    rest = (1 - seen) * math.log((1 - seen) / (1 - share)) if seen < 1 else 0.0
    return rows * (seen * math.log(seen / share) + rest) > -math.log(_BY_CHANCE)
