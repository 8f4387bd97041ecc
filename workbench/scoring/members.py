"""The members whose margins a model averages, in the formats that they are stored in."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .features import Feature, Matrix, code_numbers
from .steps import read_steps

_NODE_PARTS = (
    "left_children",
    "right_children",
    "parents",
    "split_indices",
    "split_conditions",
    "default_left",
)


@dataclass(frozen=True)
class Member:
    """One fitted booster or additive model."""

    text: str
    """In its format's own notation."""
    rates: Mapping[str, Sequence[float | None]] = field(default_factory=dict)
    """For each category that it reads through a lookup: the value at each level, and last at a missing label.

    The values are bad rates, or the member's own positions if it knows fewer labels. None is missing.
    """


class Inputs:
    """From encoded features to the columns that a member reads.

    A number with special codes is missing at those codes, and gets a further column that says which it was.
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        self._coded = [at for at, feature in enumerate(features) if feature.codes]
        self._positions = {feature.name: at for at, feature in enumerate(features)}
        self._least = np.array([-np.inf if f.levels is None else 0 for f in features], np.float32)
        self.owners = np.array([*range(len(features)), *self._coded])
        """The feature behind each column."""

    @property
    def names(self) -> list[str]:
        """The columns' names, without the characters that a booster refuses."""
        titles = [f.name for f in self.features] + [f"{self.features[at].name}_code" for at in self._coded]
        names: dict[str, None] = {}
        for title in titles:
            name = re.sub(r'[\s",:\[\]{}<>=\\\x00-\x1f]+', "_", title)[:200]
            names[f"{name}_{len(names)}" if name in names else name] = None
        return list(names)

    @property
    def level_counts(self) -> list[int | None]:
        """Each column's number of levels, or None for a number."""
        own = [None if feature.levels is None else len(feature.levels) for feature in self.features]
        return own + [len(self.features[at].codes) + 1 for at in self._coded]

    def code_column(self, feature: int) -> int | None:
        """The column that says which code the feature at this position had, if it has codes."""
        return len(self.features) + self._coded.index(feature) if feature in self._coded else None

    def gaps(self, matrix: Matrix) -> NDArray[np.bool_]:
        """Which cells are blank, or hold an unseen label."""
        return np.asarray(~(matrix >= self._least))

    def shared(self, matrix: Matrix) -> Matrix:
        """The columns before any member's rates are put in. Unseen labels become missing."""
        columns = np.where(self.gaps(matrix), np.float32(np.nan), matrix)
        if not self._coded:
            return columns
        which = code_numbers(matrix[:, self._coded])
        columns[:, self._coded] = np.where(which > 0, np.float32(np.nan), columns[:, self._coded])
        return np.hstack([columns, which.astype(np.float32)])

    def with_rates(self, shared: Matrix, rates: Mapping[str, Any]) -> Matrix:
        """The columns that the member with these rates reads."""
        columns = shared.copy() if rates else shared
        for name, values in rates.items():
            at = self._positions[name]
            columns[:, at] = np.take(values, np.fmin(shared[:, at], len(values) - 1).astype(np.intp))
        return columns


class Reader(ABC):
    """A member's text, loaded. `threads` of 0 means every core."""

    suffix: ClassVar[str]
    package: ClassVar[str | None]
    """What scoring must have installed."""

    @abstractmethod
    def __init__(self, text: str) -> None: ...

    @staticmethod
    def is_whole(text: str) -> bool:
        """Whether a text that has no hash is complete. A native loader can crash the process on one that is cut."""
        return True

    @abstractmethod
    def margin(self, columns: Matrix, threads: int) -> NDArray[Any]:
        """Each row's raw output."""

    @abstractmethod
    def contributions(self, columns: Matrix, threads: int) -> NDArray[Any]:
        """Each column's part in each row's output, and last the part that all rows share."""


