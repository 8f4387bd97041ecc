"""Choosing a training table's features."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Array
from ..config.settings import Reading
from ..errors import WorkbenchError
from ..scoring.features import Feature
from ..scoring.names import Columns
from ..scoring.text import Codebook, with_plain_text
from ..tables.dates import looks_like_dates
from .columns import Column, decide, stated_order, with_codes
from .decimals import Marks
from .leaks import LeakScreen
from .prices import PRICES
from .questions import Questions
from .roles import NON_FEATURE_ROLES, Labelled
from .screening import is_named_as_borrower, reason_to_drop
from .spellings import with_spellings

UNREAD = "not read until its question is answered"


@dataclass
class Chosen:
    """The features of a table, and the columns that were passed over."""

    marks: Marks
    matrix: Array
    features: list[Feature] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)
    """The features that the user vouches for."""
    identifiers: list[str] = field(default_factory=list)
    """The columns that might identify a borrower."""
    dates: list[str] = field(default_factory=list)
    ks_alone: dict[str, float] = field(default_factory=dict)
    orders: dict[str, list[str]] = field(default_factory=dict)

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        """Take columns out of the features, or give them a better reason if they are out already."""
        self.dropped |= reasons
        staying = [at for at, feature in enumerate(self.features) if feature.name not in reasons]
        if len(staying) < len(self.features):
            for place, at in enumerate(staying):  # In place, as the table may fill much of the memory.
                self.matrix[:, place] = self.matrix[:, at]
            self.matrix, self.features = self.matrix[:, : len(staying)], [self.features[at] for at in staying]
            self.ks_alone = {name: ks for name, ks in self.ks_alone.items() if name not in reasons}


class ColumnSettings:
    """What the settings say of each column of one table, by its position."""

    def __init__(self, rows: Labelled, reading: Reading) -> None:
        self._rows, self._guess, columns = rows, reading.guess, rows.columns
        self.drop, self.keep, self.categorical, self.features, self.protected = (
            {columns.require(name, f"--{setting}") for name in getattr(reading, setting)}
            for setting in ("drop", "keep", "categorical", "features", "protected")
        )
        if self.features:
            self.features |= self.keep
        self._missing = _missing_by_column(columns, reading)
        self._codes = {columns.require(name, "codes"): codes for name, codes in reading.codes.items()}
        unusable = self.drop | {at for role, at in rows.roles.items() if role in NON_FEATURE_ROLES}
        for setting in ("keep", "categorical", "features"):
            if clash := getattr(self, setting) & unusable:
                raise WorkbenchError(
                    f"--{setting}: {columns.names[min(clash)]!r} is not a feature. Remove one setting."
                )
        if clash := self.protected & {*self.keep, rows.roles.get("target"), rows.roles.get("incumbent")}:
            raise WorkbenchError(
                f"--protected: {columns.names[min(clash)]!r} can be neither kept, nor the target or the incumbent. "
                "Remove one setting."
            )
        if rows.roles.get("target") in self.drop:
            raise WorkbenchError(f"--drop: {reading.target!r} is the target. Remove it from --drop.")

    def column(self, at: int) -> Column:
        """A column, with all that is said of it."""
        table, name = self._rows.table, self._rows.columns.names[at]
        return Column(
            name,
            with_plain_text(table.column(at), name),
            Codebook.of(table.field(at)),
            self._missing[at],
            True if at in self.categorical else None if self._guess else False,
            self._codes.get(at, None if self._guess else ()),
        )

    def reason_to_skip(self, at: int) -> str | None:
        """Why the settings make a column no feature, if they do."""
        if at in self.protected:
            return "protected"
        if at in self.drop:
            return "as asked"
        if at == self._rows.roles.get("incumbent") and at not in self.keep | self.features:
            return "the incumbent score"
        if at in map(self._rows.roles.get, PRICES) and at not in self.keep:
            return "a price, which may be known only afterwards (--keep makes it a feature)"
        return "not among the features" if self.features and at not in self.features else None


def choose_features(rows: Labelled, settings: ColumnSettings, questions: Questions) -> Chosen:
    """Screen the training table's columns, and decide how each feature is read. Its raw cells may then be gone."""
    y, headers = rows.y, rows.table.column_names
    candidates = sorted({*range(len(headers))} - {rows.roles.get(role) for role in NON_FEATURE_ROLES})
    in_use = [at for at in candidates if not settings.reason_to_skip(at) and at not in settings.categorical]
    in_use += [rows.roles[role] for role in ("weight", "incumbent", *PRICES) if role in rows.roles]
    chosen = Chosen(
        Marks.of(map(rows.table.column, in_use), rows.dialect),
        np.empty((len(rows.table), len(candidates)), np.float32, order="F"),
    )
    screen = None if y is None else LeakScreen(y)
    for at in candidates:
        name, header = rows.columns.names[at], headers[at]
        trusted = at in settings.keep or at in settings.features
        reason = settings.reason_to_skip(at)
        if not (reason or trusted or at in settings.categorical) and looks_like_dates(rows.table.column(at)):
            reason = "date (use it with --time, or derive an age from it)"
            chosen.dates.append(name)
        if reason is None:
            reason = UNREAD
            with questions.about(name):
                column = settings.column(at)
                feature, values = decide(column, chosen.marks)
                reason = None if trusted else reason_to_drop(name, values, feature.levels is not None)
        if at not in settings.keep and (
            is_named_as_borrower(name) or (reason or "").startswith("identifier")
        ):
            chosen.identifiers.append(name)
        if reason is not None:
            if reason != "empty" or header.strip():  # A spreadsheet's unused columns are not worth listing.
                chosen.dropped[name] = reason
            continue
        feature, encoded = with_codes(with_spellings(feature, values, column.cells), values, column)
        if set(feature.codes) & set(column.codebook.missing):
            feature = replace(feature, hazard="declared_missing")
        chosen.matrix[:, len(chosen.features)] = encoded
        chosen.features.append(feature if header == name else replace(feature, header=header))
        if order := stated_order(feature, column.cells):
            chosen.orders[name] = order
        if screen is not None:
            chosen.ks_alone[name] = round(screen.ks_alone(encoded, feature.levels is not None), 4)
        if at in settings.keep:
            chosen.kept.add(name)
        if at not in rows.roles.values() and name not in chosen.identifiers:
            rows.release(at)
    chosen.matrix = chosen.matrix[:, : len(chosen.features)]
    return chosen


def _missing_by_column(columns: Columns, reading: Reading) -> list[tuple[str, ...]]:
    """The declared missing values of each column. In a list, COL=VALUE applies to one column and VALUE to all."""
    shared: list[str] = []
    own: dict[int, list[str]] = {}
    if isinstance(reading.missing, Mapping):
        own = {columns.require(name, "missing"): list(values) for name, values in reading.missing.items()}
    else:
        for entry in reading.missing:
            name, _, value = entry.partition("=")
            if columns.find(name) is None:  # The header may have the sign in it, as dpd>=30 has.
                name, _, value = entry.rpartition("=")
            if name and value:
                own.setdefault(columns.require(name, "--missing"), []).append(value)
            else:
                shared.append(entry)
    return [(*shared, *own.get(at, ())) for at in range(len(columns.names))]
