"""What a model computes, in the terms that SQL and PMML share."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import WorkbenchError
from ..scoring.card import grade_edges
from ..scoring.features import Feature, Hazard
from ..scoring.labels import label_or_none
from ..scoring.members import Member
from ..scoring.model import Model
from ..scoring.names import PREFIX, tidy
from ..scoring.numbers import TAG_UNIT, code_values
from ..scoring.results import APPROVE, DECLINE
from .trees import Tree, last_double_below, lightgbm_trees, tests_in, xgboost_trees

REASONS = 4
_TREES = {"lightgbm": lightgbm_trees, "xgboost": xgboost_trees}
_TRAIN_AGAIN = "Train it again with this version, under a new --name, and export that."
_SWITCHES = {"true": 1, "false": 0}
_HAZARDS: dict[Hazard, str] = {
    "same_value": "Some labels of {} differ as text, but not once a database has loaded them as numbers or booleans, "
    "as with 1.5 and 1.50. Recode them, and train again.",
    "dates": "The labels of {} are dates or times, which each database writes in its own way. Recode them as plain "
    "text such as 2024-01-31, and train again.",
    "duration": "{} holds durations, which each database stores in a unit of its own. Turn them into a number of "
    "days, and train again.",
    "dotted_thousands": "{} has amounts such as 1.200 for twelve hundred, which a database loads as 1.2. Save them "
    "without the dots, and train again.",
    "read_as_blank": "{} has a label such as #NA or -nan, which pandas loads as a blank. Recode it or give it to "
    "--missing, and train again.",
    "declared_missing": "{} has special codes that its file declares missing, and most loaders turn those into blanks. "
    "Save the table as CSV or Parquet with the codes as plain numbers, and train again.",
}


@dataclass(frozen=True)
class Input:
    """One feature, and the names of what is worked out from it."""

    feature: Feature
    name: str
    """Plain ASCII, and unique."""

    @property
    def header(self) -> str:
        """The column's name in the user's table."""
        return self.feature.header or self.feature.name

    @property
    def codes(self) -> tuple[float, ...]:
        """A number's special codes."""
        return code_values(tuple(self.feature.codes))

    @property
    def blanks(self) -> list[float]:
        """The numbers that are read as blanks."""
        missing = (value for value in code_values(tuple(self.feature.missing)) if value > TAG_UNIT)
        return [double for value in missing if value not in self.codes for double in self.equal_to(value)]

    @property
    def stand_in(self) -> float | None:
        """What a blank is scored as, if anything. For a category it is a position."""
        profile = self.feature.profile
        return profile.stand_ins[0] if profile and profile.stand_ins else None

    @property
    def blank_shift(self) -> float:
        """What a blank adds to the margin."""
        return self.feature.profile.blank_shift if self.feature.profile else 0.0

    @cached_property
    def exact(self) -> dict[str, int]:
        """The positions of the spellings that are matched as they stand: training's own, and the usual ones."""
        feature = self.feature
        cells = [*(feature.levels or ()), *feature.value_labels, *feature.spellings]
        cells += [f"{cell}.0" for cell in cells if re.fullmatch(r"-?\d+", cell)]
        cells += [form for cell in feature.levels or () for form in (cell.lower(), cell.upper())]
        found = self._positions(cells)
        # SQLite holds a boolean as 1 or 0, which a model of an earlier release does not list.
        return {
            str(value): found[word] for word, value in _SWITCHES.items() if word in (feature.levels or ())
        } | found

    @cached_property
    def folded(self) -> dict[str, int]:
        """Those of the lower-case forms, for any other spelling once its case and outer spaces are gone."""
        cells = [cell.strip(" ").casefold() for cell in self.exact]
        return self._positions([*cells, *(unicodedata.normalize("NFD", cell) for cell in cells)])

    def words(self) -> dict[str, int | None]:
        """The texts in a column of numbers that are no numbers: None for a blank, and 1 and 0 for a boolean's."""
        words = {cell: _SWITCHES.get(meaning or "") for cell, meaning in self.feature.spellings.items()}
        if self.feature.stored_as == "boolean" or any(self.feature.spellings.values()):
            words |= {form: value for word, value in _SWITCHES.items() for form in (word, word.title())}
        return words

    def equal_to(self, value: float) -> list[float]:
        """The doubles that a table may hold for this number."""
        return sorted({value, float(np.float32(value))} if self.feature.stored_as == "float32" else {value})

    def lowest_from(self, edge: float) -> float:
        """The lowest double that a scorecard puts in the range that starts at this edge."""
        if self.feature.stored_as != "float32":
            return edge
        return math.nextafter(last_double_below(edge), math.inf)

    def _positions(self, cells: Iterable[str]) -> dict[str, int]:
        """As the model reads each cell. Those that it takes for blanks are left out."""
        found = {cell: self.feature.position(label_or_none(cell, self.feature.missing)) for cell in cells}
        return {cell: int(position) for cell, position in found.items() if position >= 0}

    def foldings(self) -> dict[str, str]:
        """The letters that must be put in lower case one by one, since engines and their languages differ on them."""
        text = "".join(label + label.upper() + label.lower() for label in self.feature.levels or ())
        letters = sorted(letter for letter in set(text) if letter == "I" or not letter.isascii())
        return {letter: letter.casefold() for letter in letters if letter.casefold() != letter}


