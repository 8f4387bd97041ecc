"""What an experiment found. summary.json holds this, and the report and MLflow only show it."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import model_validator

from ..evaluation.fairness import Group
from ..evaluation.judges import Judge, judge_of
from ..metrics.intervals import Interval
from ..scoring.card import CutoffRule
from ..store.manifest import Role, SplitInfo
from ..store.records import Stored

Verdict = Literal["better", "worse", "no_gain", "inconclusive"]
Action = Literal["use_model", "keep_incumbent", "no_signal"]
FlagKind = Literal[
    "leak",
    "time_proxy",
    "shift",
    "bad_rate",
    "calibration",
    "overfit",
    "challenger",  # Only in summaries that earlier releases stored.
    "incumbent",
    "feed",
    "fairness",
    "protected",
]


class Flag(Stored):
    """A reason for a risk committee to hesitate."""

    kind: FlagKind
    message: str
    """The evidence, and what to do."""
    columns: list[str] = []
    option: str | None = None
    """The setting that acts on it, as it is typed. The message itself is for readers who do not run the tool."""


def kinds_of(flags: Iterable[Flag]) -> str:
    """The flags in a few words, for a tag."""
    return ", ".join(dict.fromkeys(flag.kind for flag in flags)) or "none"


class Advice(Stored):
    """What would settle an inconclusive verdict."""

    action: Literal["repeats", "cross_fit", "more_rows", "stop"]
    rows: int
    bad: int
    """The tested rows that it would take, and how many of them are bad."""
    half_width: float
    """What the interval would then be, either side of its estimate."""


class Cause(Stored):
    """The term that explains a default arm's loss of KS."""

    term: str
    regained: Interval
    """The arm without the term, minus the arm."""


class Outcomes(Stored):
    """A figure of the loans that each arm approves."""

    approved: float
    """The share that the recommended arm approves."""
    arms: dict[str, Interval]
    differences: dict[str, Interval]
    """From the baseline and from today's score, by "one arm - another"."""
    by_expected_profit: dict[str, Interval] = {}
    gain_by_expected_profit: dict[str, Interval] = {}
    """With price columns: the profit of approving by expected profit, and that minus the profit of approving by PD."""


class Summary(Stored):
    """`verdict`, `gain`, `delta_ks`, `best_params` and `advice` concern the first loss, and are empty without one.

    A summary of an earlier format lacks some of the fields that have defaults.
    """

    format_version: int
    name: str
    action: Action = "use_model"
    """Whether to use the recommended model; or today's score beats every model; or none beats chance."""
    verdict: Verdict | None
    verdicts: dict[str, Verdict] = {}
    """By tuned arm."""
    baseline: str
    judge: str = "ks"
    gain: Interval | None
    """The first loss over the baseline, in the judge's unit. Higher is better."""
    delta_ks: Interval | None
    detectable_gain: float | None
    advice: Advice | None = None
    by_repeat: list[dict[str, Interval]] = []
    """With several repeats, each one's gain for each tuned arm. `gain` and `comparisons` are their means."""
    same_as_bce: list[str] = []
    """The arms whose loss trains the same model as BCE."""
    causes: dict[str, Cause] = {}
    """By default arm, where the held-out rows show one."""
    recommended: str
    """The arm that is shipped."""
    favoured: str = ""
    """The arm that the held-out rows favour. It is the recommended one, unless `ship` or `restated` says otherwise."""
    best_booster: str = ""
    """The one that they favour if the challengers are left aside."""
    restated: bool = False
    """Whether an earlier release trained the models and chose the one to ship, and this release measured them again."""
    cutoff: float | None = None
    """The highest PD that the recommended model approves."""
    cutoff_by: CutoffRule = "ks"
    bad_rate_approved: Outcomes | None = None
    profit: Outcomes | None = None
    fairness: dict[str, dict[str, Group]] = {}
    fairness_by_arm: dict[str, dict[str, Interval]] = {}
    """By column: each arm's ratio for the least approved group, and by "one arm - another" their differences."""
    model_uri: str | None = None
    """The recommended model in MLflow, once it has arrived there."""
    flags: list[Flag] = []
    best_params: dict[str, Any]
    control_params: dict[str, Any]
    winners: dict[str, dict[str, Any]] = {}
    """The parameters of each arm that has a study."""
    roles: dict[str, Role] = {}
    arms: dict[str, dict[str, float]]
    """Each arm's held-out metrics. Names that end in _low and _high bound a 95% interval."""
    comparisons: dict[str, dict[str, Interval]]
    """Paired differences, by "one arm - another" and by metric."""
    evaluations: int
    fingerprint: str
    outcomes: str = ""
    splits: list[SplitInfo]
    settings: dict[str, Any]
    versions: dict[str, str]

    @model_validator(mode="before")
    @classmethod
    def _gain_of_an_earlier_format(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return {"gain": stored.get("delta_ks")} | stored

    @property
    def aim(self) -> Judge:
        """What the verdicts are about."""
        return judge_of(self.judge)

    def lead(self, arm: str, other: str) -> Interval:
        """One arm's gain over another, in the judge's unit."""
        return self.aim.gain(self.difference(arm, other, self.aim.key))

    def difference(self, arm: str, other: str, metric: str = "ks") -> Interval:
        """One arm's metric minus another's."""
        if pair(arm, other) in self.comparisons:
            return self.comparisons[pair(arm, other)][metric]
        return -self.comparisons[pair(other, arm)][metric]

    def named(self, *roles: Role) -> list[str]:
        """The arms that have one of these roles."""
        return [arm for arm, role in self.roles.items() if role in roles]

    def calibration_cost(self, arm: str, metric: str = "log_loss") -> float:
        """An arm's calibrated or raw log loss, relative to the calibrated baseline's. Above 0 is worse."""
        return self.arms[arm][metric] / self.arms[self.baseline]["log_loss"] - 1

    @property
    def out_of_time(self) -> bool:
        """Whether every held-out row is later than all the rows that its model learnt from."""
        return all(split.out_of_time for split in self.splits if split.held_out)

    @property
    def tested_rows(self) -> tuple[int, int]:
        """How many rows were held out, and how many of those are bad."""
        return sum(split.held_out for split in self.splits), sum(split.held_out_bad for split in self.splits)


def pair(arm: str, other: str) -> str:
    """The key of a comparison."""
    return f"{arm} - {other}"
