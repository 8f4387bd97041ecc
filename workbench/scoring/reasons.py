"""Why a row's risk is as high as it is, in the words that the experiment gave its features."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .features import Feature, Matrix, code_name, code_numbers
from .text import as_text

if TYPE_CHECKING:
    from .model import Model


class Reason(NamedTuple):
    """One rank of reason, for every row."""

    text: Any
    """An Arrow array, which is null once nothing more raises the row's risk."""
    feature: NDArray[np.intp]
    """The position of the feature that counts most in it."""


class Reasons:
    """A model's possible reasons. Features with the same wording make one, and an excluded feature makes none.

    Attributes:
        titles: each reason's words.
        groups: the positions of each one's features.
    """

    def __init__(self, model: "Model") -> None:
        self._model, rules = model, model.card.reasons
        self._titles = [rules.wording.get(feature.name, feature.name) for feature in model.features]
        grouped: dict[str, list[int]] = {}
        for at, feature in enumerate(model.features):
            if feature.name not in rules.exclude:
                grouped.setdefault(self._titles[at], []).append(at)
        self.titles, self.groups = list(grouped), list(grouped.values())

    def by_bin(self, feature: int) -> list[str]:
        """A scorecard's reason for each bin of a feature. One that joins several features names no bin."""
        assert self._model.scorecard is not None
        title, bins = self._titles[feature], self._model.scorecard.bins[feature]
        return [f"{title}: {one.name}" if [feature] in self.groups else title for one in bins]

    def of(self, matrix: Matrix, count: int) -> list[Reason]:
        """The first `count` reasons of encoded rows, the gravest first. A tie goes to the earlier feature."""
        card, rows = self._model.scorecard, np.arange(len(matrix))
        if card is None:
            parts, texts, places = self._model.contributions_of(matrix).T[:-1], self._titles, None
        else:
            places = np.array(card.members(matrix))
            parts = np.array(
                [
                    max(steps.values) - np.take(steps.values, own)
                    for steps, own in zip(card.terms, places, strict=True)
                ]
            )
            texts = [text for at in range(len(places)) for text in self.by_bin(at)]
            places += np.cumsum([0, *map(len, card.bins[:-1])])[:, None]
        # A last reason that weighs nothing stands in once the others are used up.
        totals = np.column_stack(
            [*(parts[group].sum(axis=0) for group in self.groups), np.zeros(len(matrix))]
        )
        leaders = np.column_stack(
            [*(_leader(parts, group) for group in self.groups), np.zeros(len(matrix), np.intp)]
        )
        reasons = []
        for _ in range(count):
            worst = totals.argmax(axis=1)
            feature, none = leaders[rows, worst], totals[rows, worst] <= 0
            chosen = feature if places is None else places[feature, rows]
            reasons.append(Reason(pa.array(texts, pa.string()).take(pa.array(chosen, mask=none)), feature))
            totals[rows, worst] = 0
        return reasons


def values_behind(reason: Reason, features: Sequence[Feature], matrix: Matrix, columns: Sequence[Any]) -> Any:
    """Each row's own cell in its reason's feature, as text that says so if it is a blank or a special code."""
    # One list of all the texts, and each row's place in it, so that the strings are copied only once.
    texts, places, size = [pa.array(["blank"])], np.zeros(len(matrix), np.intp), 1
    for at in np.flatnonzero(np.bincount(reason.feature)).tolist():
        rows, feature = np.flatnonzero(reason.feature == at), features[at]
        encoded = matrix[rows, at]
        code = code_numbers(encoded)
        own = np.where(code > 0, code - 1, len(feature.codes) + np.arange(len(rows)))
        places[rows] = np.where(np.isnan(encoded), 0, size + own)
        texts.append(pa.array([f"special code {code_name(code)}" for code in feature.codes], pa.string()))
        texts += pc.cast(as_text(columns[at].take(rows), feature.name), pa.string()).chunks
        size += len(feature.codes) + len(rows)
    return pa.concat_arrays(texts).take(pa.array(places, mask=np.asarray(reason.text.is_null())))


def _leader(parts: NDArray[Any], group: list[int]) -> NDArray[np.intp]:
    return (
        np.full(parts.shape[1], group[0]) if len(group) == 1 else np.take(group, parts[group].argmax(axis=0))
    )
