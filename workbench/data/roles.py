"""The columns that play a role: the target, time, group, weight, segment and incumbent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..config.settings import Reading
from ..errors import WorkbenchError, counted
from ..scoring.cells import Decimals, to_numbers
from ..scoring.labels import to_labels
from ..scoring.names import Columns
from ..tables.dates import Times, read_times
from ..tables.source import Source
from .target import Target, read_target

NO_FEATURES = ("target", "time", "group", "weight")
_ROLES = (*NO_FEATURES, "segment", "incumbent")


@dataclass
class Labelled:
    """One table's rows that have an outcome, with the position of each role's column."""

    table: Any
    columns: Columns
    roles: dict[str, int]
    target: Target
    notes: list[str]

    @classmethod
    def read(cls, source: Source, reading: Reading, like: Target | None = None) -> "Labelled":
        """Read a table. If it is a test file, `like` is the training table's target."""
        table = source.read()
        columns = Columns(table.column_names)
        names = {role: getattr(reading, role) for role in _ROLES}
        if like is not None and reading.weight and columns.find(reading.weight) is None:
            names["weight"] = None  # A test file is often not sampled, and then its rows weigh 1.
        roles = {role: columns.require(name, f"--{role}") for role, name in names.items() if name is not None}
        for role, at in roles.items():
            if role != "target" and at == roles["target"]:
                raise WorkbenchError(f"--{role}: {columns.names[at]!r} is the target. Choose another column.")
        outcome = table.column(roles["target"]), columns.names[roles["target"]]
        target = read_target(*outcome, reading.bad, reading.good, known=like is not None)
        if (
            like is not None
            and not reading.good
            and (target.good != like.good or set(target.bad) != set(like.bad))
        ):
            raise WorkbenchError(
                f"the target has the values {[*target.good, *target.bad]}, and the training data has "
                f"{[*like.good, *like.bad]}. Use the same labels in both."
            )
        notes = [*footer_notes(source), *status_notes(target)]
        return cls(table.take(target.rows) if target.left_out else table, columns, roles, target, notes)

    def role(self, name: str) -> Any:
        """The Arrow column that plays a role."""
        return self.table.column(self.roles[name])

    def weight(self, decimals: Decimals) -> Array:
        """Each row's weight, which is 1 if there is no such column."""
        if "weight" not in self.roles:
            return np.ones(self.table.num_rows)
        return read_weight(self.role("weight"), self.columns.names[self.roles["weight"]], decimals)


def footer_notes(source: Source) -> list[str]:
    """A sentence that lists the lines under the table, if there were any."""
    lines = "; ".join(repr(line[:60]) for line in source.footer)
    return [f"Left out {counted(len(source.footer), 'line')} under the table: {lines}."] * bool(lines)


def status_notes(target: Target) -> list[str]:
    """A sentence that counts the rows that are neither good nor bad, if there were any."""
    counts = ", ".join(f"{status} ({count:,})" for status, count in list(target.left_out.items())[:8])
    total = counted(sum(target.left_out.values()), "row")
    return [f"Left out {total} with neither a good nor a bad outcome: {counts}."] * bool(counts)


def read_weight(column: Any, name: str, decimals: Decimals) -> Array:
    """Sample weights, each finite and at least 0."""
    weight = to_numbers(column, name, decimals)
    if (wrong := ~np.isfinite(weight) | (weight < 0)).any():
        raise WorkbenchError(
            f"The weight {name!r} is missing, negative or infinite in {counted(wrong.sum(), 'row')}, first in "
            f"data row {wrong.argmax() + 1:,}. Give every row a weight of 0 or more."
        )
    return weight


def read_labels(parts: Sequence[Any], name: str, any_case: bool = True) -> Array:
    """The labels of several tables' columns, one after another, and "" where missing."""
    read = [to_labels(part, name, any_case=any_case) for part in parts]
    first = {level.casefold(): level for _, levels in reversed(read) for level in levels}
    spelled = [[first[level.casefold()] for level in levels] if any_case else levels for _, levels in read]
    return np.concatenate(
        [
            np.array([*levels, ""], dtype=object)[codes]
            for (codes, _), levels in zip(read, spelled, strict=True)
        ]
    )


def read_groups(parts: Sequence[Any], name: str, any_case: bool = True) -> Array:
    """A number for each row's group, in order of appearance."""
    labels = read_labels(parts, name, any_case)
    if (blank := labels == "").any():
        raise WorkbenchError(
            f"The group {name!r} is missing in {counted(blank.sum(), 'row')}, first in data row "
            f"{blank.argmax() + 1:,}. Give every row a group."
        )
    return np.asarray(pd.factorize(labels)[0])


def read_time(parts: Sequence[Any], name: str, date_order: str | None) -> Times:
    """The time columns of the training table and any test file, one after another."""
    times = [read_times(part, name, date_order) for part in parts]
    if times[0].are_dates != times[-1].are_dates:
        raise WorkbenchError(
            f"--test: {name!r} holds dates in one file and numbers in the other. Use one form."
        )
    return Times(np.concatenate([part.values for part in times]), times[0].are_dates)
