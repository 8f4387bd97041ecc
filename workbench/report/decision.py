"""The first screen, for a head of risk, and the comparison behind it."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from ..metrics.intervals import Interval
from ..plots.intervals import Row, forest
from ..plots.style import ARM_COLOURS
from .document import Block, Facts, Heading, Lead, Picture, Table
from .tables import short, signed, with_interval
from .verdict import Findings

_ARMS = (
    "bce is the booster's built-in log loss, and bce_tuned is that loss after as many trials as the proxy "
    "had, spent on booster settings. ks_default and ks_tuned are the proxy at its default and its best weights."
)
_METRICS = {"ks": "KS", "auc": "AUC", "log_loss": "Log loss", "brier": "Brier"}


def sentence(summary: Mapping[str, Any]) -> str:
    delta, verdict = summary["delta_ks"], summary["verdict"]
    change = f"{signed(delta['estimate'])}, 95% interval {signed(delta['low'])} to {signed(delta['high'])}"
    if summary["recommended"] == "ks_tuned":
        return f"Use the proxy loss: it raises held-out KS ({change}), and tuning BCE does not match that."
    if verdict == "no_gain" and not any(delta.values()):
        return "Keep BCE: no setting of the proxy loss beat it in validation, so the search itself chose plain BCE."
    reasons = {
        "worse": "the proxy loss lowers held-out KS",
        "no_gain": "the proxy loss brings no worthwhile gain in held-out KS",
        "inconclusive": "this data cannot tell whether the proxy loss helps",
        "better": "tuning BCE gains more held-out KS than the proxy loss does",
    }
    return f"Keep BCE: {reasons[verdict]} (ΔKS {change})."


def arms_table(summary: Mapping[str, Any]) -> Any:
    titles = _METRICS | {"calibration_error": "Calibration error", "raw_log_loss": "Raw log loss"}
    return pd.DataFrame(
        {"Arm": arm} | {title: f"{metrics[name]:.4f}" for name, title in titles.items()}
        for arm, metrics in summary["arms"].items()
    )


def interval_picture(summary: Mapping[str, Any]) -> Picture:
    pairs = sorted(("bce", "bce_tuned"), key=lambda arm: arm != summary["baseline"])
    rows = [
        Row(
            f"ks_tuned − {base}",
            Interval(**summary["comparisons"][f"ks_tuned - {base}"]["ks"]),
            ARM_COLOURS["ks_tuned"],
        )
        for base in pairs
    ]
    return Picture("delta_ks", forest(rows, summary["settings"]["min_gain"]), "ΔKS with its 95% interval")


def calibration_cost(summary: Mapping[str, Any], metric: str, arm: str = "ks_tuned") -> float:
    """A proxy arm's raw or calibrated log loss, relative to the calibrated baseline's."""
    return float(summary["arms"][arm][metric] / summary["arms"][summary["baseline"]]["log_loss"] - 1)


def percent_change(share: float) -> str:
    return f"{signed(100 * share, 1)}%"


def first_screen(findings: Findings, summary: Mapping[str, Any]) -> Iterator[Block]:
    evaluation, base = findings.evaluation, findings.baseline
    rows, bad = (sum(split[key] for split in summary["splits"]) for key in ("held_out", "held_out_bad"))
    yield Lead(sentence(summary))
    yield interval_picture(summary)
    yield Facts(
        [
            (
                "Recommended model",
                findings.recommended,
                f"Held-out KS {summary['arms'][findings.recommended]['ks']:.3f}. "
                f"The verdict on the proxy is “{findings.verdict.replace('_', ' ')}”.",
            ),
            (
                "Cost in calibration",
                f"{percent_change(calibration_cost(summary, 'log_loss'))} log loss",
                f"The tuned proxy against {base}, both calibrated. "
                f"With the proxy left raw: {percent_change(calibration_cost(summary, 'raw_log_loss'))}.",
            ),
            (
                "Smallest gain this data could show",
                f"{findings.detectable_gain:.3f} KS",
                f"At 80% power, from {rows:,} held-out rows of which {bad:,} are bad.",
            ),
        ]
    )
    if findings.verdict == "inconclusive":
        nested = (
            ""
            if len(evaluation.tested) > 1
            else " Nested folds (--outer-folds 5) test on more of the rows you have."
        )
        yield (
            f"What would settle it: about {findings.rows_to_settle:,} held-out rows, "
            f"if the estimate stays where it is.{nested}"
        )
    yield _looks(findings)
    yield Table(arms_table(summary), "Held-out results, calibrated unless marked raw")
    yield _ARMS
    best = ", ".join(f"{name} = {short(value)}" for name, value in summary["best_params"].items())
    yield f"The proxy loss is {evaluation.manifest['loss']['class']}. Its best weights: {best}."


def comparison(findings: Findings) -> Iterator[Block]:
    evaluation = findings.evaluation
    yield Heading("Paired comparisons")
    if len(evaluation.tested) > 1:
        yield (
            f"Figures are means over {len(evaluation.tested)} outer folds, each with a study of its own, and intervals "
            "are Nadeau and Bengio's corrected t. Curves and grade tables pool the folds' held-out rows."
        )
    else:
        unit = "groups" if "group" in evaluation.settings else "rows"
        yield (
            f"Intervals come from a paired bootstrap of the held-out {unit}. They describe these fitted models, "
            "and leave out the variation that other training rows would bring."
        )
    titles = {name: f"Δ{title}" for name, title in _METRICS.items()} | {
        "ks_at_cutoff": "Δ(TPR − FPR) at the cut-off"
    }
    for proxy in ("ks_tuned", "ks_default"):
        columns = {
            f"{own} − {base}": [with_interval(intervals[name]) for name in titles]
            for (own, base), intervals in findings.comparisons.items()
            if own == proxy
        }
        yield Table(pd.DataFrame({"Difference, 95% interval": titles.values()} | columns))
    yield (
        f"The verdict is on ks_tuned − {findings.baseline}, by the first rule that holds: "
        "worse if the interval is below 0, "
        f"no gain if it is below {evaluation.settings['min_gain']:g}, better if it is above 0, "
        "and otherwise inconclusive. "
        "Lower log loss and Brier scores are better. The other intervals are not adjusted for their number."
    )
    if len(evaluation.tested) > 1:
        folds = [
            {"Fold": split}
            | {arm: f"{evaluation.final(arm, split).metrics['heldout_ks']:.4f}" for arm in evaluation.arms}
            for split in evaluation.tested
        ]
        yield Table(pd.DataFrame(folds), "Held-out KS by fold")


def _looks(findings: Findings) -> str:
    looks = findings.evaluation.looks
    elsewhere = looks[-1]["elsewhere"]
    total = len(looks) + sum(elsewhere.values())
    if total == 1:
        return "The held-out rows have been evaluated once."
    others = f", counting the other experiments {', '.join(elsewhere)}" if elsewhere else ""
    return (
        f"The held-out rows have been evaluated {total} times{others}. "
        "The intervals assume one look, so picking the best of several overstates a gain."
    )