class LightGBMReader(Reader):
    """LightGBM's text format."""

    suffix, package = "txt", "lightgbm"

    def __init__(self, text: str) -> None:
        import lightgbm

        self._booster = lightgbm.Booster(model_str=text)

    @staticmethod
    def is_whole(text: str) -> bool:
        sizes = re.search(r"^tree_sizes=([\d ]+)$", text, re.MULTILINE)
        length = text.find("end of trees") - text.find("Tree=0")
        return bool(sizes and sum(map(int, sizes[1].split())) == length and "pandas_categorical:" in text)

    def margin(self, columns: Matrix, threads: int) -> NDArray[Any]:
        return np.asarray(self._booster.predict(columns, raw_score=True, num_threads=threads))

    def contributions(self, columns: Matrix, threads: int) -> NDArray[Any]:
        return np.asarray(self._booster.predict(columns, pred_contrib=True, num_threads=threads))


class XGBoostReader(Reader):
    """XGBoost's JSON format."""

    suffix, package = "json", "xgboost"

    def __init__(self, text: str) -> None:
        import xgboost

        self._booster, self._threads = xgboost.Booster(model_file=bytearray(text.encode())), -1

    @staticmethod
    def is_whole(text: str) -> bool:
        trees = json.loads(text)["learner"]["gradient_booster"]["model"]["trees"]
        return all(
            len(tree[part]) == int(tree["tree_param"]["num_nodes"]) for tree in trees for part in _NODE_PARTS
        )

    def margin(self, columns: Matrix, threads: int) -> NDArray[Any]:
        booster = self._on(threads)
        return np.asarray(booster.inplace_predict(columns, predict_type="margin", validate_features=False))

    def contributions(self, columns: Matrix, threads: int) -> NDArray[Any]:
        import xgboost

        types = self._booster.feature_types
        rows = xgboost.DMatrix(columns, feature_types=types, enable_categorical=True, nthread=threads)
        return np.asarray(self._on(threads).predict(rows, pred_contribs=True, validate_features=False))

    def _on(self, threads: int) -> Any:
        if threads != self._threads:
            self._booster.set_param({"nthread": threads})
            self._threads = threads
        return self._booster


class AdditiveReader(Reader):
    """An intercept, and a term for each column.

    A term is its `blank` where the cell is missing. Otherwise it is `values` interpolated over `at` for a
    number, or `values[code]` for a category, which has no `at`.
    """

    suffix, package = "json", None

    def __init__(self, text: str) -> None:
        self._model = json.loads(text)

    def margin(self, columns: Matrix, threads: int) -> NDArray[Any]:
        return np.asarray(self.contributions(columns, threads).sum(axis=1))

    def contributions(self, columns: Matrix, threads: int) -> NDArray[Any]:
        parts = np.full((len(columns), columns.shape[1] + 1), self._model["intercept"], np.float64, order="F")
        for at, (term, column) in enumerate(zip(self._model["terms"], columns.T, strict=True)):
            values = term["values"] or [term["blank"]]
            filled = np.interp(column, term.get("at") or np.arange(len(values)), values)
            parts[:, at] = np.where(np.isnan(column), term["blank"], filled)
        return parts


class ScorecardReader(Reader):
    """A sum of `Steps`. A feature's contribution is measured from its safest bin."""

    suffix, package = "json", None

    def __init__(self, text: str) -> None:
        self._terms, self._intercept, self._unit = read_steps(text)

    def margin(self, columns: Matrix, threads: int) -> NDArray[Any]:
        total = sum(np.take(steps.values, steps.bins(columns)) for steps in self._terms)
        return np.asarray(self._intercept + self._unit * total)

    def contributions(self, columns: Matrix, threads: int) -> NDArray[Any]:
        parts = np.zeros((len(columns), columns.shape[1] + 1), order="F")
        parts[:, -1] = self._intercept
        for steps in self._terms:
            safest = max(steps.values) if self._unit < 0 else min(steps.values)
            parts[:, steps.column] = self._unit * (np.take(steps.values, steps.bins(columns)) - safest)
            parts[:, -1] += self._unit * safest
        return parts


READERS: dict[str, type[Reader]] = {
    "lightgbm": LightGBMReader,
    "xgboost": XGBoostReader,
    "additive": AdditiveReader,
    "scorecard": ScorecardReader,
}
