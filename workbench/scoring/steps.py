"""One feature's bins and their values, which is how a scorecard is stored."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Matrix


@dataclass(frozen=True)
class Steps:
    """The ranges of a number or the groups of a category come first, then the blank, and then each special code."""

    column: int
    values: Sequence[float]
    edges: Sequence[float] = ()
    """A value at an edge is in the range above it."""
    level_bins: Sequence[int] | None = None
    """Each label's bin. None for a number."""
    code_column: int | None = None
    shares: Sequence[float] = ()
    bad_rates: Sequence[float | None] = ()
    """Of the development rows, in a shipped table. A bin of very few rows has no rate."""

    @property
    def ordered(self) -> int:
        """How many bins come before the blank."""
        return len(self.edges) + 1 if self.level_bins is None else len(self.values) - 1

    def bins(self, columns: Matrix) -> NDArray[np.intp]:
        """Each row's bin, from the columns that a member reads."""
        column = np.ascontiguousarray(columns[:, self.column])
        if self.level_bins is not None:
            return np.take(
                [*self.level_bins, self.ordered], np.fmin(column, len(self.level_bins)).astype(np.intp)
            )
        # Counting the edges below is several times as fast as a binary search among so few.
        bins = np.zeros(len(column), np.uint8)
        for edge in np.array(self.edges, np.float32):
            bins += column >= edge
        bins[np.isnan(column)] = self.ordered
        codes = 0 if self.code_column is None else columns[:, self.code_column].astype(np.intp)
        return bins.astype(np.intp) + codes


def steps_text(terms: Sequence[Steps], intercept: float, unit: float = 1.0) -> str:
    """A member whose output is `intercept` plus `unit` times the sum of a row's values."""
    return json.dumps({"intercept": intercept, "unit": unit, "terms": [asdict(steps) for steps in terms]})


def read_steps(text: str) -> tuple[list[Steps], float, float]:
    """The reverse of `steps_text`."""
    stored: dict[str, Any] = json.loads(text)
    return [Steps(**steps) for steps in stored["terms"]], stored["intercept"], stored["unit"]
