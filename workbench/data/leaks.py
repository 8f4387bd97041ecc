"""Features that give the outcome away."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from ..arrays import Array
from ..errors import Question, flag
from ..scoring.features import is_code
from .dataset import Dataset

_LEAK_KS = 0.9
_SAMPLE_PER_CLASS = 20_000
_BINS = 32
_SIZEABLE_SHARE, _FEWEST_ROWS, _BY_CHANCE = 0.05, 10, 1e-8


_ROWS_PER_EXCEPTION = 50  # So many bad rows outweigh a good one among them, which may be a slip in the data.


class _Stretch(NamedTuple):
    """Some values of a column that one class has nearly to itself."""

    own: int
    others: int
    low: float
    high: float


def leak_questions(dataset: Dataset, kept: Collection[str]) -> Iterator[Question]:
    """A question for each feature that alone gives the outcome away, unless the user has `kept` it."""
    y = dataset.y[: len(dataset.y) - dataset.test_rows]
    rows = np.arange(len(y))
    if dataset.group is not None:  # A borrower's repeated rows are one piece of evidence.
        rows = np.random.default_rng(0).permutation(rows)
        rows = rows[np.unique(2 * dataset.group[rows] + y[rows], return_index=True)[1]]
    sides = {bad: rows[y[rows] == bad] for bad in (True, False)}
    for feature, column in zip(dataset.features, dataset.matrix.T, strict=True):
        if feature.name in kept:
            continue
        if (ks := dataset.ks_alone[feature.name]) >= _LEAK_KS:
            yield _question(
                feature.name, f"alone almost determines the target (KS {ks:.2f})", column[: len(y)], y
            )
            continue
        ordered = {bad: np.sort(column[own]) for bad, own in sides.items()}
        for bad, own in ordered.items():
            if found := _held_by_one_class(own, ordered[not bad], feature.levels is not None, bad):
                but = f", and {found.others:,} other" if found.others else ""
                side = "bad" if bad else "good"
                evidence = f"has values that only {side} rows have ({found.own:,} of the {len(own):,}{but})"
                yield _question(feature.name, evidence, column[: len(y)], y)
                break


class LeakScreen:
    """Measures one column after another against the same outcomes. Values are NaN where missing."""

    def __init__(self, y: Array) -> None:
        rng = np.random.default_rng(0)
        self._good, self._bad = np.flatnonzero(~y), np.flatnonzero(y)
        sample = [rng.permutation(rows)[:_SAMPLE_PER_CLASS] for rows in (self._good, self._bad)]
        self._sample = np.concatenate(sample)
        # Each sampled row's class, and which half of that class it is in.
        self._cell = np.concatenate([2 * bad + np.arange(len(rows)) % 2 for bad, rows in enumerate(sample)])

    def ks_alone(self, values: Array, categorical: bool) -> float:
        """The KS of one column: in its own order, or by bin if that does better on rows that did not set the order."""
        if min(len(self._good), len(self._bad)) < _FEWEST_ROWS:
            return 0.0
        bins = _bins(values[self._sample], categorical)
        counts = np.bincount(4 * bins + self._cell, minlength=4 * bins.max() + 4).reshape(-1, 2, 2)
        shares = counts / counts.sum(axis=0)
        gaps = shares[:, 1] - shares[:, 0]  # Bad minus good, in each bin and half.
        # Each half picks the bins with an excess of bad rows, and their gaps are summed in the other half.
        crossed = ((gaps[:, ::-1] > 0) * gaps).sum() / 2
        if categorical:
            return max(0.0, float(crossed))
        ordered = gaps.mean(axis=1).cumsum()
        return float(max(crossed, np.abs(ordered).max()))


def _question(name: str, evidence: str, column: Array, y: Array) -> Question:
    drop, keep = flag("--drop", name), flag("--keep", name)
    flags, cure = [drop, keep], f"Leave it out with {drop}, or confirm it with {keep}."
    if all(np.ptp(column[side]) == 0 for side in (y, ~y)) and column.min() > 0:
        flags.insert(0, flag("--weight", name))
        cure += f" If it holds each class's sampling weight, give {flags[0]}, or the PDs will be those of the sample."
    return Question(f"Column {name!r} {evidence}, so it probably records the outcome. {cure}", name, flags)


def _held_by_one_class(own: Array, others: Array, categorical: bool, bad: bool) -> _Stretch | None:
    """A sizeable stretch of values that is nearly all one class's, far beyond chance.

    Args:
        own, others: the sorted values of that class, and of the other. NaN sorts last, and counts as a value.
        categorical: whether the values are labels, which have no order and so each stand alone.
        bad: whether `own` is the bad class. A safe product or the safest scores may well have next to no defaults, so
            for the good class only a label, a special code or a blank counts, and only without exceptions.
    """
    if min(len(own), len(others)) < _FEWEST_ROWS:
        return None
    if not (bad or categorical or is_code(own[0]) or np.isnan(own[-1])):
        return None
    values, before, counts = np.unique(own, return_index=True, return_counts=True)
    others_before, others_up_to = others.searchsorted(values), others.searchsorted(values, "right")
    enough, cost = max(_FEWEST_ROWS, _SIZEABLE_SHARE * len(own)), _ROWS_PER_EXCEPTION if bad else len(own)
    if categorical:
        inside, rate = others_up_to - others_before, len(others) / (len(own) + len(others))
        held = (counts > cost * inside) & (bdtr(inside, counts + inside, rate) < 0.01 / len(own))
        found = _Stretch(int(counts[held].sum()), int(inside[held].sum()), np.nan, np.nan)
    else:
        # The run of values with the most own rows, less `cost` for each other row: a maximum subarray.
        starts, ends = before - cost * others_before, before + counts - cost * others_up_to
        if not bad:
            ends = np.where(is_code(values) | np.isnan(values), ends, -np.inf)
        last = int((ends - (np.minimum.accumulate(starts) if bad else starts)).argmax())
        first = int(starts[: last + 1].argmin()) if bad else last
        size, inside = before[last] + counts[last] - before[first], others_up_to[last] - others_before[first]
        found = _Stretch(int(size), int(inside), values[first], values[last])
        if found.own < enough or ends[last] <= starts[first]:
            return None
        # A strong feature's riskiest values may all be bad too, but then so are most of their neighbours.
        rate = min(_others_beside(own, others, found), len(others) / (len(own) + len(others)))
    rows = found.own + found.others
    # Exceptions are allowed only if the other class is 20 times rarer in the stretch than beside it.
    abrupt = not found.others or rate > 20 * (found.others + 2) / rows
    return found if found.own >= enough and abrupt and bdtr(found.others, rows, rate) < _BY_CHANCE else None


def _others_beside(own: Array, others: Array, stretch: _Stretch) -> float:
    """The other class's share in the rows on either side of a stretch, as many as it has. The lower share counts."""
    shares, size = [], stretch.own
    below = [values[: values.searchsorted(stretch.low)][-size:] for values in (own, others)]
    above = [values[values.searchsorted(stretch.high, "right") :][:size] for values in (own, others)]
    for side, nearest in ((below, slice(-size, None)), (above, slice(size))):
        if len(side[1]):
            beside = np.sort(np.concatenate(side))[nearest]
            # Rows that tie at the far end count whole, so that their order cannot matter.
            counts = [
                values.searchsorted(beside[-1], "right") - values.searchsorted(beside[0])
                for values in (own, others)
            ]
            shares.append((counts[1] + 1) / (sum(counts) + 2))
    return float(min(shares, default=0.0))


def _bins(values: Array, categorical: bool) -> Array:
    """A bin for each label, or each 1/32 of the numbers. Blanks get the last, and a much repeated value its own."""
    if categorical:
        # A test file's unseen labels are at −1.
        return np.asarray(np.fmin(values, np.fmax.reduce(values, initial=-1) + 1) + 1, np.intp)
    order = values.argsort()
    ordered = values[order]
    filled = max(1, int(ordered.searchsorted(np.nan)))
    edges = np.append(ordered[np.arange(1, _BINS) * filled // _BINS], np.nan)
    starts = np.sort(np.concatenate([ordered.searchsorted(edges), ordered.searchsorted(edges, "right")]))
    bins = np.empty(len(values), np.intp)
    bins[order] = np.bincount(starts, minlength=len(values) + 1)[:-1].cumsum()
    return bins
