"""The findings in words, for the terminal, the report and MLflow. It draws nothing, and so imports quickly."""

from ..decision.summary import BacktestSummary, Summary
from ..errors import counted
from ..metrics.intervals import Interval
from .blocks import Table
from .cells import Cell, bounded, count, fixed, percent, short, signed

TERMS = (
    "KS measures how well a score separates bad loans from good ones, from 0 to 1, and ΔKS is one model's lead in it "
    "over another. BCE is the log loss that a default model usually trains on. A proxy is another training loss, meant "
    "to raise KS. An arm is one model of the comparison; all arms are tested on the same held-out loans, which they "
    "never learnt from."
)
FINDINGS = {
    "worse": "lowers held-out KS",
    "no_gain": "brings no worthwhile gain in held-out KS",
    "better": "raises held-out KS",
    "inconclusive": "shows no clear effect on held-out KS",
}
METRIC_NAMES = {"auc": "AUC", "ks": "KS", "smoothed_ks": "KS over a band of cut-offs"}
RESTATED = (
    "An earlier version trained these models. Their intervals and verdicts were measured again by today's method, "
    "and the shipped model was left as it was."
)
_ANSWERS = {"holds": "holds", "worsened": "has worsened", "too_few_loans": "has too few loans to tell"}


def in_words(interval: Interval) -> str:
    """A ΔKS and its interval, inside a sentence."""
    return f"ΔKS {signed(interval.estimate)}, 95% interval {signed(interval.low)} to {signed(interval.high)}"


def action(summary: Summary) -> str:
    """The one thing to do, and the main reason."""
    arm, favoured = summary.recommended, summary.favoured
    if summary.action == "keep_incumbent":
        (today,) = summary.named("incumbent")
        against = "" if arm == today else f" ({_lead(summary, today, arm)})"
        return f"Keep today's score: it ranks these loans better than every model trained here{against}."
    if summary.action == "no_signal":
        return "Use none of these models: no model ranks the held-out loans better than chance."
    if arm != favoured:
        why = "as you asked" if summary.settings.get("ship") else "as an earlier version chose"
        lead = summary.difference(favoured, arm)
        stands = "which ranks better" if lead.low > 0 else "though it is not shown to rank better"
        return (
            f"The shipped model is {arm}, {why}. The workbench would choose {favoured}, {stands} "
            f"({_lead(summary, favoured, arm)})."
        )
    if summary.roles[arm] == "challenger":
        return f"Use the {arm} model: it ranks better than the booster ({_lead(summary, arm, summary.best_booster)})."
    return _on_the_loss(summary)


def verdict_lines(summary: Summary) -> list[str]:
    """Each loss's verdict, with the two arms that it compares."""
    return [
        f"Verdict: {verdict}, for {_lead(summary, arm, summary.baseline)}."
        for arm, verdict in summary.verdicts.items()
    ]


def price_of_policy(summary: Summary) -> list[str]:
    """What the constraints cost, if there are any."""
    others = [arm for arm in summary.named("yardstick") if arm != summary.recommended]
    return [f"The price of the constraints: {_lead(summary, summary.recommended, arm)}." for arm in others]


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
    narrower = f"narrow its interval from ±{summary.delta_ks.half_width:.3f} to about ±{way.half_width:.3f}"
    if way.action == "cross_fit":
        return [
            f"To settle the proxy's effect, test all {way.rows:,} loans, a quarter at a time. That would {narrower}."
        ]
    if way.action == "more_rows":
        return [
            f"To settle the proxy's effect, about {way.rows:,} tested loans, {way.bad:,} of them bad, would {narrower}."
        ]
    if way.rows == summary.tested_rows[0]:
        return [
            f"The interval leaves room for a gain of {summary.delta_ks.high:.3f} KS at most, too little to seek more "
            "data for."
        ]
    return [
        f"More work on the proxy is not worth it: it would take about {way.rows:,} tested loans to {narrower}."
    ]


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


