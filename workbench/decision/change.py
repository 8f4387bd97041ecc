"""One experiment's shipped model against another's, on the held-out rows that both were tested on."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import or_ones
from ..errors import WorkbenchError
from ..evaluation.measuring import Measurer
from ..evaluation.policy import Swap, at_cutoff, rates_with, swaps
from ..evaluation.sample import Score
from ..metrics.intervals import Interval
from ..metrics.proportions import Proportion
from ..store.evaluation import details_of
from .economics import Economics
from .findings import Findings


class Change:
    """Each pair of attributes has the new experiment's first. Both scores are in the order of its rows."""

    def __init__(self, new: Findings, old: Findings) -> None:
        self.findings, self.sample = (new, old), new.evaluation.sample
        self.names = [one.manifest.settings.name for one in self.findings]
        if new.manifest.identity == old.manifest.identity:
            raise WorkbenchError(f"--against: {self.names[0]!r} would be compared with itself. Name another.")
        if self.names[0] == self.names[1]:
            self.names[1] += " (the other)"
        rows, other_rows = new.evaluation.rows.row, old.evaluation.rows.row
        places = other_rows.argsort()[rows.argsort().argsort()] if len(rows) == len(other_rows) else None
        theirs = old.evaluation.sample
        if places is None or (other_rows[places] != rows).any() or (theirs.y[places] != self.sample.y).any():
            raise WorkbenchError(
                f"{self.names[0]!r} and {self.names[1]!r} were tested on different loans, so they cannot be paired. "
                "Run both on one table, with the same seed, borrower column and way of holding out."
            )
        if not np.allclose(or_ones(self.sample.weight, len(rows)), or_ones(theirs.weight, len(rows))[places]):
            raise WorkbenchError(
                f"{self.names[0]!r} and {self.names[1]!r} weigh their loans differently. Run both with one --weight."
            )
        own, other = (Economics(one.evaluation).as_shipped(one.summary.recommended) for one in self.findings)
        assert other.pd is not None
        self.scores = replace(own, margin=None), Score(other.ranking[places], other.pd[places], other.cutoff)
        self._measurer = Measurer(self.sample)

    @cached_property
    def figures(self) -> list[dict[str, float]]:
        """Each model's metrics, and its approvals at its own cut-off."""
        return [self._measurer.figures(score) | at_cutoff(self.sample, score) for score in self.scores]

    @cached_property
    def differences(self) -> dict[str, Interval]:
        """The new model minus the old, by metric."""
        return self._measurer.differences(*self.scores)

    @cached_property
    def features(self) -> list[list[str]]:
        """Those that each model reads."""
        return [
            [bins[0].feature for bins in one.scorecard.bins]
            if one.scorecard
            else [*details_of(one.evaluation.final(one.summary.recommended)).importance]
            for one in self.findings
        ]

    def swaps(self) -> list[Swap]:
        """At equal approval rates."""
        return swaps(self.sample, *self.scores, rates_with(self.findings[0].manifest.settings.approve))

    def swapped_at_cutoffs(self) -> list[tuple[float, Proportion | None]]:
        """The share of the loans that only the new model approves, with its bad rate; and then the same of the old."""
        new, old = (score.approved for score in self.scores)
        return [
            (self.sample.mean(only), self.sample.proportions(self.sample.y, only.astype(np.intp)).get(1))
            for only in (new & ~old, old & ~new)
        ]
