"""The findings in words, for the terminal, the report and MLflow. It draws nothing, and so imports quickly."""

from ..decision.summary import BacktestSummary, Summary
from ..errors import counted
from ..metrics.intervals import Interval
from .blocks import Table
from .cells import bounded, count, fixed, percent, signed

TERMS = (
    "BCE is binary cross-entropy, the log loss that a default model usually trains on. A proxy is another training "
    "loss, meant to raise KS. An arm is one model of the comparison; all arms are tested on the same held-out rows, "
    "which they never learnt from."
)
FINDINGS = {
    "worse": "lowers held-out KS",
    "no_gain": "brings no worthwhile gain in held-out KS",
    "better": "raises held-out KS",
    "inconclusive": "shows no clear effect on held-out KS",
}
METRIC_NAMES = {"auc": "AUC", "ks": "KS", "smoothed_ks": "smoothed KS"}
_VISIBLE = 0.005  # A lead in the arms' table that a reader would act on.


def in_words(interval: Interval) -> str:
    """A ΔKS and its interval, inside a sentence."""
    return f"ΔKS {signed(interval.estimate)}, 95% interval {signed(interval.low)} to {signed(interval.high)}"


def action(summary: Summary) -> str:
    """What to do, and the main reason."""
    verdicts, arm = summary.verdicts, summary.recommended
    if verdicts.get(arm) == "better":
        gain = summary.difference(arm, summary.baseline)
        return (
            f"Use the proxy loss, as in {arm}: it raises held-out KS ({in_words(gain)}), and tuning BCE does "
            "not match that."
        )
    if "better" in verdicts.values():
        return "Keep BCE, and tune it: that gains more held-out KS than a proxy loss does."
    if len(verdicts) > 1:
        undecided = [arm for arm, verdict in verdicts.items() if verdict == "inconclusive"]
        if len(undecided) == len(verdicts):
            return f"Keep BCE for now: this data cannot tell whether any of the {len(verdicts)} proxy losses helps."
        rest = f" For {' and '.join(undecided)}, this data cannot tell." if undecided else ""
        return f"Keep BCE: none of the {len(verdicts)} proxy losses shows a worthwhile gain in held-out KS.{rest}"
    if summary.verdict == "inconclusive":
        return f"Keep BCE for now: this data cannot tell whether the proxy loss helps ({in_words(summary.delta_ks)})."
    return f"Keep BCE: the proxy loss {FINDINGS[summary.verdict]} ({in_words(summary.delta_ks)})."


def plain_difference(summary: Summary) -> str:
    """Why ΔKS is not what the arms' table gives."""
    tuned = next(iter(summary.verdicts))
    plain = summary.plain_difference(tuned, summary.baseline)
    sentences = [
        f"ΔKS is a low-noise estimate. The plain difference of {tuned} and {summary.baseline} is {plain:+.4f}."
    ]
    for one, other in (key.split(" - ") for key in summary.comparisons):
        plain, estimate = summary.plain_difference(one, other), summary.difference(one, other).estimate
        if summary.recommended in (one, other) and plain * estimate < 0 and abs(plain) >= _VISIBLE:
            higher, favoured = (one, other) if plain > 0 else (other, one)
            sentences.append(
                f"{higher} has the higher plain KS, by {abs(plain):.3f}, but with less noise {favoured} leads it "
                f"by {abs(estimate):.4f}."
            )
    return " ".join(sentences)


def advice(summary: Summary) -> list[str]:
    """What would settle an inconclusive verdict. Empty for any other."""
    if (way := summary.advice) is None:
        return []
    narrower = f"narrow the interval from ±{summary.delta_ks.half_width:.3f} to about ±{way.half_width:.3f}"
    if way.action == "cross_fit":
        return [
            f"What would settle it: testing all {way.rows:,} rows, with --outer-folds 4 in place of a holdout, "
            f"would {narrower}."
        ]
    if way.action == "more_rows":
        return [
            f"What would settle it: about {way.rows:,} tested rows, {way.bad:,} of them bad, would {narrower}."
        ]
    if way.rows == summary.tested_rows[0]:
        return [
            f"More work is not worth it: the interval leaves no room for a gain above {summary.delta_ks.high:.3f} KS."
        ]
    return [f"More work is not worth it: it would take about {way.rows:,} tested rows to {narrower}."]


def arms_table(summary: Summary, narrow: bool = False) -> Table:
    """Each arm's held-out results. A `narrow` one fits a terminal."""
    rows = []
    for arm, metrics in summary.arms.items():
        row = {
            "Arm": arm,
            "KS": bounded(metrics, "ks"),
            "Gini": fixed(metrics["gini"], 3) if narrow else bounded(metrics, "gini"),
        }
        row["Log loss"] = fixed(metrics["log_loss"])
        if not narrow:
            row |= {"Raw log loss": fixed(metrics.get("raw_log_loss")), "Brier": fixed(metrics["brier"])}
            row["Calibration error"] = fixed(metrics["calibration_error"])
        marks = [
            summary.verdicts.get(arm, "").replace("_", " "),
            "recommended" * (arm == summary.recommended),
        ]
        rows.append(row | {"Verdict": ", ".join(filter(None, marks))})
    return Table(rows, "Held-out results with 95% intervals, calibrated unless marked raw")


def backtest_action(summary: BacktestSummary) -> str:
    """How the model has held up."""
    if summary.flags:
        flags = counted(len(summary.flags), "red flag")
        return f"Review this model before relying on it: the back-test raised {flags}."
    if summary.ks is None:
        return (
            "No red flag: these loans look like the development rows."
            if summary.score_psi is not None
            else "Nothing could be measured."
        )
    return f"No red flag: the model holds up on these loans, with a KS of {summary.ks:.3f}."


def backtest_table(summary: BacktestSummary) -> Table:
    """A back-test's figures beside those of the model's held-out test."""
    now = summary.metrics | {"rows": summary.rows} | ({} if summary.bad is None else {"bad": summary.bad})
    sides = ({"Held-out test": summary.development} if summary.development else {}) | {"These loans": now}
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
            "Bad rate": percent(own["bad"] / own["rows"] if "bad" in own else None),
        }
        | {title: bounded(own, name) for name, title in titles.items()}
        | {"Score PSI": fixed(summary.score_psi if own is now else None, 3)}
        for side, own in sides.items()
    ]
    return Table(rows, "With 95% intervals. The held-out test is that of the model's own experiment")
