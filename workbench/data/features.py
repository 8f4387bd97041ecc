"""Choosing a training table's features, and stopping on one that gives the outcome away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Array
from ..config.settings import Reading
from ..errors import WorkbenchError, listing
from ..scoring.cells import Decimals, detect_decimals, with_plain_text
from ..scoring.features import Feature, to_float32
from ..scoring.names import Columns
from ..tables.dates import looks_like_dates
from .borrowers import is_named_as_borrower
from .columns import read_feature
from .leaks import LEAK_KS, LeakScreen
from .roles import NO_FEATURES, Labelled
from .screening import reason_to_drop

_CURE = "Leave it out with --drop NAME, or confirm it with --keep NAME."


@dataclass
class Chosen:
    """The features of a table, and the columns that were passed over."""

    decimals: Decimals
    matrix: Array
    features: list[Feature] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)
    """The features that the user vouches for."""
    identifiers: list[str] = field(default_factory=list)
    """The columns that might identify a borrower."""
    ks_alone: dict[str, float] = field(default_factory=dict)

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        """Take columns out of the features, or give them a better reason if they are out already."""
        self.dropped |= reasons
        staying = [at for at, feature in enumerate(self.features) if feature.name not in reasons]
        if len(staying) < len(self.features):
            self.matrix, self.features = self.matrix[:, staying], [self.features[at] for at in staying]
            self.ks_alone = {name: ks for name, ks in self.ks_alone.items() if name not in reasons}


def choose_features(rows: Labelled, reading: Reading, decimals: Decimals) -> Chosen:
    """Screen and read the columns.

    Args:
        rows: the training table.
        reading: the user's settings.
        decimals: what the file's format suggests.
    """
    table, columns, marked = rows.table, rows.columns, _marked(rows, reading)
    missing, unscreened = missing_codes(columns, reading), marked["keep"]
    candidates = sorted({*range(table.num_columns)} - {rows.roles.get(role) for role in NO_FEATURES})
    reasons = {
        at: "not among the features" for at in candidates if reading.features and at not in marked["features"]
    }
    if "incumbent" in rows.roles and rows.roles["incumbent"] not in marked["keep"] | marked["features"]:
        reasons[rows.roles["incumbent"]] = "the incumbent score"
    reasons |= dict.fromkeys(marked["drop"], "as asked")

    numbers = [at for at in candidates if at not in reasons and at not in marked["categorical"]]
    numbers += [rows.roles[role] for role in ("weight", "incumbent") if role in rows.roles]
    decimals = detect_decimals(map(table.column, numbers), decimals)
    chosen = Chosen(decimals, np.empty((table.num_rows, len(candidates)), np.float32, order="F"))
    screen, headers = LeakScreen(rows.target.y), table.column_names
    for at in candidates:
        name, header = columns.names[at], headers[at]
        chosen.identifiers += [name] * (at not in unscreened and is_named_as_borrower(name))
        if at in reasons:
            chosen.dropped[name] = reasons[at]
            continue
        column = with_plain_text(table.column(at), name)
        trusted = at in unscreened or at in marked["features"]
        if not trusted and at not in marked["categorical"] and looks_like_dates(column):
            chosen.dropped[name] = "date (use it with --time, or derive an age from it)"
            continue
        categorical = at in marked["categorical"] or None
        feature, values = read_feature(column, name, decimals, missing[at], categorical)
        if not trusted and (reason := reason_to_drop(name, values, feature.levels is not None)):
            chosen.identifiers += [name] * (
                reason.startswith("identifier") and name not in chosen.identifiers[-1:]
            )
            if reason != "empty" or header.strip():  # A spreadsheet's unused columns are not worth listing.
                chosen.dropped[name] = reason
            continue
        chosen.matrix[:, len(chosen.features)] = values = to_float32(values)
        chosen.features.append(feature if header == name else replace(feature, header=header))
        chosen.ks_alone[name] = round(screen.ks_alone(values, feature.levels is not None), 4)
        if at in unscreened:
            chosen.kept.add(name)
    chosen.matrix = chosen.matrix[:, : len(chosen.features)]
    return chosen


def require_no_leak(chosen: Chosen, y: Array, group: Array | None) -> None:
    """Stop if one feature alone gives the outcome away. `y` is that of the training table."""
    if leaks := {
        name: ks for name, ks in chosen.ks_alone.items() if ks >= LEAK_KS and name not in chosen.kept
    }:
        raise WorkbenchError(
            f"Column {listing(leaks)} alone almost determines the target (KS {max(leaks.values()):.2f}), "
            f"so it probably records the outcome. {_CURE}"
        )
    # A borrower's repeated rows are one piece of evidence.
    rows = np.arange(len(y)) if group is None else np.unique(2 * group[: len(y)] + y, return_index=True)[1]
    screen, bad_rows = LeakScreen(y[rows]), int(y[rows].sum())
    partial = {
        feature.name: count
        for feature, column in zip(chosen.features, chosen.matrix.T, strict=True)
        if feature.name not in chosen.kept
        and (count := screen.only_among_bad(column[rows], feature.levels is not None))
    }
    if partial:
        raise WorkbenchError(
            f"Column {listing(partial)} has values that only bad rows have ({max(partial.values()):,} of the "
            f"{bad_rows:,}), so it probably records the outcome. {_CURE}"
        )


def missing_codes(columns: Columns, reading: Reading) -> list[Sequence[str]]:
    """The declared codes of each column."""
    if not isinstance(reading.missing, Mapping):
        return [reading.missing] * len(columns.names)
    own = {columns.require(name, "missing"): codes for name, codes in reading.missing.items()}
    return [own.get(at, ()) for at in range(len(columns.names))]


def _marked(rows: Labelled, reading: Reading) -> dict[str, set[int]]:
    """The positions of the columns that each setting names."""
    marked = {
        setting: {rows.columns.require(name, f"--{setting}") for name in getattr(reading, setting)}
        for setting in ("drop", "keep", "categorical", "features")
    }
    special = {at for role, at in rows.roles.items() if role in NO_FEATURES}
    if reading.features:
        marked["features"] |= marked["keep"]
    for setting in ("keep", "categorical", "features"):
        if clash := marked[setting] & (marked["drop"] | special):
            raise WorkbenchError(
                f"--{setting}: {rows.columns.names[min(clash)]!r} is not a feature. Remove one setting."
            )
    if rows.roles["target"] in marked["drop"]:
        raise WorkbenchError(f"--drop: {reading.target!r} is the target. Remove it from --drop.")
    return marked
