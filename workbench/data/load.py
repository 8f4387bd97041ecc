"""From a user's table to a Dataset."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Array
from ..config.settings import Reading
from ..errors import WorkbenchError, counted
from ..scoring.cells import Decimals, as_text, plain_numbers, with_plain_text
from ..scoring.features import Feature, decimals_for, encode, to_float32
from ..tables.source import Source
from .borrowers import Grouping, find_groups, row_hashes
from .columns import read_incumbent
from .dataset import Dataset
from .features import Chosen, choose_features, missing_codes, require_no_leak
from .profiles import FEWEST_BORROWERS, common_levels
from .roles import Labelled, read_groups, read_labels, read_time


def load_dataset(data: Any, reading: Reading, test: Any = None) -> Dataset:
    """Read, screen and encode a table.

    Args:
        data: a path or a DataFrame.
        reading: the columns' roles and the file's format.
        test: a second table. Its rows go last, and have no say in how columns are read.
    """
    source, test_source = (Source(table, reading, [reading.target]) for table in (data, test))
    source.check_format_applies(test_source)
    parts = [Labelled.read(source, reading)]
    chosen = choose_features(parts[0], reading, source.decimals)
    _require_features(chosen, source)
    decimals, notes = [chosen.decimals], parts[0].notes
    if test is not None:
        with _about_test_file():
            parts.append(Labelled.read(test_source, reading, parts[0].target))
            decimals.append(decimals_for(parts[1].table, chosen.features, test_source.decimals))
            chosen.matrix = np.concatenate(
                [chosen.matrix, encode(parts[1].table, chosen.features, decimals[1])]
            )
            _require_new_rows(chosen.matrix, parts[1].table.num_rows)
            parts[1].weight(decimals[1])
        notes += [f"In the test file: {note}" for note in parts[1].notes]

    def role(name: str) -> list[Any]:
        return [part.role(name) for part in parts]

    y = np.concatenate([part.target.y for part in parts])
    group = read_groups(role("group"), reading.group) if reading.group else None
    grouping = _keep_together(chosen, parts, y, group)
    require_no_leak(chosen, parts[0].target.y, grouping.group)
    _require_features(chosen, source)
    weights = [part.weight(own) for part, own in zip(parts, decimals, strict=True)]
    dataset = Dataset(
        chosen.matrix,
        chosen.features,
        y,
        weight=np.concatenate(weights) if reading.weight else None,
        group=grouping.group,
        time=read_time(role("time"), reading.time, reading.date_order) if reading.time else None,
        segment=read_labels(role("segment"), reading.segment) if reading.segment else None,
        source_rows=np.concatenate([part.target.rows for part in parts]),
        test_rows=sum(part.table.num_rows for part in parts[1:]),
        dropped=chosen.dropped,
        good=parts[0].target.good,
        bad=parts[0].target.bad,
        ks_alone=chosen.ks_alone,
        notes=[*notes, *grouping.notes],
    )
    if reading.incumbent:
        dataset = _with_incumbent(dataset, parts, reading, decimals)
    parts.clear()
    pa.default_memory_pool().release_unused()
    return replace(dataset, matrix=np.ascontiguousarray(dataset.matrix))


def _keep_together(chosen: Chosen, parts: Sequence[Labelled], y: Array, given: Array | None) -> Grouping:
    """Find the groups, and take out of the features what only names a borrower."""
    identifiers = (
        {} if given is not None else {name: _as_numbers(parts, name, chosen) for name in chosen.identifiers}
    )
    free = {
        f.name: column
        for f, column in zip(chosen.features, chosen.matrix.T, strict=True)
        if f.name not in chosen.kept
    }
    grouping = find_groups(chosen.matrix, y, given, identifiers, free)
    reasons = dict.fromkeys(grouping.columns, "identifies the borrower")
    for feature in chosen.features:
        if (
            feature.levels
            and feature.name in free
            and not len(common_levels(free[feature.name], grouping.group))
        ):
            reasons.setdefault(feature.name, f"no label is shared by {FEWEST_BORROWERS} borrowers")
    chosen.leave_out(reasons)
    return grouping


def _as_numbers(parts: Sequence[Labelled], name: str, chosen: Chosen) -> Array:
    """An identifier's cells, with equal numbers for equal cells and NaN for none."""
    found = [part.table.column(at) for part in parts if (at := part.columns.find(name)) is not None]
    if chosen.dropped.get(name) == "row number":  # A test file's start from 1 again.
        found = found[:1]
    if any(pa.types.is_nested(column.type) for column in found):
        found = []
    values = np.full(sum(part.table.num_rows for part in parts), np.nan)
    plain = [plain_numbers(as_text(column, name)) for column in found]
    if all(own is not None and not (np.abs(own) > 2**53).any() for own in plain):
        numbers = np.concatenate([np.empty(0), *(own for own in plain if own is not None)])
    else:
        labels = read_labels(found, name)
        numbers = np.where(labels == "", np.nan, pd.factorize(labels)[0])
    values[: len(numbers)] = numbers
    return values


def _with_incumbent(
    dataset: Dataset, parts: Sequence[Labelled], reading: Reading, decimals: list[Decimals]
) -> Dataset:
    at = parts[0].roles["incumbent"]
    name, missing = parts[0].columns.names[at], missing_codes(parts[0].columns, reading)[at]
    feature, values = read_incumbent(
        with_plain_text(parts[0].role("incumbent"), name), name, decimals[0], missing
    )
    matrix = to_float32(values)[:, None]
    for part, own in zip(parts[1:], decimals[1:], strict=True):
        with _about_test_file():
            matrix = np.concatenate([matrix, encode(part.table, [feature], own)])
    _require_order(feature, matrix[:, 0], dataset.group)
    blanks = int(np.isnan(matrix).sum())
    note = f"The incumbent {name!r} is blank in {counted(blanks, 'row')}. Those are ranked by their own bad rate."
    incumbent = Dataset(
        matrix, [feature], dataset.y, dataset.weight, dataset.group, good=dataset.good, bad=dataset.bad
    )
    return replace(dataset, incumbent=incumbent, notes=[*dataset.notes, *[note] * bool(blanks)])


def _require_order(feature: Feature, values: Array, group: Array | None) -> None:
    distinct = (
        common_levels(values, group) if feature.levels is not None else np.unique(values[~np.isnan(values)])
    )
    if len(distinct) < 2:
        raise WorkbenchError(
            f"--incumbent: {feature.name!r} does not rank the rows, as it has fewer than two common values. "
            "Give a column of scores or grades."
        )


def _require_features(chosen: Chosen, source: Source) -> None:
    if not chosen.features:
        why = "; ".join(f"{name}: {reason}" for name, reason in list(chosen.dropped.items())[:6])
        raise WorkbenchError(f"No feature is left in {source.title} ({why}). Add some, or use --keep NAME.")


def _require_new_rows(matrix: Array, test_rows: int) -> None:
    """Refuse test rows that copy the training rows far more often than those copy each other."""
    training, test = np.split(row_hashes(matrix), [-test_rows])
    if np.isin(test, training).mean() > 0.5 + pd.Series(training).duplicated(keep=False).mean():
        raise WorkbenchError(
            "most of its rows are in the training data too, which would flatter the model that overfits most. "
            "Remove them from the training data, or leave out --test."
        )


@contextmanager
def _about_test_file() -> Iterator[None]:
    try:
        yield
    except WorkbenchError as error:
        raise WorkbenchError(f"--test: {error}") from None