class Curve(NamedTuple):
    """An additive model's term: a broken line of a number, or a value for each position."""

    column: str
    at: Sequence[float] | None
    values: Sequence[float]
    blank: float


class Lookup(NamedTuple):
    """A member's own value for each of a category's positions, and last for a missing label."""

    name: str
    source: str
    values: Sequence[float | None]


class Outline:
    """A model that is known to be exportable.

    Its margin is `constant`, plus the blanks' shifts, plus `weight` times the sum of the trees and curves. A tree
    comes with the names of the columns that its tests refer to.

    Attributes:
        every_input: one for each of the model's features.
        inputs: those that its results depend on. A booster may ignore most.
        results: the names of what an export gives for each row.
    """

    def __init__(self, model: Model) -> None:
        _require_exportable(model)
        self.model, self.constant, self.weight = model, model.start_margin, 1 / len(model.members)
        self.every_input = [
            Input(feature, f"{PREFIX}{at}_{re.sub(r'[^a-z0-9]+', '_', feature.name.lower())[:24].strip('_')}")
            for at, feature in enumerate(model.features, 1)
        ]
        self.lookups: list[Lookup] = []
        self.trees: list[tuple[Tree, list[str]]] = []
        self.curves: list[Curve] = []
        for number, member in enumerate(() if model.scorecard else model.members, 1):
            self._add(number, member)
        read = {columns[test.column] for tree, columns in self.trees for test in tests_in(tree)}
        read |= {curve.column for curve in self.curves}
        self.lookups = [lookup for lookup in self.lookups if lookup.name in read]
        read |= {lookup.source for lookup in self.lookups}
        self.inputs = [
            one
            for one in self.every_input
            if model.scorecard or one.blank_shift or {f"{one.name}_value", f"{one.name}_code"} & read
        ]
        for one in self.inputs:
            if one.feature.hazard:
                raise WorkbenchError(_HAZARDS[one.feature.hazard].format(repr(one.feature.name)))
        self.results = [
            "pd",
            *(["points"] if model.scorecard else []),
            *self.ladders(),
        ]
        self.results += [f"reason_{rank}" for rank in range(1, REASONS + 1) if model.scorecard]

    def clashes(self, headers: Iterable[str]) -> list[str]:
        """Those of a table's headers that the export has a use for itself."""
        return [
            name
            for name in headers
            if tidy(name).casefold() in self.results or name.lower().startswith(PREFIX)
        ]

    def ladders(self) -> dict[str, tuple[list[tuple[float, str]], str]]:
        """`decision` and `grade`, if there are any: each value with its highest PD, and the value beyond them all."""
        card, ladders = self.model.card, {}
        if card.decides:
            ladders["decision"] = [(self.model.cutoff or 0.0, APPROVE)], DECLINE
        if card.grades:
            ladders["grade"] = [*zip(grade_edges(card.grades), card.grades, strict=False)], [*card.grades][-1]
        return ladders

    def _add(self, number: int, member: Member) -> None:
        columns = [f"{one.name}_value" for one in self.every_input]
        columns += [f"{one.name}_code" for one in self.every_input if one.codes]
        for at, one in enumerate(self.every_input):
            if one.feature.name in member.rates:
                self.lookups.append(
                    Lookup(f"{one.name}_in_{number}", columns[at], member.rates[one.feature.name])
                )
                columns[at] = self.lookups[-1].name
        if self.model.format in _TREES:
            self.trees += [(tree, columns) for tree in _TREES[self.model.format](member.text)]
            return
        additive = json.loads(member.text)
        self.constant += self.weight * additive["intercept"]
        for column, term in zip(columns, additive["terms"], strict=True):
            self.curves.append(
                Curve(column, term.get("at"), term["values"] or [term["blank"]], term["blank"])
            )


def _require_exportable(model: Model) -> None:
    if model.card.arm == "incumbent":
        raise WorkbenchError(
            "The incumbent is your own score, and is not exported. Ship another arm with --ship."
        )
    for feature in model.features:
        if feature.rounded_codes or (feature.profile and len(feature.profile.stand_ins) > 1):
            raise WorkbenchError(
                "This model is from version 0.2.0, whose way of scoring blanks and codes cannot be exported exactly. "
                + _TRAIN_AGAIN
            )
        if len({label.casefold() for label in feature.levels or ()}) < len(feature.levels or ()):
            raise WorkbenchError(
                f"This model is from version 0.1.0, and tells labels of {feature.name!r} apart by their letter case, "
                f"which cannot be exported exactly. {_TRAIN_AGAIN}"
            )
        if not all(code > TAG_UNIT for code in code_values(tuple(feature.codes))):
            raise WorkbenchError(
                f"{feature.name!r} has special codes that are no numbers, such as .a, which a column of numbers "
                "elsewhere cannot hold. Recode them as numbers, such as -1 and -2, and train again."
            )
