"""A scorecard as people read it: named bins, whole points, and the scale that turns a total into a PD."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from ..errors import WorkbenchError
from .display import html_table
from .features import Feature, Matrix, code_name
from .steps import Steps, read_steps

if TYPE_CHECKING:
    from .model import Model

FILE_NAME = "scorecard.csv"
_MOST_LABELS_NAMED = 6


@dataclass(frozen=True)
class Scale:
    """A scale of points."""

    base_score: float
    base_odds: float
    """Good to bad, at the base score."""
    points_to_double: float

    def __post_init__(self) -> None:
        if not (
            math.isfinite(self.base_score)
            and 0 < self.base_odds < math.inf
            and 0 < self.points_to_double < math.inf
        ):
            raise WorkbenchError("--base-odds and --pdo must be above 0, and all three numbers finite.")

    def points(self, log_odds_of_bad: NDArray[Any]) -> NDArray[np.float64]:
        """Higher is safer."""
        doublings = -(log_odds_of_bad + math.log(self.base_odds)) / math.log(2)
        return np.asarray(self.base_score + self.points_to_double * doublings)

    def pd_at(self, points: float) -> float:
        """The PD that a total stands for."""
        return float(
            expit(
                -math.log(self.base_odds) - math.log(2) * (points - self.base_score) / self.points_to_double
            )
        )


class Bin(NamedTuple):
    """One line of the table."""

    feature: str
    name: str
    points: int
    share: float
    bad_rate: float | None
    kind: Literal["range", "labels", "blank", "code"]
    low: float | None = None
    high: float | None = None
    """A range holds its `low` and not its `high`."""
    labels: Sequence[str] = ()
    woe: float | None = None
    """The weight of evidence: the log of its share of the good rows over its share of the bad. Higher is safer."""


_COLUMNS = ["feature", "bin", *Bin._fields[2:-1], "base_score", "base_odds", "pdo", "woe"]


class Scorecard:
    """A model's table.

    Attributes:
        bins: each feature's bins, in the model's order.
        scale: how a total gives the PD.
    """

    def __init__(self, model: "Model", base_odds: float) -> None:
        self.terms, _, unit = read_steps(model.members[0].text)
        self._model, self._unit = model, unit
        self.bins = [
            _with_evidence(list(_bins(feature, steps)))
            for feature, steps in zip(model.features, self.terms, strict=True)
        ]
        at_zero, at_thousand = model.calibrator.calibrated_log_odds(
            model.start_margin + unit * np.array([0, 1000])
        )
        per_point = (at_zero - at_thousand) / 1000
        base_score, to_double = (at_zero + math.log(base_odds)) / per_point, math.log(2) / per_point
        self.scale = Scale(round(float(base_score), 7), base_odds, round(float(to_double), 8))

    def members(self, matrix: Matrix) -> list[NDArray[np.intp]]:
        """For each feature, the bin of each encoded row."""
        columns = self._model.inputs.shared(matrix)
        return [steps.bins(columns) for steps in self.terms]

    def points(self, data: Any, *, force: bool = False) -> NDArray[np.int64]:
        """Each row's total. It takes what the model's `score` does."""
        return np.asarray(self._model.score(data, force=force)["points"])

    def points_of(self, matrix: Matrix) -> NDArray[np.int64]:
        """Each encoded row's total."""
        parts = (
            np.take(steps.values, own) for steps, own in zip(self.terms, self.members(matrix), strict=True)
        )
        return np.asarray(sum(parts), np.int64)

    def pd_of(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """The PD that the model gives each total."""
        return self._model.calibrator(self._model.start_margin + self._unit * points)

    def fewest_points(self, highest_pd: float) -> int:
        """The lowest total whose PD is within this. Deciding on whole points leaves nothing to rounding."""
        near = math.floor(self.scale.points(logit(np.clip(highest_pd, 1e-300, 1 - 1e-15))))
        return near - 1 + int(np.count_nonzero(self.pd_of(np.arange(near - 1, near + 3)) > highest_pd))

    @property
    def table(self) -> Any:
        """A DataFrame with a row for each bin, as scorecard.csv has it."""
        import pandas as pd

        return pd.DataFrame(self._lines(), columns=_COLUMNS)

    def to_csv(self) -> str:
        """The table. Every line has the scale too, so that the file alone is enough to score by hand."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(_COLUMNS)
        for feature, *rest in self._lines():
            writer.writerow(
                [re.sub(r"^(?=\s*[=@+-])", "'", feature), *rest]
            )  # A spreadsheet would run a formula.
        return text.getvalue()

    def __repr__(self) -> str:
        return f"<Scorecard: {len(self.bins)} features, {sum(map(len, self.bins))} bins>"

    def _repr_html_(self) -> str:
        rows = [
            (
                one.feature,
                one.name,
                one.points,
                f"{one.share:.1%}",
                "" if one.bad_rate is None else f"{one.bad_rate:.1%}",
            )
            for bins in self.bins
            for one in bins
        ]
        return html_table(["Feature", "Bin", "Points", "Share", "Bad rate"], rows)

    def _lines(self) -> Iterator[list[Any]]:
        for one in (one for bins in self.bins for one in bins):
            labels = json.dumps(list(one.labels), ensure_ascii=False) if one.labels else None
            yield [
                *one[:-2],
                labels,
                self.scale.base_score,
                self.scale.base_odds,
                self.scale.points_to_double,
                one.woe,
            ]


def cutoff_in_words(pd: float, card: Scorecard | None) -> str:
    """Such as "a PD of 5.00%", or for a scorecard "572 points, or a PD of 5.00%"."""
    return (f"{card.fewest_points(pd)} points, or " if card else "") + f"a PD of {pd:.2%}"


def bins_as_settings(card: Scorecard) -> dict[str, list[Any]]:
    """Each feature's edges or groups, as [scorecard.bins] takes them."""
    return {
        bins[0].feature: [list(one.labels) for one in bins if one.kind == "labels"]
        or [int(edge) if edge % 1 == 0 and abs(edge) < 1e15 else edge for edge in steps.edges]
        for bins, steps in zip(card.bins, card.terms, strict=True)
    }


def information_value(bins: Sequence[Bin]) -> float:
    """That of one feature, over the bins that have a weight of evidence."""
    rate = _overall_rate(bins)
    return sum(
        one.share * ((1 - one.bad_rate) / (1 - rate) - one.bad_rate / rate) * one.woe
        for one in bins
        if one.woe and one.bad_rate
    )


def _overall_rate(bins: Sequence[Bin]) -> float:
    rated = [one for one in bins if one.bad_rate is not None]
    return sum(one.share * (one.bad_rate or 0) for one in rated) / (sum(one.share for one in rated) or 1)


def _with_evidence(bins: list[Bin]) -> list[Bin]:
    """A bin of very few rows, or of one class, has none."""
    overall = logit(_overall_rate(bins))
    return [
        one._replace(woe=round(float(overall - logit(one.bad_rate)), 4))
        if 0 < (one.bad_rate or 0) < 1
        else one
        for one in bins
    ]


def _bins(feature: Feature, steps: Steps) -> Iterator[Bin]:
    def line(at: int, name: str, *rest: Any) -> Bin:
        return Bin(feature.name, name, int(steps.values[at]), steps.shares[at], steps.bad_rates[at], *rest)

    if steps.level_bins is not None:
        for at in range(steps.ordered):
            labels = [
                label for label, own in zip(feature.levels or (), steps.level_bins, strict=True) if own == at
            ]
            yield line(at, group_name(labels, _MOST_LABELS_NAMED), "labels", None, None, labels)
        yield line(steps.ordered, "blank or any other label", "blank")
        return
    for at, (low, high) in enumerate(zip([None, *steps.edges], [*steps.edges, None], strict=True)):
        ends = [
            f"{word} {code_name(end)}" for word, end in (("from", low), ("below", high)) if end is not None
        ]
        yield line(at, " to ".join(ends) or "any amount", "range", low, high)
    yield line(steps.ordered, " or ".join(["blank", *feature.missing]), "blank")
    for at, code in enumerate(feature.codes, steps.ordered + 1):
        yield line(at, f"code {code_name(code)}", "code", None, None, [code_name(code)])


def group_name(labels: Sequence[str], most: int) -> str:
    """A group of labels in words, naming up to `most` of them."""
    named = " or ".join(f"‘{label}’" for label in labels[:most])
    return f"is {named}" if len(labels) <= most else f"is {named} or one of {len(labels) - most} more"
