"""A later file after scoring, and whether its loans are new to the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..evaluation.overlap import GOOD_PART, overlap_with
from ..evaluation.sample import Population, Sample, Score
from ..evaluation.stability import Drift
from ..scoring.feed import Finding
from ..scoring.model import Model
from ..store.manifest import digest_of_outcomes

# From good to bad or back. Two files that are sorted by outcome may well have the same order.
_FEWEST_TURNS = 40


@dataclass(frozen=True)
class LaterLoans:
    """The scored rows of a later table."""

    model: Model
    everyone: Population
    margin: Array
    fingerprints: Array
    """Of every row."""
    feature_drift: Mapping[str, Drift]
    feed: Sequence[Finding]
    notes: Sequence[str]
    judged: Array
    """The rows that have an outcome, or all if none has."""
    y: Array | None
    rivals: Mapping[str, Score]
    """The outcomes of the judged rows, and other scores of them."""
    times: Array | None = None
    """Of every row, if the file has the time column that the model was trained with."""

    @cached_property
    def population(self) -> Population:
        """The judged rows. It is a `Sample` if they have outcomes."""
        judged = self.everyone.take(self.judged)
        return judged if self.y is None else judged.with_outcomes(self.y)

    @property
    def sample(self) -> Sample | None:
        """The same, or None without outcomes."""
        return self.population if isinstance(self.population, Sample) else None

    @cached_property
    def score(self) -> Score:
        """The model's, of the judged rows."""
        return self._score_of(self.margin[self.judged])

    @cached_property
    def everyones_score(self) -> Score:
        """The same of every row. Approvals are counted here, since a declined applicant has no outcome."""
        return self._score_of(self.margin)

    @cached_property
    def lacks_the_declined(self) -> bool:
        """Whether the judged rows have under half the held-out test's share of loans above the cut-off."""
        if self.model.cutoff is None or (tested := self.model.card.development.get("approval_rate")) is None:
            return False
        return self.population.proportion(~self.score.approved).bounds()[1] < (1 - tested) / 2

    @cached_property
    def why_not_new(self) -> str | None:
        """A sentence, if a good part of the loans with outcomes has had a say in the model."""
        card = self.model.card
        if self.y is None:
            return None
        if np.count_nonzero(np.diff(self.y)) >= _FEWEST_TURNS and digest_of_outcomes(self.y) == card.outcomes:
            return "These outcomes are, row for row, those of the table that the model was built on."
        refits = card.recalibrated.sketches if card.recalibrated else ()
        for verb, sketch in [("built", card.sketch), *(("recalibrated", one) for one in refits)]:
            if (overlap := overlap_with(sketch, self.fingerprints[self.judged])).is_good_part:
                share = min(1.0, round(overlap.share, 1))
                return f"About {share:.0%} of these loans are among those that the model was {verb} on."
        if self.times is not None and card.last_time is not None:
            # A sketch cannot tell of a few loans, but their dates can. It can still clear many.
            early = self.judged[self.times[self.judged] <= card.last_time]
            cleared = overlap_with(card.sketch, self.fingerprints[early]).high < 1
            if len(early) >= GOOD_PART * len(self.judged) and not cleared:
                return (
                    f"{len(early) / len(self.judged):.0%} of these loans date from the period that the model was "
                    "built on, and may be among its training loans."
                )
        return None

    def _score_of(self, margin: Array) -> Score:
        return Score.of_pd(self.model.calibrator(margin), self.model.cutoff, margin)