def backtest_action(summary: BacktestSummary) -> str:
    """How the model has held up."""
    flags = f"the back-test raised {counted(len(summary.flags), 'red flag')}"
    if summary.calibration is None and summary.bad is not None:
        return "These are the loans that the model was built on, so they cannot show how it holds up."
    if summary.calibration is None:
        if summary.flags:
            return f"Review this model before relying on it: {flags}."
        if summary.score_psi is None:
            return "Nothing could be measured."
        return "No shift shows between these loans and the development rows. Without outcomes, no more can be said."
    answers = {"ranking": summary.ranking, "calibration": summary.calibration}
    found = ", and ".join(f"its {name} {_ANSWERS[answer]}" for name, answer in answers.items() if answer)
    if summary.flags or "worsened" in answers.values():
        return f"Review this model before relying on it: {found}." + (
            f" Also, {flags}." if summary.flags else ""
        )
    if "holds" not in answers.values():
        return "There are too few loans to tell whether the model still ranks well or is still calibrated."
    return f"On these loans, {found.replace('its', 'the model’s', 1)}."


def backtest_lead(summary: BacktestSummary) -> list[str]:
    """How the model ranks beside the other model or column, if one was given."""
    if (lead := summary.delta_ks) is None:
        return []
    stands = (
        "better than"
        if lead.low > 0
        else "worse than"
        if lead.high < 0
        else "no differently, beyond chance, from"
    )
    return [f"The model ranks these loans {stands} {summary.against}: {in_words(lead)}."]


def backtest_table(summary: BacktestSummary) -> Table:
    """A back-test's figures beside those of the model's held-out test."""
    now = summary.metrics | {"rows": summary.rows} | ({} if summary.bad is None else {"bad": summary.bad})
    sides = ({"Held-out test": summary.development} if summary.development else {}) | {"These loans": now}
    if summary.against:
        sides[f"Under {summary.against}"] = {
            key: now[key] for key in ("rows", "bad", "bad_rate")
        } | summary.against_metrics
    titles = {
        "ks": "KS",
        "gini": "Gini",
        "observed_over_expected": "Observed / expected",
        "calibration_error": "Calibration error",
    }
    rows = [
        {
            "Rows of": side,
            "Rows": count(own["rows"]),
            "Bad rate": percent(own.get("bad_rate", own["bad"] / own["rows"]) if "bad" in own else None),
        }
        | {title: bounded(own, name) for name, title in titles.items()}
        | {"Score PSI": fixed(summary.score_psi if own is now else None, 3)}
        for side, own in sides.items()
    ]
    return Table(rows, "With 95% intervals. The held-out test is that of the model's own experiment")


def _lead(summary: Summary, arm: str, other: str) -> str:
    return f"{arm} against {other}: {in_words(summary.difference(arm, other))}"


def _on_the_loss(summary: Summary) -> str:
    verdicts, arm = summary.verdicts, summary.recommended
    if verdicts.get(arm) == "better":
        lead = _lead(summary, arm, summary.baseline)
        return f"Use the proxy loss: it raises held-out KS ({lead}), and tuning BCE does not match that."
    if "better" in verdicts.values():
        return "Keep BCE, and tune it: that gains more held-out KS than a proxy loss does."
    undecided = [arm for arm, verdict in verdicts.items() if verdict == "inconclusive"]
    # "For now" invites more work, so it is said only where more work is advised.
    keep = "Keep BCE for now" if summary.advice and summary.advice.action != "stop" else "Keep BCE"
    if len(verdicts) > 1:
        if len(undecided) == len(verdicts):
            return f"{keep}: none of the {len(verdicts)} proxy losses shows a clear effect on held-out KS."
        rest = f" For {' and '.join(undecided)}, this data cannot tell." if undecided else ""
        return f"Keep BCE: none of the {len(verdicts)} proxy losses shows a worthwhile gain in held-out KS.{rest}"
    finding = f"the proxy loss {FINDINGS[summary.verdict]}"
    if keep != "Keep BCE":
        finding = "this data cannot tell whether the proxy loss helps"
    return f"{keep}: {finding} ({_lead(summary, next(iter(verdicts)), summary.baseline)})."
