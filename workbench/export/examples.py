"""Made-up rows that try each threshold, code and label of a model."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ..scoring.features import code_name
from ..scoring.labels import label
from ..tables.spreadsheets import runs_as_formula
from .outline import Input, Outline
from .trees import tests_in

_FEWEST_ROWS, _MOST_ROWS = 300, 1500
_UNSEEN = "no such label"


def example_rows(outline: Outline) -> Any:
    """An Arrow table of the model's columns, as text. A loader gives each the type that it gave training's.

    No borrower's row goes into it.
    """
    rng, thresholds = np.random.default_rng(0), _thresholds(outline)
    candidates = [
        _numbers(one, thresholds[f"{one.name}_value"]) if one.feature.levels is None else _labels(one)
        for one in outline.every_input
    ]
    rows, columns = int(np.clip(max(map(len, candidates)), _FEWEST_ROWS, _MOST_ROWS)), {}
    for one, cells in zip(outline.every_input, candidates, strict=True):
        order = rng.permutation(np.resize(rng.permutation(len(cells)), rows))
        columns[one.header] = pa.array(cells, pa.string()).take(order)
    return pa.table(columns)


def _thresholds(outline: Outline) -> dict[str, set[float]]:
    found: dict[str, set[float]] = defaultdict(set)
    for tree, columns in outline.trees:
        for test in tests_in(tree):
            if test.bound is not None and math.isfinite(test.bound):
                found[columns[test.column]].add(test.bound)
    for curve in outline.curves:
        found[curve.column].update(curve.at or ())
    return found


def _numbers(one: Input, thresholds: set[float]) -> list[str | None]:
    feature = one.feature
    blanks: list[str | None] = [
        None,
        *(word for word, meaning in feature.spellings.items() if meaning is None),
    ]
    if switches := [word for word, meaning in feature.spellings.items() if meaning]:
        return [*switches, *blanks]
    if feature.stored_as == "boolean":
        return ["true", "false", None]
    marks = sorted({*thresholds, *feature.boundaries, *(feature.profile.edges if feature.profile else [0.0])})
    beside = [math.nextafter(mark, side) for mark in marks if mark for side in (-math.inf, math.inf)]
    between = [float(f"{(low + high) / 2:.6g}") for low, high in pairwise(marks)]
    amounts = [repr(amount) for amount in (*marks, *beside, *between, 0.0, -1e12, 1e12)]
    return [*amounts, *[*blanks, *map(code_name, (*one.codes, *one.blanks))] * (1 + len(amounts) // 30)]


def _labels(one: Input) -> list[str | None]:
    feature = one.feature
    levels = [*(feature.value_labels or feature.levels or ())]
    cells = [*levels, *(cell for cell, level in feature.spellings.items() if label(cell) == level)]
    if feature.stored_as == "text":
        # Only the upper case that lower case brings back, which leaves out the Turkish dotless i.
        cells += [cell.upper() for cell in levels if cell.upper().casefold() == cell.casefold()]
        cells += [*(f" {cell} " for cell in levels[:3]), _UNSEEN]
    elif feature.stored_as != "boolean":
        cells.append("987654")
    return [*(cell for cell in cells if not runs_as_formula(cell)), *[None] * (1 + len(cells) // 20)]
