"""Noticing that the rows to score are not like those in training: blank, unseen, far out of range or rescaled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from ..errors import WorkbenchError, counted
from .features import UNSEEN, Feature, Matrix, is_code, to_float32
from .profile import SMALLEST_PART, Profile

_FAULTS = (
    "blank",
    "a label that training never saw",
    "far out of range",
    "of a size that suggests another unit",
)
_BY_CHANCE = 1e-5
_FEWEST_TO_REFUSE = 30  # A few unusual applicants are no broken feed.
_FEWEST_TO_SHOW_A_UNIT = 100
_FEWEST_IN_A_PART = 20


class FeedWarning(UserWarning):
    """Some cells are unlike those in training, though not enough to refuse the rows."""


@dataclass(frozen=True)
class Finding:
    """One feature's unusual cells among the rows to score."""

    column: str
    rows: int
    blank: int
    unseen: int
    out_of_range: int
    broken: bool
    """Whether most cells are of a kind that no part of the training data had."""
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
        numbers = [feature.profile if feature.levels is None else None for feature in features]
        limits = [profile.plausible() if profile else (-np.inf, np.inf) for profile in numbers]
        sizes = [profile.usual_size() if profile else (0.0, np.inf) for profile in numbers]
        # In the matrix's own type, which would otherwise be widened for each comparison.
        self._lowest, self._highest = to_float32(np.array(limits)).T.copy()
        self._smallest, self._largest = to_float32(np.array(sizes)).T.copy()
        self._unseen = np.array([np.nan if f.levels is None else UNSEEN for f in features], np.float32)

    def count(self, matrix: Matrix) -> NDArray[np.int64]:
        """Blank, unseen, out-of-range and rescaled cells, shaped (4, features). Batches' counts can be added."""
        far = ((matrix < self._lowest) & ~is_code(matrix)) | (matrix > self._highest)
        counts = np.zeros((len(_FAULTS), matrix.shape[1]), np.int64)
        counts[:-1] = [_by_column(cells) for cells in (np.isnan(matrix), matrix == self._unseen, far)]
        if len(matrix) >= _FEWEST_TO_SHOW_A_UNIT:
            rescaled = ((matrix > 0) & (matrix < self._smallest)) | (matrix > self._largest)
            # One value throughout is more likely one unusual applicant, tried with many offers.
            counts[-1] = np.where((matrix != matrix[0]).any(axis=0), _by_column(rescaled), 0)
        return counts

    def findings(
        self, counts: NDArray[np.int64], rows: int, new_labels: Mapping[str, Collection[str]]
    ) -> list[Finding]:
        """The features with more such cells than training would lead one to expect.

        Args:
            counts: from `count`.
            rows: how many were counted.
            new_labels: as the `Encoder` of those rows has them.
        """
        found = []
        for at in np.flatnonzero(counts.any(axis=0)).tolist():
            feature, (blank, unseen, far, rescaled) = self._features[at], counts[:, at].tolist()
            if (profile := feature.profile) is None:
                continue
            foreign = far
            if not _is_a_part(profile.blank, profile):
                foreign += blank
            if not _is_a_part(profile.rare, profile) and not _one_more(
                feature, new_labels.get(feature.name, ())
            ):
                foreign += unseen
            odd = _beyond_chance(blank, rows, profile.blank), _beyond_chance(unseen, rows, profile.rare), far
            if rows >= _FEWEST_TO_REFUSE and foreign > rows / 2:
                found.append(Finding(feature.name, rows, blank, unseen, far, broken=True))
            elif rescaled > rows / 2:
                found.append(Finding(feature.name, rows, 0, 0, 0, broken=True, rescaled=rescaled))
            elif any(odd):
                found.append(Finding(feature.name, rows, *odd, broken=False))
        return found


def describe(findings: Sequence[Finding], most: int = 10) -> str:
    """The findings in one sentence, without its full stop."""
    rest = f"; and {len(findings) - most} more columns" if len(findings) > most else ""
    return "; ".join(map(str, findings[:most])) + rest


def require_unbroken(findings: Sequence[Finding], override: str) -> None:
    """Refuse a broken feed. `override` is how this caller can score it anyway."""
    if broken := [finding for finding in findings if finding.broken]:
        raise WorkbenchError(
            f"These rows are like no part of the training data: {describe(broken)}. "
            f"Mend the feed, or score it anyway with {override}."
        )


def _by_column(cells: NDArray[np.bool_]) -> NDArray[np.intp]:
    """How many are true in each column. Where few are, this is several times as fast as a sum."""
    return np.bincount(np.flatnonzero(cells) % cells.shape[1], minlength=cells.shape[1])


def _is_a_part(share: float, profile: Profile) -> bool:
    """Whether so many training rows could be a segment, such as thin files, which a batch may consist of."""
    return share >= max(SMALLEST_PART, _FEWEST_IN_A_PART / profile.rows)


def _one_more(feature: Feature, new_labels: Collection[str]) -> bool:
    """Whether the unseen cells are one new label, as a new branch is. A number among words is a recoding."""
    among_words = not any(level.isdecimal() for level in feature.levels or ())
    return len(new_labels) == 1 and not (among_words and next(iter(new_labels)).isdecimal())


def _beyond_chance(count: int, rows: int, share: float) -> int:
    """The count, or 0 if half as much again as training's share could well give it."""
    return count if count and bdtrc(count - 1, rows, min(1.0, 1.5 * share)) < _BY_CHANCE else 0
