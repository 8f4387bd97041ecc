"""Made-up rows that try each threshold, code and label of a model, with the results that they must get."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ..scoring.labels import label_or_none
from ..scoring.reasons import Reasons
from ..tables.spreadsheets import runs_as_formula
from .outline import REASONS, Input, Outline
from .trees import tests_in

_FEWEST_ROWS, _MOST_ROWS = 300, 1500
_UNSEEN = "no such label"


def example_rows(outline: Outline) -> Any:
    """An Arrow table of the model's columns. No borrower's row goes into it."""
    rng, thresholds = np.random.default_rng(0), _thresholds(outline)
    candidates = [
        _numbers(one, thresholds[f"{one.name}_value"]) if one.feature.levels is None else _labels(one)
        for one in outline.inputs
    ]
    rows, columns = int(np.clip(max(map(len, candidates)), _FEWEST_ROWS, _MOST_ROWS)), {}
    for one, values in zip(outline.inputs, candidates, strict=True):
        order = rng.permutation(np.resize(rng.permutation(len(values)), rows))
        column = pa.array(values, pa.float64() if one.feature.levels is None else pa.string())
        columns[one.header] = column.take(order)
    return pa.table(columns)


def expected_results(outline: Outline, rows: Any) -> dict[str, Any]:
    """What `predict` gives these rows, as a column for each of the export's results."""
    model, encoded = outline.model, list[Any]()
    for feature, column in zip(model.features, rows.columns, strict=True):
        if feature.levels is None:
            encoded.append(feature.encode(column.to_numpy()))
        else:
            encoded.append(
                [feature.position(label_or_none(cell, feature.missing)) for cell in column.to_pylist()]
            )
    matrix = np.array(encoded, np.float32).T
    results = {"pd": pa.array(model.calibrator(model.margin_of(matrix)))}
    if model.scorecard:
        results["points"] = pa.array(model.scorecard.points(matrix))
        results |= {f"reason_{at}": one.text for at, one in enumerate(Reasons(model).of(matrix, REASONS), 1)}
    return results


def _thresholds(outline: Outline) -> dict[str, set[float]]:
    found: dict[str, set[float]] = defaultdict(set)
    for tree, columns in outline.trees:
        for test in tests_in(tree):
            if test.bound is not None and math.isfinite(test.bound):
                found[columns[test.column]].add(test.bound)
    for curve in outline.curves:
        found[curve.column].update(curve.at or ())
    return found


def _numbers(one: Input, thresholds: set[float]) -> list[float | None]:
    profile = one.feature.profile
    marks = sorted({*thresholds, *one.feature.boundaries, *(profile.edges if profile else [0.0])})
    beside = [math.nextafter(mark, side) for mark in marks if mark for side in (-math.inf, math.inf)]
    between = [float(f"{(low + high) / 2:.6g}") for low, high in pairwise(marks)]
    amounts = [*marks, *beside, *between, 0.0, -1e12, 1e12]
    return [*amounts, *[None, *one.codes, *one.blanks] * (1 + len(amounts) // 30)]


def _labels(one: Input) -> list[str | None]:
    labels = [label for label in one.feature.levels or () if not runs_as_formula(label)]
    # Only the upper case that lower case brings back, which leaves out the Turkish dotless i.
    shouted = [label.upper() for label in labels if label.upper().casefold() == label.casefold()]
    return [
        *labels,
        *shouted,
        *(f" {label} " for label in labels[:3]),
        *[None, _UNSEEN] * (1 + len(labels) // 20),
    ]
