"""The findings in words, for the terminal, the report and MLflow. It draws nothing, and so imports quickly."""

from typing import TYPE_CHECKING

from ..decision.summary import Summary
from ..decision.verdicts import ADVISED_REPEATS
from ..evaluation.judges import Judge
from ..metrics.intervals import Interval
from .blocks import Table
from .cells import Cell, amount, bounded, fixed, short, signed

if TYPE_CHECKING:
    from ..decision.findings import Findings

TERMS = (
    "KS measures how well a score separates bad loans from good ones, from 0 to 1. Smoothed KS lets a loan near the "
    "cut-off count in part, which makes it steadier, and ΔKS is one model's lead in that over another. An arm is one "
    "way of training the model, and BCE is the standard loss."
)
ABOUT_PROXIES = "A proxy is another loss, which is meant to raise KS."
FINDINGS = {
    "worse": "does worse on held-out {}",
    "no_gain": "brings no worthwhile gain in held-out {}",
    "better": "does better on held-out {}",
    "inconclusive": "shows no clear effect on held-out {}",
}
ABOUT_EQUAL = 0.02
"""Two scores rank about as well if the interval of their ΔKS lies within this of 0."""
RESTATED = (
    "An earlier version trained these models. Their intervals and verdicts were measured again by today's method, "
    "and the shipped model was left as it was."
)


def in_words(interval: Interval, judge: Judge) -> str:
    """A gain and its interval, inside a sentence."""
    title = (
        judge.gain_title
        if judge.gain_title.startswith("Δ")
        else f"{judge.gain_title[0].lower()}{judge.gain_title[1:]}"
    )
    return (
        f"{title} {signed(interval.estimate)}, 95% interval {signed(interval.low)} to {signed(interval.high)}"
    )


def verdict_lines(summary: Summary) -> list[str]:
    """Each loss's verdict, with the two arms that it compares."""
    return [
        f"Verdict: {verdict}, for {_lead(summary, arm, summary.baseline)}."
        for arm, verdict in summary.verdicts.items()
    ]


def policy_lines(findings: "Findings") -> list[str]:
    """The recommended arm at the cut-off that was asked for."""
    summary, arm, lines = findings.summary, findings.summary.recommended, []
    if summary.cutoff_by in ("pd", "points") or (findings.scorecard and summary.cutoff_by != "ks"):
        approved = findings.at_cutoff(arm)["approval_rate"]
        lines.append(
            f"The cut-off is {findings.cutoff_in_words}, which approves {approved:.1%} of the held-out loans."
        )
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
    if (way := summary.advice) is None or summary.gain is None or summary.action != "use_model":
        return []
    now, then = (amount(half, summary.gain) for half in (summary.gain.half_width, way.half_width))
    narrower = f"narrow the uncertainty from ±{now} to about ±{then}"
    if way.action == "repeats":
        return [f"Training it all {ADVISED_REPEATS} times would {narrower}, which may settle it."]
    if way.action == "cross_fit":
        return [f"To settle it, test all {way.rows:,} loans, a quarter at a time. That would {narrower}."]
    if way.action == "more_rows":
        return [f"To settle it, about {way.rows:,} tested loans, {way.bad:,} of them bad, would {narrower}."]
    if way.rows == summary.tested_rows[0]:
        best = f"{'fall' if summary.aim.kind == 'bad_rate' else 'gain'} of {amount(summary.gain.high, summary.gain)}"
        return [
            f"Even the best case, a {best}, is under twice the least that is worth having, so more data is not worth "
            "seeking."
        ]
    return [f"More work on it is not worth it: it would take about {way.rows:,} tested loans to {narrower}."]


def arms_table(summary: Summary, descriptions: dict[str, str] | None = None) -> Table:
    """Each arm's held-out results. Without `descriptions` it fits a terminal."""
    rows = []
    for arm, metrics in summary.arms.items():
        row: dict[str, Cell] = {"Arm": arm}
        if descriptions:
            row["What it is"] = descriptions[arm]
        if summary.aim.kind != "ks":
            title = summary.aim.title.removeprefix("the ")
            digits = 4 if summary.aim.kind == "bad_rate" else 3
            row[title[0].upper() + title[1:]] = bounded(metrics, summary.aim.key, digits)
        row |= {
            "KS": bounded(metrics, "ks"),
            "Smoothed KS": fixed(metrics.get("ks_smoothed")),
            "Gini": bounded(metrics, "gini") if descriptions else fixed(metrics["gini"], 3),
            "Log loss": fixed(metrics["log_loss"]),
            "Note": "shipped" if arm == summary.recommended and summary.action == "use_model" else "",
        }
        if summary.aim.kind != "ks":  # The judge takes its place, so that the table still fits.
            del row["Smoothed KS"]
        rows.append(row)
    which = ", in the first repeat" if summary.by_repeat else ""
    return Table(rows, f"Results on the held-out loans{which}, with 95% intervals")


def _lead(summary: Summary, arm: str, other: str) -> str:
    return f"{arm} against {other}: {in_words(summary.lead(arm, other), summary.aim)}"
