"""What a model knows of itself. model.json holds it under `about`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

CutoffRule = Literal["ks", "rate", "profit", "pd", "points"]


def grade_edges(grades: Mapping[str, float]) -> list[float]:
    """The highest PD of each grade but the last, raised a little so that a scorecard's PD at an edge is within it."""
    return [pd * (1 + 1e-9) for pd in grades.values()][:-1]


@dataclass(frozen=True)
class Statuses:
    """The target's values in training."""

    good: Sequence[str] = ()
    bad: Sequence[str] = ()


@dataclass(frozen=True)
class ScoreBins:
    """The tenths of the development rows' PDs."""

    edges: Sequence[float]
    """The highest PD of each but the last."""
    shares: Sequence[float]
    rows: float
    """How many independent rows the shares are worth."""


@dataclass(frozen=True)
class ReasonRules:
    """How the reasons are worded, by feature."""

    wording: Mapping[str, str] = field(default_factory=dict)
    exclude: Sequence[str] = ()


@dataclass(frozen=True)
class Bands:
    """How a column of numbers is cut into groups."""

    edges: Sequence[float]
    codes: Sequence[float | str] = ()
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Roles:
    """The training table's columns that were no features. A later file that has them is read by them too."""

    weight: str | None = None
    borrower: Sequence[Sequence[str]] = ()
    """Rows are one borrower's if they agree in all the columns of any of these lists."""
    time: str | None = None
    date_order: str | None = None
    incumbent: str | None = None
    slices: Mapping[str, str] = field(default_factory=dict)
    """By role, such as "segment"."""
    protected: Sequence[str] = ()
    bands: Mapping[str, Bands | None] = field(default_factory=dict)
    """For each column of the last two kinds. None if it was read as labels."""
    reserved: Sequence[str] = ()
    """The headers of any kind that are also names of scoring's own."""


@dataclass(frozen=True)
class Sketch:
    """A summary of some loans, from which only a large overlap with a file can be told."""

    counters: str
    """Whole numbers, with spaces between them."""
    sampled: float
    """The share of all hashes, from the lowest, that count."""
    loans: int
    """How many different rows had such a hash."""
    coinciding: float
    """The share of those loans whose features were the same as another's."""


@dataclass(frozen=True)
class Recalibration:
    """The loans that the PDs were last fitted to. New log-odds are `shift` + `slope` × the old."""

    rows: int
    bad: int
    bad_rate: float
    shift: float
    slope: float
    effective_rows: float | None = None
    sketches: Sequence[Sketch] = ()
    """Of the loans of every recalibration so far."""


@dataclass(frozen=True)
class ModelCard:
    """A model from an earlier release, or from the estimator, leaves some of these at their defaults."""

    arm: str | None = None
    experiment: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    version: str | None = None
    statuses: Statuses = Statuses()
    status_labels: Mapping[str, str] = field(default_factory=dict)
    """What the target's stored values stood for, if its file said."""
    roles: Roles = Roles()
    mean_pd: float | None = None
    effective_rows: float | None = None
    last_time: float | None = None
    sketch: Sketch | None = None
    """These four are of the development rows."""
    time_is_date: bool = False
    """Whether `last_time` is in seconds since 1970, and not the table's own number."""
    score_bins: ScoreBins | None = None
    development: Mapping[str, float] = field(default_factory=dict)
    """The metrics of its experiment's held-out test."""
    outcomes: str = ""
    """A digest of its table's outcomes, in their order."""
    cutoff_by: CutoffRule = "ks"
    grades: Mapping[str, float] = field(default_factory=dict)
    """Each grade's highest PD, safest first."""
    reasons: ReasonRules = ReasonRules()
    tags: Mapping[str, str] = field(default_factory=dict)
    """Its experiment's, for the MLflow runs about it."""
    base_odds: float | None = None
    """A scorecard's."""
    recalibrated: Recalibration | None = None

    @property
    def title(self) -> str:
        """Such as "bce of cards, recalibrated"."""
        name = " of ".join(filter(None, [self.arm, self.experiment])) or "an unnamed model"
        return f"{name}, recalibrated" if self.recalibrated else name

    @property
    def decides(self) -> bool:
        """Whether the lender chose the cut-off, so that scoring gives a decision."""
        return self.cutoff_by != "ks"

    @property
    def cutoff_is_a_pd(self) -> bool:
        """Whether the cut-off stays where it is when the PDs are fitted again, so that other applicants pass."""
        return self.cutoff_by in ("profit", "pd")

    def stored(self) -> dict[str, Any]:
        """As JSON holds it, without what is unknown."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "ModelCard":
        """The reverse of `stored`, for any released format."""
        values = dict(stored)
        labels = values.pop("labels", {})  # Format 1 had only these, one for each side.
        values.setdefault("statuses", {side: [status] for side, status in labels.items()})
        if roles := values.get("roles"):
            bands = {column: cuts and Bands(**cuts) for column, cuts in roles["bands"].items()}
            values["roles"] = roles | {"bands": bands}
        if refit := values.get("recalibrated"):
            values["recalibrated"] = refit | {
                "sketches": [Sketch(**one) for one in refit.get("sketches", ())]
            }
        return cls(**values | {name: kind(**values[name]) for name, kind in _PARTS.items() if name in values})


_PARTS = {
    "statuses": Statuses,
    "roles": Roles,
    "sketch": Sketch,
    "score_bins": ScoreBins,
    "reasons": ReasonRules,
    "recalibrated": Recalibration,
}
