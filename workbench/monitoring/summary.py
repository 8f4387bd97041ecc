"""What a back-test found. Its summary.json holds this."""

from typing import Literal

from ..decision.summary import Flag
from ..evaluation.fairness import Group
from ..metrics.intervals import Interval
from ..store.records import Stored

Answer = Literal["holds", "worsened", "too_few_loans"]


class Rival(Stored):
    """Another score of the same loans."""

    metrics: dict[str, float]
    differences: dict[str, Interval]
    """The model minus it, by metric."""


class BacktestSummary(Stored):
    """Figures that need outcomes, or a model that holds its distributions, may be None."""

    name: str
    rows: int
    """Those with an outcome, or all if none has one."""
    bad: int | None = None
    ks: float | None = None
    auc: float | None = None
    cutoff: float | None
    score_psi: float | None
    feature_psi: dict[str, float]
    psi_readable: bool
    """Whether there are enough loans for chance alone to leave the score's PSI under 0.1."""
    moved: dict[str, str]
    """The features that have moved beyond chance, and how."""
    flags: list[Flag]
    ranking: Answer | None = None
    calibration: Answer | None = None
    """None without outcomes, or on loans that are not new. So is `ranking` with no like held-out test."""
    ks_change: Interval | None = None
    """KS over that of the held-out test, minus 1."""
    pd_error: float | None = None
    """The mean PD over the bad rate, minus 1."""
    band_error: float | None = None
    """The mean gap between a band's PD and its bad rate, as a part of the overall bad rate."""
    why_not_new: str | None = None
    metrics: dict[str, float]
    """All the metrics, with intervals under names that end in _low and _high."""
    development: dict[str, float]
    """The same on the held-out rows of the model's experiment."""
    notes: list[str]
    fairness: dict[str, dict[str, Group]] = {}
    rivals: dict[str, Rival] = {}
    """By name: what --against gave, and today's score."""
    against: str | None = None
    delta_ks: Interval | None = None
    against_metrics: dict[str, float] = {}
    differences: dict[str, Interval] = {}
    """These four repeat the first of the `rivals`."""
