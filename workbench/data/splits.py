"""Outer splits and their inner folds. Made once, and shared by every arm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..compiled import Array
from ..config import Experiment
from ..errors import WorkbenchError
from .dataset import Dataset

Fold = tuple[Array, Array]
SHIPPING = "all"
"""After nested folds, the split that trains on every row and holds nothing out."""
_FIRST_WINDOW = 0.4  # The share of the earliest rows that rolling folds only ever train on.
_FEWEST_INNER, _FEWEST_HELD_OUT = 2, 5


@dataclass(frozen=True)
class Split:
    name: str
    development: Array
    held_out: Array
    folds: Sequence[Fold]
    """Training and validation rows, all among the development rows."""
    purged: int = 0
    """Rows left out of development because their group is also held out."""


def make_splits(dataset: Dataset, experiment: Experiment) -> list[Split]:
    rows = np.arange(len(dataset.y), dtype=np.int32)
    rng = np.random.default_rng([experiment.seed, 0])
    if dataset.test_rows:
        outer = {"test": (rows[: -dataset.test_rows], rows[-dataset.test_rows :])}
    elif experiment.outer_folds:
        folds = _folds(dataset, rows, experiment.outer_folds, rng)
        if len(folds) < experiment.outer_folds:
            raise WorkbenchError(
                f"The time column has periods for only {len(folds)} folds. Lower --outer-folds."
            )
        outer = {f"fold-{number}": fold for number, fold in enumerate(folds, 1)} | {
            SHIPPING: (rows, rows[:0])
        }
    elif dataset.time is not None:
        outer = {"holdout": _rolling(dataset.time.values, rows, [1 - experiment.holdout])[0]}
    else:
        place = _dealing_order(dataset, rows, rng)
        held = np.floor((place + 1) * experiment.holdout) > np.floor(place * experiment.holdout)
        outer = {"holdout": (rows[~held], rows[held])}

    splits = []
    for name, (candidates, held_out) in outer.items():
        development = _purged(dataset, candidates, held_out)
        if name != SHIPPING:
            _require_both_classes(dataset, held_out, _FEWEST_HELD_OUT, f"The held-out part ({name})")
        if dataset.group is not None and not experiment.outer_folds:
            _require_groups(len(np.unique(dataset.group[held_out])))
        _require_both_classes(dataset, development, _FEWEST_INNER, f"The development part ({name})")
        folds = inner_folds(dataset, development, experiment.inner_folds, experiment.seed)
        splits.append(Split(name, development, held_out, folds, len(candidates) - len(development)))
    return splits


def inner_folds(dataset: Dataset, rows: Array, count: int, seed: int) -> list[Fold]:
    folds = _folds(dataset, rows, count, np.random.default_rng([seed, 1]))
    folds = [(_purged(dataset, training, validation), validation) for training, validation in folds]
    for number, (training, validation) in enumerate(folds, 1):
        _require_both_classes(dataset, validation, _FEWEST_INNER, f"Inner fold {number} of {len(folds)}")
        _require_both_classes(dataset, training, _FEWEST_INNER, f"The training part of inner fold {number}")
    return folds


def _folds(dataset: Dataset, rows: Array, count: int, rng: np.random.Generator) -> list[Fold]:
    if dataset.time is not None:
        return _rolling(dataset.time.values, rows, np.linspace(_FIRST_WINDOW, 1, count + 1)[:-1].tolist())
    fold = _dealing_order(dataset, rows, rng) % count
    return [(rows[fold != number], rows[fold == number]) for number in range(count)]


def _dealing_order(dataset: Dataset, rows: Array, rng: np.random.Generator) -> Array:
    """Each row's place when groups are shuffled, then lined up by bad rows and size. Dealing then stratifies."""
    unit = np.arange(len(rows))
    if dataset.group is not None:
        unit = np.unique(dataset.group[rows], return_inverse=True)[1]
    sizes = np.bincount(unit)
    order = np.lexsort((rng.random(len(sizes)), sizes, np.bincount(unit, dataset.y[rows])))
    return np.asarray(np.argsort(order)[unit])


def _rolling(times: Array, rows: Array, shares: Sequence[float]) -> list[Fold]:
    """Cut between distinct times, as near as possible to each share. Each part follows all that it trains on."""
    time = times[rows]
    distinct, counts = np.unique(time, return_counts=True)
    if len(distinct) < 2:
        raise WorkbenchError(
            "The time column has too few distinct values: training, validation and held-out rows each need "
            "a period of their own. Use finer dates, or leave out --time."
        )
    share_before = np.cumsum(counts)[:-1] / len(rows)
    cuts = sorted({distinct[1 + np.abs(share_before - share).argmin()] for share in shares})
    return [
        (rows[time < start], rows[(time >= start) & (time < end)])
        for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True)
    ]


def _purged(dataset: Dataset, training: Array, evaluation: Array) -> Array:
    if dataset.group is None:
        return training
    return np.asarray(training[~np.isin(dataset.group[training], dataset.group[evaluation])])


def _require_groups(count: int) -> None:
    if count < _FEWEST_HELD_OUT:
        raise WorkbenchError(
            f"An interval needs at least {_FEWEST_HELD_OUT} held-out groups, and there are {count}. "
            "Use --outer-folds, or a finer --group such as the customer."
        )


def _require_both_classes(dataset: Dataset, rows: Array, fewest: int, part: str) -> None:
    counted = rows if dataset.weight is None else rows[dataset.weight[rows] > 0]
    bad = int(dataset.y[counted].sum())
    if min(bad, len(counted) - bad) < fewest:
        also = (
            " Training also leaves out every group that it is tested on." if dataset.group is not None else ""
        )
        raise WorkbenchError(
            f"{part} has {bad:,} bad and {len(counted) - bad:,} good rows, and needs at least {fewest} of each. "
            f"The data has {int(dataset.y.sum()):,} bad rows in {len(dataset.y):,}. "
            f"Bring more rows, or use fewer folds.{also}"
        )
