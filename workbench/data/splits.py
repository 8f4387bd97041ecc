"""Outer splits and their inner folds. Made once, and shared by every arm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, distinct, or_ones
from ..config.settings import USUAL_HOLDOUT, Experiment
from ..errors import WorkbenchError
from ..evaluation.sample import Sample
from .dataset import Dataset

Parts = tuple[Array, Array]
SHIPPING = "all"
"""After outer folds, the split that trains on every row and holds nothing out."""
_OUTER_FOLDS, _INNER_FOLDS, _MOST_FOLDS_TO_SHARE = 4, 3, 5
# With so many held out, an interval is about as wide as the smallest worthwhile gain.
_RARE_ROWS_TO_DECIDE = 2500
_MOST_ROWS_TO_CROSS_FIT = 200_000
_TIMES_THE_SAMPLE, _MOST_TO_VALIDATE = 5, 200_000
_ROWS_TO_SPARE = 2_000_000  # With fewer, the average of the inner folds' boosters is clearly better than one.
_FIRST_WINDOW = 0.4  # The share of the earliest rows that rolling folds only ever train on.
_FEWEST_INNER, _FEWEST_HELD_OUT = 2, 5
_BORROWERS_SET_ASIDE = 1 / 3
_DRAWS_APART = 100  # The most inner folds that a split can have.
_REPEATS_APART = 200 * _DRAWS_APART


@dataclass(frozen=True, eq=False)
class Fit:
    """The rows of one member model. Two splits may share it, each validating on its own part of `watched`."""

    number: int
    """It picks the member's random draws, the same for every arm. LightGBM's odd members have random split points."""
    training: Array
    watched: Array
    """The validation rows of every fold that uses this fit."""


@dataclass(frozen=True)
class Fold:
    """An inner fold: a fit, and the rows that validate it."""

    fit: Fit
    validation: Array
    left_out: int = 0
    """The rows that neither side has, so that no borrower is on both."""


@dataclass(frozen=True)
class SearchSample:
    """The rows that a large split's trials train on."""

    rows: Array
    weight: Array
    """Each class is weighted up to the whole split's."""
    folds: Sequence[Fold]
    """They count rows within the sample."""


@dataclass(frozen=True)
class Split:
    """Rows to learn from, and rows to test on."""

    name: str
    development: Array
    held_out: Array
    folds: Sequence[Fold]
    """Their rows are all among the development rows."""
    purged: int = 0
    """Earlier rows that are not learnt from, because their borrowers were set aside for the test."""
    untested: int = 0
    """Later rows that are not tested, because their borrowers were learnt from."""
    shared: bool = False
    """Whether the outer folds are also the inner ones, so that the splits train side by side and share fits."""
    sample: SearchSample | None = None
    """If there is one, `folds` are for the final arms alone."""


def with_split_settings(experiment: Experiment, dataset: Dataset) -> Experiment:
    """Fill in `holdout` or `outer_folds`, and `inner_folds`, where the user has left them to the data."""
    outer, holdout = experiment.outer_folds, experiment.holdout
    if not (outer or holdout or dataset.test_rows):
        rare = min(dataset.y.sum(), (~dataset.y).sum())
        enough = USUAL_HOLDOUT * rare >= _RARE_ROWS_TO_DECIDE or len(dataset.y) > _MOST_ROWS_TO_CROSS_FIT
        outer, holdout = (None, USUAL_HOLDOUT) if enough or dataset.time else (_OUTER_FOLDS, None)
    inner = experiment.inner_folds or (
        outer - 1 if outer and 3 < outer <= _MOST_FOLDS_TO_SHARE else _INNER_FOLDS
    )
    return experiment.model_copy(update={"outer_folds": outer, "holdout": holdout, "inner_folds": inner})


def make_splits(dataset: Dataset, experiment: Experiment, repeat: int = 1) -> list[Split]:
    """The splits that `with_split_settings` has chosen. In the first repeat, the last one's models are shipped.

    Each outer fold's fits have draws of their own, so that the luck of the draw shows between the folds and widens the
    interval. A later repeat tests the same rows with other draws, and with other folds where those are dealt by lot.
    """
    asked = experiment
    experiment = asked.model_copy(update={"seed": asked.seed + (repeat - 1) * 2**31})
    assert experiment.inner_folds is not None
    outer = _outer_parts(dataset, experiment if experiment.outer_folds else asked)
    numbered_from = (repeat - 1) * _REPEATS_APART
    large = len(dataset.y) > _TIMES_THE_SAMPLE * experiment.search_rows
    shared = not large and dataset.time is None and experiment.outer_folds == experiment.inner_folds + 1
    common = _shared_folds([held_out for _, held_out in outer.values()][:-1], numbered_from) if shared else []
    splits = []
    for position, (name, (earlier, later)) in enumerate(outer.items()):
        if name == SHIPPING and repeat > 1:
            continue
        development, held_out = _borrowers_apart(dataset, earlier, later, [asked.seed, 2, position])
        if name != SHIPPING:
            _require_both_classes(dataset, held_out, _FEWEST_HELD_OUT, f"The held-out part ({name})")
        _require_both_classes(dataset, development, _FEWEST_INNER, f"The development part ({name})")
        first = numbered_from + 1 + position * _DRAWS_APART
        sample, folds = None, common[position] if shared else []
        if large:
            sample = _sample(dataset, development, experiment, first) if experiment.has_studies else None
            folds = _one_fold(dataset, development, experiment.seed, first)
        folds = folds or inner_folds(dataset, development, experiment.inner_folds, experiment.seed, first)
        purged, untested = len(earlier) - len(development), len(later) - len(held_out)
        splits.append(
            Split(in_repeat(name, repeat), development, held_out, folds, purged, untested, shared, sample)
        )
    if dataset.group is not None:
        _require_groups(len(distinct(dataset.group[np.concatenate([split.held_out for split in splits])])))
    return splits


