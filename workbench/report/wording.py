"""The findings in words, for the terminal, the report and MLflow. It draws nothing, and so imports quickly."""

from ..decision.summary import Summary
from ..metrics.intervals import Interval
from .blocks import Table
from .cells import Cell, bounded, fixed, short, signed

TERMS = (
    "KS measures how well a score separates bad loans from good ones, from 0 to 1. Smoothed KS lets a loan near the "
    "cut-off count in part, which makes it steadier, and ΔKS is one model's lead in that over another. BCE is the "
    "standard loss, and a proxy is another one that is meant to raise KS. An arm is one way of training the model."
)
FINDINGS = {
    "worse": "lowers held-out KS",
    "no_gain": "brings no worthwhile gain in held-out KS",
    "better": "raises held-out KS",
    "inconclusive": "shows no clear effect on held-out KS",
}
ABOUT_EQUAL = 0.02
"""Two scores rank about as well if the interval of their ΔKS lies within this of 0."""
METRIC_NAMES = {"auc": "AUC", "ks": "KS", "smoothed_ks": "KS over a band of cut-offs"}
RESTATED = (
    "An earlier version trained these models. Their intervals and verdicts were measured again by today's method, "
    "and the shipped model was left as it was."
)


def in_words(interval: Interval) -> str:
    """A ΔKS and its interval, inside a sentence."""
    return f"ΔKS {signed(interval.estimate)}, 95% interval {signed(interval.low)} to {signed(interval.high)}"


def verdict_lines(summary: Summary) -> list[str]:
    """Each loss's verdict, with the two arms that it compares."""
    return [
        f"Verdict: {verdict}, for {_lead(summary, arm, summary.baseline)}."
        for arm, verdict in summary.verdicts.items()
    ]


def policy_lines(summary: Summary) -> list[str]:
    """The recommended arm at the cut-off that was asked for."""
    arm, lines = summary.recommended, []
    if (rates := summary.bad_rate_approved) is not None:
        own = rates.arms[arm]
        lines.append(
            f"At {rates.approved:.0%} approved, up to a PD of {summary.cutoff:.2%}, {own.estimate:.2%} of those that "
            f"{arm} approves are bad (95% interval {own.low:.2%} to {own.high:.2%})."
        )
    if (profit := summary.profit) is not None:
        own = profit.arms[arm]
        lines.append(
            f"With {profit.approved:.0%} approved, {arm} earns {short(own.estimate)} an application (95% interval "
            f"{short(own.low)} to {short(own.high)})."
        )
    return lines


def winners(summary: Summary) -> list[str]:
    """Each loss's best weights."""
    weights = {
        arm: [f"{name} = {short(own)}" for name, own in summary.winners[arm].items()]
        for arm in summary.verdicts
    }
    return [f"{arm} has {', '.join(own)}." for arm, own in weights.items()]


def causes(summary: Summary) -> list[str]:
    """Which term explains a loss's harm at its default weights, where the held-out rows show one."""
    return [
        "Why: at its default weights the proxy loses "
        f"{-summary.difference(arm, summary.named('baseline')[0]).estimate:.4f} "
        f"KS ({arm}), and turning off its {cause.term} term wins back {cause.regained.estimate:.4f} (95% interval "
        f"{cause.regained.low:.4f} to {cause.regained.high:.4f})."
        for arm, cause in summary.causes.items()
    ]


def advice(summary: Summary) -> list[str]:
    """What would settle an inconclusive verdict on the first loss. Empty for any other, or if no model is usable."""
    if (way := summary.advice) is None or summary.action != "use_model":
        return []
    narrower = (
        f"narrow the uncertainty from ±{summary.delta_ks.half_width:.3f} to about ±{way.half_width:.3f}"
    )
    if way.action == "cross_fit":
        return [f"To settle it, test all {way.rows:,} loans, a quarter at a time. That would {narrower}."]
    if way.action == "more_rows":
        return [f"To settle it, about {way.rows:,} tested loans, {way.bad:,} of them bad, would {narrower}."]
    if way.rows == summary.tested_rows[0]:
        return [
            f"Even the best case, a gain of {summary.delta_ks.high:.3f}, is under twice the least that is worth "
            "having, so more data is not worth seeking."
        ]
    return [f"More work on it is not worth it: it would take about {way.rows:,} tested loans to {narrower}."]


def arms_table(summary: Summary, descriptions: dict[str, str] | None = None) -> Table:
    """Each arm's held-out results. Without `descriptions` it fits a terminal."""
    rows = []
    for arm, metrics in summary.arms.items():
        row: dict[str, Cell] = {"Arm": arm}
        if descriptions:
            row["What it is"] = descriptions[arm]
        row |= {
            "KS": bounded(metrics, "ks"),
            "Smoothed KS": fixed(metrics.get("ks_smoothed")),
            "Gini": bounded(metrics, "gini") if descriptions else fixed(metrics["gini"], 3),
            "Log loss": fixed(metrics["log_loss"]),
            "Note": "shipped" if arm == summary.recommended and summary.action == "use_model" else "",
        }
        rows.append(row)
    return Table(rows, "Results on the held-out loans, with 95% intervals")


def _lead(summary: Summary, arm: str, other: str) -> str:
    return f"{arm} against {other}: {in_words(summary.difference(arm, other))}"
