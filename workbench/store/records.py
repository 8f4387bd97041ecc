"""One finished piece of training."""

from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["trial", "arm", "ablation"]
State = Literal["complete", "pruned", "failed"]


@dataclass(frozen=True)
class Job:
    split: str
    kind: Kind
    arm: str
    """A trial's study, named after the arm that it feeds; or the parameter that an ablation removes."""
    number: int
    """The trial's number, or that of the trial whose parameters are used."""
    params: dict[str, Any]

    @property
    def key(self) -> str:
        return job_key(self.split, self.kind, self.arm, self.number)


@dataclass(frozen=True)
class Record(Job):
    state: State
    started: float
    finished: float
    score: float | None = None
    """The selection metric on the inner folds."""
    metrics: dict[str, float] = field(default_factory=dict)
    reason: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


def job_key(split: str, kind: Kind, arm: str, number: int) -> str:
    return f"{split}/{kind}/{arm}/{number}"
