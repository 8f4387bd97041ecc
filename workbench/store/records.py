"""One finished piece of training."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ..learners.selection import Selection
from ..metrics.curves import Check
from ..scoring.calibrator import Calibrator

Kind = Literal["trial", "arm", "ablation"]
State = Literal["complete", "pruned", "failed"]


EVERY_TERM = "(none)"
"""The `term` of an ablation that turns nothing off. After a sampled search, the others are measured against it."""
_MOST_ROWS_FOR_ABLATIONS = 100_000


def ablated_part(held_out: int, sampled: bool) -> slice:
    """Which of a split's held-out rows its ablations score."""
    return slice(None, None, math.ceil(held_out / _MOST_ROWS_FOR_ABLATIONS) if sampled else 1)


class Stored(BaseModel):
    """A typed value that the ledger keeps as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class Job(Stored):
    """What to train."""

    split: str
    kind: Kind
    arm: str
    """The arm, or the one whose study the trial belongs to."""
    number: int
    """The trial's number, or that of the trial whose parameters are used."""
    params: dict[str, Any]
    term: str | None = None
    """The parameter that an ablation turns off."""

    @property
    def key(self) -> str:
        """Unique within an experiment."""
        return "/".join([self.split, self.kind, self.arm, *filter(None, [self.term]), str(self.number)])


class Approvals(Stored):
    """The development rows, by their out-of-fold PD."""

    pd: list[float]
    good: list[float]
    bad: list[float]
    """The share of all rows that is good, and bad, and at or below each `pd`."""


class ArmDetails(Stored):
    """What a final arm adds to a trial."""

    calibrator: Calibrator
    cutoff: float
    """The PD at which KS peaked out of fold."""
    importance: dict[str, float]
    """The shares of the features that it uses, largest first."""
    development_shares: list[float] = []
    held_out_shares: list[float] = []
    """Of the development scores' deciles."""
    approvals: Approvals | None = None
    trains_as_bce: bool = False
    """Whether it has a loss, and that gives the booster just what BCE does."""
    choices: list[dict[str, int]] = []
    """Under constraints, the chosen features and their directions: the model's, and then each inner fold's."""
    selection: Selection | None = None


class Record(Job):
    """A job and how it ended."""

    state: State
    started: float
    finished: float
    score: float | None = None
    """The selection metric on the inner folds."""
    metrics: dict[str, float] = {}
    history: list[Check] = []
    reason: str | None = None
    """Why it failed."""
    feasible: bool = True
    """Whether it keeps the constraints of a user's own study."""
    details: ArmDetails | None = None
