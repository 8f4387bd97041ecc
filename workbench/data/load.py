"""From a user's table to a Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..compiled import Array
from ..config import Reading
from ..errors import WorkbenchError, listing
from ..scoring.cells import (
    Decimals,
    detect_decimals,
    has_percent_sign,
    is_text,
    looks_numeric,
    to_labels,
    to_numbers,
)
from ..scoring.features import Feature, decimals_for, encode, mostly_fractions, to_float32
from ..scoring.names import Columns
from .dataset import Dataset
from .dates import Times, looks_like_dates, read_times
from .screening import LEAK_KS, ks_alone, leak_sample, reason_to_drop, repeats_training_rows
from .source import Source
from .target import read_target

_ROLES = ("target", "time", "group", "weight")


def load_dataset(data: Any, reading: Reading, test: Any = None) -> Dataset:
    """Read, screen and encode. A test file's rows go last, and have no say in how columns are read."""
    source, test_source = (Source(table, reading, [reading.target]) for table in (data, test))
    source.check_format_applies(test_source)
    table = source.read()
    columns = Columns(table.column_names)
    roles = _role_positions(columns, reading)
    marked = {
        setting: {columns.require(name, f"--{setting}") for name in getattr(reading, setting)}
        for setting in ("drop", "keep", "categorical")
    }
    special = {at for role, at in roles.items() if role in _ROLES}
    for setting in ("keep", "categorical"):
        if clash := marked[setting] & (marked["drop"] | special):
            raise WorkbenchError(
                f"--{setting}: {columns.names[min(clash)]!r} is not a feature. Remove one setting."
            )
    if roles["target"] in marked["drop"]:
        raise WorkbenchError(f"--drop: {reading.target!r} is the target. Remove it from --drop.")

    target = read_target(table.column(roles["target"]), columns.names[roles["target"]], reading.bad)
    missing = _missing_codes(columns, reading)
    candidates = [at for at in range(table.num_columns) if at not in special]
    numbers = [at for at in candidates if at not in marked["drop"] | marked["categorical"]]
    numbers += [roles["weight"]] if reading.weight else []
    decimals = detect_decimals(map(table.column, numbers), source.decimals)
    matrix = np.empty((table.num_rows, len(candidates)), np.float32, order="F")
    features: list[Feature] = []
    dropped, leaks, halves = {}, {}, leak_sample(target.y)
    for at in candidates:
        name, column, kept = columns.names[at], table.column(at), at in marked["keep"]
        if at in marked["drop"]:
            dropped[name] = "as asked"
        elif not kept and at not in marked["categorical"] and looks_like_dates(column):
            dropped[name] = "date (use it with --time, or derive an age from it)"
        else:
            feature, values = read_feature(column, name, decimals, missing[at], at in marked["categorical"])
            categorical = feature.levels is not None
            if not kept and (reason := reason_to_drop(name, values, categorical)):
                # A spreadsheet's unused columns are not worth listing.
                if reason != "empty" or table.column_names[at].strip():
                    dropped[name] = reason
                continue
            if not kept and (ks := ks_alone(values, categorical, target.y, halves)) >= LEAK_KS:
                leaks[name] = ks
            matrix[:, len(features)] = to_float32(values)
            features.append(feature)
    if leaks:
        raise WorkbenchError(
            f"Column {listing(leaks)} alone almost determines the target (KS {max(leaks.values()):.2f}), so it "
            "probably records the outcome. Leave it out with --drop NAME, or confirm it with --keep NAME."
        )
    if not features:
        why = "; ".join(f"{name}: {reason}" for name, reason in list(dropped.items())[:6])
        raise WorkbenchError(f"No feature is left in {source.title} ({why}). Add some, or use --keep NAME.")

    parts = [_role_columns(table, roles)]
    weights = [_read_weight(parts[0], reading, decimals)]
    del table, column
    pa.default_memory_pool().release_unused()
    dataset = Dataset(
        np.ascontiguousarray(matrix[:, : len(features)]),
        features,
        target.y,
        dropped=dropped,
        labels={"good": target.good, "bad": target.bad},
    )
    if test is not None:
        try:
            test_table = test_source.read()
            parts.append(
                _role_columns(test_table, _role_positions(Columns(test_table.column_names), reading))
            )
            decimals = decimals_for(test_table, features, test_source.decimals)
            weights.append(_read_weight(parts[1], reading, decimals))
            dataset = _with_test_rows(dataset, test_table, parts[1]["target"], reading, decimals)
        except WorkbenchError as error:
            raise WorkbenchError(f"--test: {error}") from None
    return replace(
        dataset,
        weight=np.concatenate(weights) if reading.weight else None,
        group=_read_groups([part["group"] for part in parts], reading.group) if reading.group else None,
        time=_read_time([part["time"] for part in parts], reading.time, reading) if reading.time else None,
        segment=_labels([part["segment"] for part in parts], reading.segment) if reading.segment else None,
    )


