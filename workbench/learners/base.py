"""What the training path needs from a learner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ..arrays import Array
from ..config.settings import USUAL_CORRELATION, Boosting, Settings
from ..data.dataset import Dataset
from ..errors import WorkbenchError
from ..losses.base import Loss
from ..scoring.features import Feature
from ..scoring.model import Model
from .layouts import Layout


class TrainingFailure(WorkbenchError):
    """The recipe gave no usable model."""


@dataclass(frozen=True)
class Constraints:
    """What each fit must choose from its own training rows. It is false if there is nothing to choose."""

    max_features: int | None = None
    find_directions: bool = False
    """Whether every feature must follow its own trend, unless the user gives a direction."""
    max_correlation: float = USUAL_CORRELATION
    required: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.max_features or self.find_directions)


@dataclass(frozen=True)
class Recipe:
    """All that decides a fit, apart from its rows."""

    boosting: Boosting
    loss: Loss | None = None
    """None is the learner's built-in BCE."""
    class_weight: float = 1.0
    """The built-in BCE's weight on bad rows."""
    options: Settings = field(default_factory=Settings.of)
    """The learner's own settings, an instance of its `Options`."""
    constraints: Constraints = field(default_factory=Constraints)


class Rows(NamedTuple):
    """Rows as a member reads them. Categories are codes, and missing cells NaN."""

    matrix: Array
    y: Array
    weight: Array | None
    group: Array | None = None


class Setup(NamedTuple):
    """What is the same for every recipe on one fit's rows."""

    features: Sequence[Feature]
    names: Sequence[str]
    level_counts: Sequence[int | None]
    """For each column, its number of levels, or None for a number."""
    monotone: Sequence[int]
    start_margin: float
    shared: Recipe
    """The settings that every recipe starts from."""
    number: int
    """Which of a model's members this is. 0 is a refit, which stands alone."""
    seed: int
    threads: int
    layouts: Mapping[str, Layout]

    @property
    def categorical(self) -> list[bool]:
        """Which columns are categories."""
        return [count is not None for count in self.level_counts]


class Schedule(NamedTuple):
    """When to check the validation score, and when to stop."""

    step: int
    max_rounds: int
    patience: int


class Growing(ABC):
    """A member that improves a round at a time. Its output leaves out the start margin."""

    @abstractmethod
    def grow(self, rounds: int) -> None:
        """Do this many more rounds."""

    @abstractmethod
    def validation_margin(self) -> Array:
        """The validation rows' margins as they stand, start margin included, in float64."""

    @abstractmethod
    def checkpoint(self) -> Any:
        """A cheap mark of the present state, for `export`."""

    @abstractmethod
    def export(self, checkpoint: Any) -> tuple[str, Array]:
        """The member as it stood at a checkpoint, in the learner's `format`; and each column's importance."""


class Learner(ABC):
    """One fit's rows, prepared once for any number of recipes.

    Every learner keeps three promises, which the tests hold each to:

    - the same rows, setup and recipe give the same member, and no fit affects the next;
    - an exported member scores the validation rows as `validation_margin` did at its checkpoint;
    - the validation rows' outcomes have no effect on what is learnt.
    """

    role: ClassVar[Literal["booster", "challenger", "incumbent"]]
    """A booster can be chosen with --booster. A challenger is an arm of every experiment."""
    format: ClassVar[str]
    """One of the formats that `scoring.members` reads."""
    description: ClassVar[str]
    """What it is, for the report."""
    kind: ClassVar[str] = "boosted trees"
    """The same in a reader's words, for the arms of a booster."""
    packages: ClassVar[Sequence[str]] = ()
    """The libraries that it trains with. Workers import them early, and the report lists their versions."""
    Options: ClassVar[type[Settings]] = Settings
    """Settings of its own, which an experiment file gives in a table under the learner's name."""
    ranges: ClassVar[Mapping[str, Any]] = MappingProxyType({})
    """The settings that the control searches, if it is chosen with --booster."""
    ignored: ClassVar[Sequence[str]] = ()
    """The settings of [boosting] that a booster does not have."""
    constraints: ClassVar[Constraints] = Constraints()
    """Those that hold unless the user gives others."""
    reads_in_batches: ClassVar[bool] = False
    """Whether very many training rows may come as `LazyRows`, which can only be indexed by row."""
    is_table: ClassVar[bool] = False
    """Whether it ships as one table, which groups its own labels and has a straight calibrator."""

    @abstractmethod
    def __init__(self, training: Rows, validation: Rows | None, setup: Setup) -> None: ...

    @abstractmethod
    def start(self, recipe: Recipe) -> Growing:
        """A member with no rounds yet. A booster's is a `Boosted`, which trains on the recipe's loss."""

    @staticmethod
    def schedule(boosting: Boosting) -> Schedule:
        """By default a check every 10 rounds, as the settings bound it."""
        return Schedule(10, boosting.max_rounds, boosting.patience)

    @staticmethod
    def defaults(boosting: Boosting) -> dict[str, Any]:
        """The values that a booster uses for the settings that are None."""
        return {}

    @staticmethod
    def layouts(dataset: Dataset, recipe: Recipe) -> dict[str, Layout]:
        """What is settled of each feature's bins, for a learner that ships its bins."""
        return {}

    @staticmethod
    def shipped(model: Model, dataset: Dataset, rows: Array, recipe: Recipe) -> Model:
        """The calibrated model in the form that is tested and shipped. `rows` are those that it learnt from."""
        return model


TREE_RANGES: Mapping[str, Any] = {
    "learning_rate": (0.04, 0.2, "log"),
    "num_leaves": (3, 40, "log"),
    "lambda_l2": (0.1, 100.0, "log"),
    "feature_fraction": (0.15, 1.0, "log"),
}
"""What the control searches for any booster of trees."""


class Boosted(Growing):
    """A member that trains on BCE or on a custom loss. Only such a learner can give a loss a verdict."""

    def __init__(self, training: Rows, loss: Loss | None) -> None:
        self.loss, self._y, self._weight = loss, training.y, training.weight
        self._latest_terms: tuple[Array, Array] | None = None

    def grow(self, rounds: int) -> None:
        try:
            for _ in range(rounds):
                self.grow_one()
        except Exception as error:
            if "bad_alloc" in str(error):
                raise MemoryError from None
            raise
        # On bad derivatives a booster stalls in silence, so checking the last round is enough.
        if self.loss is not None and rounds:
            if self._latest_terms is None:
                raise WorkbenchError(
                    f"{type(self).__name__} never called the loss, so it cannot be judged on it."
                )
            gradient, curvature = self._latest_terms
            if not np.isfinite(gradient.sum() + curvature.sum()):
                raise TrainingFailure("the loss gave a non-finite gradient or curvature")

    def terms(self, margin: Array, _dataset: Any = None) -> tuple[Array, Array]:
        """The custom loss's gradient and curvature at the training rows' margins."""
        assert self.loss is not None
        self._latest_terms = None  # Frees the last round's first.
        try:
            self._latest_terms = self.loss.boosting_terms(self._y, margin, self._weight)
        except (ArithmeticError, ValueError) as error:
            raise TrainingFailure(f"the loss raised {type(error).__name__}: {error}") from error
        return self._latest_terms

    @abstractmethod
    def grow_one(self) -> None:
        """Do one round."""


def labels_only(rows: Rows) -> Rows:
    """What a custom loss needs of the rows once they are binned."""
    weight = None if rows.weight is None else rows.weight.astype(np.float32)
    return Rows(np.empty(0), rows.y.astype(np.float32), weight)
