"""What a model computes, in the terms that SQL and PMML share."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import WorkbenchError
from ..scoring.features import Feature
from ..scoring.members import Member
from ..scoring.model import Model
from ..scoring.names import Columns
from ..scoring.numbers import TAG_UNIT, code_values
from .trees import Tree, lightgbm_trees, xgboost_trees

REASONS = 4
_TREES = {"lightgbm": lightgbm_trees, "xgboost": xgboost_trees}
_TRAIN_AGAIN = "Train it again with this version, under a new --name, and export that."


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
        return [
            one
            for one in code_values(tuple(self.feature.missing))
            if one > TAG_UNIT and one not in self.codes
        ]

    @property
    def stand_in(self) -> float | None:
        """What a blank is scored as, if anything. For a category it is a position."""
        profile = self.feature.profile
        return profile.stand_ins[0] if profile and profile.stand_ins else None

    @property
    def blank_shift(self) -> float:
        """What a blank adds to the margin."""
        return self.feature.profile.blank_shift if self.feature.profile else 0.0

    def spellings(self) -> dict[str, int]:
        """Each label's position, by every form that it can have in lower case and without leading zeros."""
        labels = [*(self.feature.levels or ()), *self.feature.value_labels]
        found = {label.casefold(): int(self.feature.position(label)) for label in labels}
        for label, position in list(found.items()):
            # A database writes a whole number that it holds as a float with .0, and may hold a switch as 0 or 1.
            others = [f"{label}.0"] if re.fullmatch(r"-?\d+", label) else []
            others += [str(int(label == "true"))] if label in ("true", "false") else []
            for other in (*others, unicodedata.normalize("NFD", label)):
                found.setdefault(other, position)
        return {label: position for label, position in found.items() if position >= 0}

    def foldings(self) -> dict[str, str]:
        """The letters beyond ASCII that must be put in lower case one by one, since engines differ on them."""
        text = "".join(label + label.upper() + label.lower() for label in self.feature.levels or ())
        letters = sorted(letter for letter in set(text) if not letter.isascii())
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
    """

    def __init__(self, model: Model) -> None:
        _require_exportable(model)
        self.model, self.constant, self.weight = model, model.start_margin, 1 / len(model.members)
        self.inputs = [
            Input(feature, f"_{at}_{re.sub(r'[^a-z0-9]+', '_', feature.name.lower())[:24].strip('_')}")
            for at, feature in enumerate(model.features, 1)
        ]
        self.lookups: list[Lookup] = []
        self.trees: list[tuple[Tree, list[str]]] = []
        self.curves: list[Curve] = []
        for number, member in enumerate(() if model.scorecard else model.members, 1):
            self._add(number, member)

    def _add(self, number: int, member: Member) -> None:
        columns = [f"{one.name}_value" for one in self.inputs]
        columns += [f"{one.name}_code" for one in self.inputs if one.codes]
        for at, one in enumerate(self.inputs):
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


def output_names(model: Model) -> list[str]:
    """What an export gives for each row."""
    return (
        ["pd", "points", *(f"reason_{rank}" for rank in range(1, REASONS + 1))] if model.scorecard else ["pd"]
    )


def _require_exportable(model: Model) -> None:
    if model.card.arm == "incumbent":
        raise WorkbenchError(
            "The incumbent is your own score, and is not exported. Ship another arm with --ship."
        )
    names = Columns(feature.name for feature in model.features)
    if clashes := [name for name in output_names(model) if names.find(name) is not None]:
        raise WorkbenchError(
            f"A feature is called {clashes[0]!r}, as a result is. Rename it, and train again."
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