def in_repeat(split: str, repeat: int) -> str:
    """A split's name in a repeat, such as "repeat-2/fold-1". In the first it is its plain name."""
    return split if repeat == 1 else f"repeat-{repeat}/{split}"


def inner_folds(dataset: Dataset, rows: Array, count: int, seed: int, first: int = 1) -> list[Fold]:
    """Folds of `rows`: rolling if there is a time column, and otherwise stratified. Their fits count from `first`."""
    return _as_folds(dataset, _folds(dataset, rows, count, np.random.default_rng([seed, 1])), seed, first)


def _sample(dataset: Dataset, rows: Array, experiment: Experiment, first: int) -> SearchSample:
    """The rarer class takes up to half of the sample, and so is often kept whole."""
    assert experiment.inner_folds is not None
    rng, size, weight = (
        np.random.default_rng([experiment.seed, 4, first]),
        experiment.search_rows,
        or_ones(dataset.weight, len(dataset.y)),
    )
    rare, common = sorted(
        (rows[(dataset.y[rows] == bad) & (weight[rows] > 0)] for bad in (False, True)), key=len
    )
    few = rng.permutation(rare)[: size // 2]
    many = rng.permutation(common)[: size - len(few)]
    weights = np.concatenate(
        [
            weight[kept] * weight[whole].sum() / weight[kept].sum()
            for kept, whole in ((few, rare), (many, common))
        ]
    )
    order = (chosen := np.r_[few, many]).argsort()
    own = dataset.subset(chosen[order], weights[order])
    return SearchSample(
        chosen[order],
        weights[order],
        inner_folds(own, np.arange(len(order)), experiment.inner_folds, experiment.seed, first),
    )


def _one_fold(dataset: Dataset, rows: Array, seed: int, first: int) -> list[Fold]:
    """With rows to spare, one booster learns from nearly all, and the rest stop and calibrate it. Else no fold."""
    rare = min(dataset.y[rows].sum(), (~dataset.y[rows]).sum())
    share = max(min(0.1, _MOST_TO_VALIDATE / len(rows)), _RARE_ROWS_TO_DECIDE / rare)
    if len(rows) < _ROWS_TO_SPARE or share > USUAL_HOLDOUT:
        return []
    # An even number, so that it has no random split points.
    return _as_folds(
        dataset, [_held_back(dataset, rows, share, np.random.default_rng([seed, 1]))], seed, first + 1
    )


def _as_folds(dataset: Dataset, parts: Sequence[Parts], seed: int, first: int) -> list[Fold]:
    folds = []
    for number, (earlier, later) in enumerate(parts, 1):
        training, validation = _borrowers_apart(dataset, earlier, later, [seed, 3, number])
        _require_both_classes(dataset, validation, _FEWEST_INNER, f"Inner fold {number} of {len(parts)}")
        _require_both_classes(dataset, training, _FEWEST_INNER, f"The training part of inner fold {number}")
        left_out = len(earlier) + len(later) - len(training) - len(validation)
        folds.append(Fold(Fit(first + number - 1, training, validation), validation, left_out))
    return folds


def _outer_parts(dataset: Dataset, experiment: Experiment) -> dict[str, Parts]:
    rows = np.arange(len(dataset.y), dtype=np.int32)
    rng = np.random.default_rng([experiment.seed, 0])
    if dataset.test_rows:
        return {"test": (rows[: -dataset.test_rows], rows[-dataset.test_rows :])}
    if experiment.outer_folds:
        folds = _folds(dataset, rows, experiment.outer_folds, rng)
        if len(folds) < experiment.outer_folds:
            raise WorkbenchError(
                f"The time column has periods for only {len(folds)} folds. Lower --outer-folds."
            )
        return {f"fold-{number}": fold for number, fold in enumerate(folds, 1)} | {SHIPPING: (rows, rows[:0])}
    assert experiment.holdout is not None
    return {"holdout": _held_back(dataset, rows, experiment.holdout, rng)}


def _held_back(dataset: Dataset, rows: Array, share: float, rng: np.random.Generator) -> Parts:
    if dataset.time is not None:
        return _rolling(dataset.time.values, rows, [1 - share])[0]
    place = dealing_order(dataset.sample(rows), rng)
    held = np.floor((place + 1) * share) > np.floor(place * share)
    return rows[~held], rows[held]


def _shared_folds(parts: Sequence[Array], numbered_from: int) -> list[list[Fold]]:
    """Inner folds for each outer fold, and last for the shipping split, all cut from one partition.

    The fit that leaves out parts i and j is validated on j for outer fold i, and on i for outer fold j.
    """

    def without(number: int, *left_out: int) -> Fit:
        sides = ([part for at, part in enumerate(parts) if (at in left_out) == out] for out in (False, True))
        return Fit(numbered_from + number, *(np.sort(np.concatenate(side)) for side in sides))

    # With four parts, i XOR j gives each outer fold the numbers 1, 2 and 3: some odd members, and some even.
    positions = range(len(parts))
    fits = {(i, j): without((i ^ j) + (i + 1) * _DRAWS_APART, i, j) for j in positions for i in range(j)}
    outer = [[Fold(fits[min(i, j), max(i, j)], parts[j]) for j in positions if j != i] for i in positions]
    return [*outer, [Fold(without(i + 1, i), parts[i]) for i in positions]]


def _folds(dataset: Dataset, rows: Array, count: int, rng: np.random.Generator) -> list[Parts]:
    if dataset.time is not None:
        return _rolling(dataset.time.values, rows, np.linspace(_FIRST_WINDOW, 1, count + 1)[:-1].tolist())
    fold = dealing_order(dataset.sample(rows), rng) % count
    return [(rows[fold != number], rows[fold == number]) for number in range(count)]


def dealing_order(sample: Sample, rng: np.random.Generator) -> Array:
    """The rank of each row's borrower by bad rows, size and lot. Dealing them out in turn gives stratified folds."""
    unit = np.arange(sample.size)
    if sample.borrower is not None:
        unit = np.unique(sample.borrower, return_inverse=True)[1]
    sizes = np.bincount(unit)
    order = np.lexsort((rng.random(len(sizes)), sizes, np.bincount(unit, sample.y)))
    return np.asarray(np.argsort(order)[unit])


def _rolling(times: Array, rows: Array, shares: Sequence[float]) -> list[Parts]:
    """Cut between distinct times, as near as possible to each share. Each part follows all that it trains on."""
    time = times[rows]
    periods, counts = np.unique(time, return_counts=True)
    if len(periods) < 2:
        raise WorkbenchError(
            "The time column has too few distinct values: training, validation and held-out rows each need "
            "a period of their own. Use finer dates, or leave out --time."
        )
    share_before = np.cumsum(counts)[:-1] / len(rows)
    cuts = sorted({periods[1 + np.abs(share_before - share).argmin()] for share in shares})
    return [
        (rows[time < start], rows[(time >= start) & (time < end)])
        for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True)
    ]