def read_feature(
    column: Any, name: str, decimals: Decimals, missing: Sequence[str] = (), categorical: bool = False
) -> tuple[Feature, Array]:
    if categorical or not looks_numeric(column, missing):
        codes, levels = to_labels(column, name, missing)
        return Feature(name, levels, missing), np.where(codes < 0, np.nan, codes)
    values = to_numbers(column, name, decimals, missing)
    percent, comma = has_percent_sign(column), is_text(column) and decimals.mark == ","
    return Feature(name, None, missing, not percent and mostly_fractions(values), percent, comma), values


def _role_positions(columns: Columns, reading: Reading) -> dict[str, int]:
    names = {role: getattr(reading, role) for role in (*_ROLES, "segment")}
    roles = {role: columns.require(name, f"--{role}") for role, name in names.items() if name is not None}
    for role, at in roles.items():
        if role != "target" and at == roles["target"]:
            raise WorkbenchError(f"--{role}: {columns.names[at]!r} is the target. Choose another column.")
    return roles


def _role_columns(table: Any, roles: Mapping[str, int]) -> dict[str, Any]:
    return {role: table.column(at) for role, at in roles.items()}


def _missing_codes(columns: Columns, reading: Reading) -> list[Sequence[str]]:
    if not isinstance(reading.missing, Mapping):
        return [reading.missing] * len(columns.names)
    own = {columns.require(name, "missing"): codes for name, codes in reading.missing.items()}
    return [own.get(at, ()) for at in range(len(columns.names))]


def _with_test_rows(
    dataset: Dataset, table: Any, labels: Any, reading: Reading, decimals: Decimals
) -> Dataset:
    target = read_target(labels, reading.target, reading.bad)
    if {"good": target.good, "bad": target.bad} != dataset.labels:
        raise WorkbenchError(
            f"the target has the values {target.good!r} and {target.bad!r}, and the training data has "
            f"{listing(dataset.labels.values())}. Use the same labels in both."
        )
    matrix = np.concatenate([dataset.matrix, encode(table, dataset.features, decimals)])
    if repeats_training_rows(matrix, table.num_rows):
        raise WorkbenchError(
            "most of its rows are in the training data too, which would flatter the model that overfits most. "
            "Remove them from the training data, or leave out --test."
        )
    return replace(dataset, matrix=matrix, y=np.r_[dataset.y, target.y], test_rows=table.num_rows)


def _read_weight(roles: Mapping[str, Any], reading: Reading, decimals: Decimals) -> Array:
    if reading.weight is None:
        return np.empty(0)
    weight = to_numbers(roles["weight"], reading.weight, decimals)
    if (wrong := ~np.isfinite(weight) | (weight < 0)).any():
        raise WorkbenchError(
            f"The weight {reading.weight!r} is missing, negative or infinite in {wrong.sum():,} rows, first in "
            f"data row {wrong.argmax() + 1:,}. Give every row a weight of 0 or more."
        )
    return weight


def _labels(parts: Sequence[Any], name: str) -> Array:
    read = (to_labels(part, name) for part in parts)
    return np.concatenate([np.array([*levels, ""], dtype=object)[codes] for codes, levels in read])


def _read_groups(parts: Sequence[Any], name: str) -> Array:
    labels = _labels(parts, name)
    if (blank := labels == "").any():
        raise WorkbenchError(
            f"The group {name!r} is missing in {blank.sum():,} rows, first in data row {blank.argmax() + 1:,}. "
            "Give every row a group."
        )
    return np.asarray(pd.factorize(labels)[0])


def _read_time(parts: Sequence[Any], name: str, reading: Reading) -> Times:
    times = [read_times(part, name, reading.date_order) for part in parts]
    if times[0].are_dates != times[-1].are_dates:
        raise WorkbenchError(
            f"--test: {name!r} holds dates in one file and numbers in the other. Use one form."
        )
    return Times(np.concatenate([part.values for part in times]), times[0].are_dates)
