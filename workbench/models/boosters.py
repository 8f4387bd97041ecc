"""What the training path needs from a booster."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array
from ..config import Boosting
from ..errors import WorkbenchError
from ..losses.base import Loss


class TrainingFailure(WorkbenchError):
    """The recipe gave no usable model."""


@dataclass(frozen=True)
class Recipe:
    boosting: Boosting
    loss: Loss | None = None
    """None is the booster's built-in BCE."""
    class_weight: float = 1.0
    """The built-in BCE's weight on bad rows."""


class Rows(NamedTuple):
    matrix: Array
    y: Array
    weight: Array | None


class Setup(NamedTuple):
    """What is the same for every recipe on one split."""

    categorical: Sequence[bool]
    monotone: Sequence[int]
    start_margin: float
    max_bin: int
    seed: int
    threads: int


class Binned(ABC):
    """One fold, binned once. It serves any number of fits, one after another, and none affects the next."""

    def __init__(self, training: Rows, validation: Rows | None, setup: Setup) -> None:
        self.setup = setup
        self.y = training.y.astype(np.float32)
        self.weight = None if training.weight is None else training.weight.astype(np.float32)
        self.training = self._bin(training, None)
        self.validation = None if validation is None else self._bin(validation, self.training)

    @abstractmethod
    def _bin(self, rows: Rows, reference: Any) -> Any: ...

    @abstractmethod
    def start(self, recipe: Recipe) -> "Fit": ...


class Fit(ABC):
    """A booster that grows a round at a time. Its trees leave out the start margin."""

    def __init__(self, fold: Binned, recipe: Recipe) -> None:
        self.fold, self.loss = fold, recipe.loss
        self._latest_terms: tuple[Array, Array] | None = None

    def grow(self, rounds: int) -> None:
        for _ in range(rounds):
            self._grow_one()
        # On bad derivatives a booster stalls in silence, so checking the last round is enough.
        if self._latest_terms is not None:
            gradient, curvature = self._latest_terms
            if not np.isfinite(gradient.sum() + curvature.sum()):
                raise TrainingFailure("the loss gave a non-finite gradient or curvature")

    def _terms(self, margin: Array, _dataset: Any = None) -> tuple[Array, Array]:
        assert self.loss is not None
        try:
            self._latest_terms = self.loss.boosting_terms(self.fold.y, margin, self.fold.weight)
        except (ArithmeticError, ValueError) as error:
            raise TrainingFailure(f"the loss raised {type(error).__name__}: {error}") from error
        return self._latest_terms

    @abstractmethod
    def _grow_one(self) -> None: ...

    @abstractmethod
    def validation_margin(self) -> Array:
        """In float64, taken from the booster's running sums."""

    @abstractmethod
    def tree_count(self) -> int: ...

    @abstractmethod
    def export(self, trees: int) -> tuple[str, Array]:
        """The first `trees` trees as native text, and each feature's total gain in them."""


def binned_class(booster: str) -> type[Binned]:
    """Imports the one booster that is used."""
    if booster == "lightgbm":
        from .lightgbm_fit import LightGBMFold

        return LightGBMFold
    from .xgboost_fit import XGBoostFold

    return XGBoostFold
