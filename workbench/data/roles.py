"""The columns that play a role: the target, time, group, weight, segment, incumbent and prices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Array
from ..config.settings import Reading
from ..errors import Question, WorkbenchError, counted
from ..scoring.encoder import Dialect, Encoder
from ..scoring.features import Feature
from ..scoring.labels import to_labels
from ..scoring.names import Columns
from ..scoring.numbers import plain_numbers
from ..scoring.text import Codebook, as_text
from ..tables.dates import Times, read_times
from ..tables.source import Source
from .questions import Questions
from .target import Target, read_target

NON_FEATURE_ROLES = ("target", "time", "group", "weight")
_ROLES = (*NON_FEATURE_ROLES, "incumbent")
_ROWS_WORTH_RELEASING = 100_000


@dataclass
class Labelled:
    """One table's rows that have an outcome, with the position of each role's column."""

    table: Any
    dialect: Dialect
    columns: Columns
    roles: dict[str, int]
    target: Target | None
    """None while a question about it is open. The table then has all its rows."""
    notes: list[str]

    @classmethod
    def read(
        cls, source: Source, reading: Reading, questions: Questions, like: Target | None = None
    ) -> "Labelled":
        """Read a table. If it is a test file, `like` is the training table's target."""
        table = source.read()
        columns = Columns(table.column_names)
        names = {role: getattr(reading, role) for role in _ROLES}
        if like is not None and reading.weight and columns.find(reading.weight) is None:
            names["weight"] = None  # A test file is often not sampled, and then its rows weigh 1.
        names |= reading.slice_columns | reading.price_columns
        roles = {
            role: columns.require(name, f"--{role.replace('_', '-')}") for role, name in names.items() if name
        }
        for role, at in roles.items():
            if role != "target" and at == roles.get("target"):
                raise WorkbenchError(f"--{role}: {columns.names[at]!r} is the target. Choose another column.")
        rows = cls(table, source.dialect, columns, roles, None, list(source.notes))
        with questions.about(reading.target or None):
            rows.target = rows._read_target(reading, like)
            rows.notes += rows.target.notes
            if rows.target.left_out:
                rows.table = table.take(rows.target.rows)
        return rows

    @property
    def y(self) -> Array | None:
        """Whether each row is bad, if that is known."""
        return None if self.target is None else self.target.y

    def in_file_terms(self, message: str) -> str:
        """A message about these rows, with its row numbers counted as in the file, where none is left out."""
        if self.target is None or not self.target.left_out or message.startswith("--test"):
            return message
        rows = self.target.rows
        return re.sub(
            r"(?<=in data row )\d+(,\d{3})*",
            lambda at: f"{rows[int(at[0].replace(',', '')) - 1] + 1:,}",
            message,
        )

    def role(self, name: str) -> Any:
        """The Arrow column that plays a role."""
        return self.table.column(self.roles[name])

    def release(self, at: int) -> None:
        """Free the memory of a large column that will not be read again."""
        if len(self.table) >= _ROWS_WORTH_RELEASING:
            self.table = self.table.set_column(at, self.table.field(at).name, pa.nulls(len(self.table)))
            pa.default_memory_pool().release_unused()

    def labels(self, role: str) -> tuple[Any, Codebook]:
        """The same with its codebook, for `read_labels`."""
        return self.role(role), Codebook.of(self.table.field(self.roles[role]))

    def _read_target(self, reading: Reading, like: Target | None) -> Target:
        if "target" not in self.roles:
            raise Question("Name the column that holds the outcome with --target.", flags=["--target COL"])
        (column, codebook), name = self.labels("target"), self.columns.names[self.roles["target"]]
        value_labels = codebook.labels or (like.value_labels if like else {})
        bad = reading.bad or (like.bad if like and reading.good else ())
        target = read_target(column, name, bad, reading.good, value_labels, known=like is not None)
        if like and not reading.good and (target.good != like.good or set(target.bad) != set(like.bad)):
            raise WorkbenchError(
                f"the target has the values {[*target.good, *target.bad]}, and the training data has "
                f"{[*like.good, *like.bad]}. Use the same labels in both."
            )
        return target


def read_weight(column: Any, feature: Feature, dialect: Dialect | None = None) -> Array:
    """Sample weights, each finite and at least 0. `dialect` is for another file than `feature` was decided from."""
    dialect = dialect or Dialect("," if feature.decimal_comma else ".", declared=True)
    weight = Encoder([feature], dialect).numbers(feature, column)
    if (wrong := ~np.isfinite(weight) | (weight < 0)).any():
        raise WorkbenchError(
            f"The weight {feature.name!r} is missing, negative or infinite in {counted(wrong.sum(), 'row')}, first "
            f"in data row {wrong.argmax() + 1:,}. Give every row a weight of 0 or more."
        )
    return weight


def read_labels(parts: Sequence[tuple[Any, Codebook]], name: str) -> Array:
    """The labels of several tables' columns, one after another, and "" where missing."""
    read = [to_labels(column, name, value_labels=codebook.labels) for column, codebook in parts]
    first_spelling = {level.casefold(): level for _, levels in reversed(read) for level in levels}
    return np.concatenate(
        [
            np.array([*(first_spelling[level.casefold()] for level in levels), ""], dtype=object)[positions]
            for positions, levels in read
        ]
    )


def read_identifiers(parts: Sequence[Any], name: str) -> Array:
    """The cells of several tables' columns, with equal numbers for equal cells and NaN for none."""
    if any(pa.types.is_nested(column.type) for column in parts):
        return np.full(sum(map(len, parts)), np.nan)
    plain = [numbers for column in parts if (numbers := plain_numbers(as_text(column, name))) is not None]
    if len(plain) == len(parts) and not any((np.abs(numbers) > 2**53).any() for numbers in plain):
        return np.concatenate(plain)
    labels = read_labels([(column, Codebook()) for column in parts], name)
    return np.where(labels == "", np.nan, pd.factorize(labels)[0])


def require_groups(column: Any, name: str) -> None:
    """Refuse a row that has no group."""
    if (blank := to_labels(column, name)[0] < 0).any():
        raise WorkbenchError(
            f"The group {name!r} is missing in {counted(blank.sum(), 'row')}, first in data row "
            f"{blank.argmax() + 1:,}. Give every row a group."
        )


def read_groups(parts: Sequence[Any], name: str) -> Array:
    """A number for each row's group, in order of appearance."""
    labels = read_labels([(column, Codebook()) for column in parts], name)
    return np.asarray(pd.factorize(labels)[0])


def read_time(parts: Sequence[Any], name: str, date_order: str | None) -> Times:
    """The time columns of the training table and any test file, one after another."""
    times = [read_times(part, name, date_order) for part in parts]
    if times[0].are_dates != times[-1].are_dates:
        raise WorkbenchError(
            f"--test: {name!r} holds dates in one file and numbers in the other. Use one form."
        )
    return times[0]._replace(values=np.concatenate([part.values for part in times]))
