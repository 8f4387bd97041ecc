"""What an experiment was run on and with."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..arrays import Array
from ..config.settings import Experiment
from ..data.dataset import DataDescription
from .records import Record, Stored

Role = Literal["baseline", "control", "challenger", "incumbent", "yardstick", "default", "tuned"]


@dataclass(frozen=True)
class Range:
    """A searched parameter's bounds. Its type follows `low`: a float, a whole number, or a switch."""

    low: bool | int | float
    high: bool | int | float
    log: bool = False
    between: str | None = None
    """A switch's third setting, between off and on."""

    @property
    def choices(self) -> list[Any] | None:
        """A switch's settings, or None for a number."""
        if not isinstance(self.low, bool):
            return None
        return [*sorted({self.low, self.high}), *filter(None, [self.between])]

    def __contains__(self, value: Any) -> bool:
        return value in self.choices if self.choices else self.low <= value <= self.high


class ArmInfo(Stored):
    """An arm of the plan."""

    name: str
    role: Role
    learner: str
    description: str
    loss: str | None = None
    """The name of its loss, or None for plain BCE."""
    ranges: dict[str, Range] = {}
    """What its study searches. Empty if it has none."""


class LossInfo(Stored):
    """A loss of the plan."""

    name: str
    class_name: str
    params: dict[str, Any]
    built_in: bool
    """Whether its name alone gives it."""
    plain_bce: dict[str, float]
    formula: str
    """A digest of its derivatives at its own parameters."""
    behaviour: str = ""
    """A digest of all that training calls, across its ranges. Empty for a built-in loss, and before format 3."""

    def was_edited(self, now: "LossInfo") -> bool:
        """Whether a loss of the same class and parameters computes something else now."""
        same = (self.class_name, self.params) == (now.class_name, now.params)
        return same and (self.formula != now.formula or self.behaviour not in ("", now.behaviour))


class SplitInfo(Stored):
    """A split, in counts."""

    name: str
    development: int
    development_bad: int
    held_out: int
    held_out_bad: int
    inner_folds: int
    purged: int
    out_of_time: bool
    digest: str
    outcomes: str = ""
    """A digest of the held-out outcomes alone. It is the same for one test file, whatever was learnt from."""
    searched: int = 0
    """The size of the sample that its trials trained on, or 0 if they had every row."""
    untested: int = 0
    left_out_of_folds: int = 0
    """With `purged`, the rows that were left out so that no borrower is on both sides."""
    bad_rates: tuple[float, float] | None = None
    """Of the development and the held-out rows, if those have weights."""
    development_period: str | None = None
    held_out_period: str | None = None


class SweepPlan(Stored):
    """Where a sweep maps its loss. A point goes by its place in `points`, and plain BCE by None."""

    points: list[dict[str, Any]]
    """The first has the defaults."""
    values: dict[str, list[float]]
    lines: dict[str, list[int | None]]
    """The values that each parameter takes, and the point at each."""
    terms: list[str]
    """The parameters that turn a term on."""
    grid_of: tuple[str, str] | None
    grid: list[list[int | None]]
    """A row for each value of the second parameter, with a point for each value of the first."""
    without: dict[str, int | None]
    """The defaults with each term off."""


class Manifest(Stored):
    """The data, the settings and the plan."""

    settings: Experiment
    data: DataDescription
    incumbent: str | None = None
    """The fingerprint of the incumbent's column."""
    outcomes: str = ""
    """A digest of the outcomes in their order, which is the same for any features, seed or split of one file."""
    arms: list[ArmInfo]
    losses: list[LossInfo]
    splits: list[SplitInfo]
    versions: dict[str, str]
    selection: str = ""
    """Under constraints, a digest of the labels' orders. Format 3 chose features by other rules, and has none."""
    identity: str = ""
    """Marks what this experiment has written to Optuna and MLflow."""
    own_study: bool = False
    """The loss's trials came from the user's own study."""
    sweep: SweepPlan | None = None
    """It is a sweep, whose points are kept as trials."""

    def arm(self, name: str) -> ArmInfo:
        """The arm of that name."""
        return next(arm for arm in self.arms if arm.name == name)

    def named(self, *roles: Role) -> list[str]:
        """The names of the arms that have one of these roles, in the plan's order."""
        return [arm.name for arm in self.arms if arm.role in roles]

    def loss_of(self, arm: str) -> LossInfo:
        """The loss that a default or tuned arm trains on."""
        return next(loss for loss in self.losses if loss.name == self.arm(arm).loss)

    def why_it_cannot_win(self, trial: Record) -> str | None:
        """A few words on why a trial is only a reference. None if it is a candidate."""
        arm = self.arm(trial.arm)
        plain_bce = self.loss_of(arm.name).plain_bce if arm.loss else {}
        if plain_bce and plain_bce.items() <= trial.params.items():
            return "plain BCE"
        if not trial.feasible:
            return "outside a constraint"
        inside = all(trial.params[name] in bounds for name, bounds in arm.ranges.items())
        return None if inside else "outside the ranges"

    @property
    def studied(self) -> list[ArmInfo]:
        """The arms that have a study: the losses' first, and then the control."""
        return [self.arm(name) for name in (*self.named("tuned"), *self.named("control"))]

    @property
    def tested(self) -> list[SplitInfo]:
        """The splits that have held-out rows."""
        return [split for split in self.splits if split.held_out]

    @property
    def shipping(self) -> str:
        """The split whose models are shipped."""
        return self.splits[-1].name

    def study_name(self, arm: str, split: str) -> str:
        """The first loss's shipping study has the experiment's name. The others add their split and arm to it."""
        parts = [self.settings.name]
        if split != self.shipping:
            parts.append(split)
        if arm != self.named("tuned")[0]:
            parts.append(arm)
        return "/".join(parts)


class Look(Stored):
    """One evaluation of the held-out rows."""

    trials: int
    repeats: int = 1
    finals: list[str]
    """The keys of the arms and ablations that were scored."""
    time: str
    elsewhere: dict[str, int]
    """How often other experiments in the output folder had evaluated the same rows."""
    origins: dict[str, bool] = {}
    """The experiment there whose bins it carries over, if any, and whether that learnt from these rows."""
    importances: dict[str, dict[str, float]]
    """Of each parameter, by the arm whose shipping study searched it."""

    def is_of(self, experiment: Experiment) -> bool:
        """Whether it has all the trials and repeats that the experiment asks for."""
        return (self.trials, self.repeats) == (experiment.trials, experiment.repeats)


def digest_of(content: bytes) -> str:
    """The short hash that a manifest's digests all are."""
    return hashlib.sha256(content).hexdigest()[:16]


def digest_of_outcomes(y: Array) -> str:
    """A manifest's `outcomes`."""
    return digest_of(np.packbits(y).tobytes())