def _borrowers_apart(dataset: Dataset, earlier: Array, later: Array, seed: Sequence[int]) -> Parts:
    """The training and test rows that are left when no borrower may be on both sides.

    Only time or a test file can put a borrower on both. Dropping such a borrower's training rows would keep the loans
    that ended early, and those are the bad ones. So it is the test rows that go. If that would lose most of them, as
    in a panel, a third of the borrowers is first set aside for the test, by lot and whether or not they return.
    """
    if dataset.group is None or not len(later):
        return earlier, later
    borrowers, returning = distinct(dataset.group[earlier]), dataset.group[later]
    if np.isin(returning, borrowers).mean() > 0.5:
        borrowers = borrowers[np.random.default_rng(seed).random(len(borrowers)) >= _BORROWERS_SET_ASIDE]
    return earlier[np.isin(dataset.group[earlier], borrowers)], later[~np.isin(returning, borrowers)]


def _require_groups(count: int) -> None:
    if count < _FEWEST_HELD_OUT:
        raise WorkbenchError(
            f"An interval needs at least {_FEWEST_HELD_OUT} held-out groups, and there are {count}. "
            "Use a finer --group, such as the customer."
        )


def _require_both_classes(dataset: Dataset, rows: Array, fewest: int, part: str) -> None:
    counted = rows if dataset.weight is None else rows[dataset.weight[rows] > 0]
    bad = int(dataset.y[counted].sum())
    if min(bad, len(counted) - bad) < fewest:
        also = " A borrower's rows are also kept to one side." if dataset.group is not None else ""
        raise WorkbenchError(
            f"{part} has {bad:,} bad and {len(counted) - bad:,} good rows, and needs at least {fewest} of each. "
            f"The data has {int(dataset.y.sum()):,} bad rows in {len(dataset.y):,}. "
            f"Bring more rows, or use fewer folds.{also}"
        )
