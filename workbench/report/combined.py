"""Several experiments in one report."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import style
from scipy.stats import t as student

from ..errors import WorkbenchError
from ..metrics.intervals import Interval
from ..plots.intervals import Row, forest
from ..plots.style import ARM_COLOURS, INK
from ..store.evaluation import Evaluation
from ..store.files import write_text
from ..store.ledger import FORMAT_VERSION
from .decision import calibration_cost, percent_change
from .document import Block, Heading, Lead, Picture, Table, write
from .tables import signed, with_interval
from .verdict import decide

Summary = Mapping[str, Any]
_FINDINGS = {
    "worse": "lowers held-out KS",
    "no_gain": "brings no worthwhile gain in held-out KS",
    "better": "raises held-out KS",
    "inconclusive": "shows no clear effect on held-out KS",
}


def by_data_set(summaries: Sequence[Summary], values: Sequence[Any]) -> Any:
    """The mean of `values` within each data set, as told by its fingerprint."""
    members = defaultdict(list)
    for summary, value in zip(summaries, values, strict=True):
        members[summary["fingerprint"]].append(value)
    return np.array([np.mean(own, axis=0) for own in members.values()])


def pooled(summaries: Sequence[Summary], intervals: Sequence[Mapping[str, float]]) -> Interval:
    """The plain mean over data sets. Experiments on one data set are taken as fully correlated.

    The interval is the wider of two: Student's t across the sets, and the sets' own intervals combined.
    """
    estimate, low, high, error = by_data_set(summaries, [Interval(**interval) for interval in intervals]).T
    count, mean = len(estimate), float(estimate.mean())
    if count == 1:
        return Interval(mean, float(low[0]), float(high[0]), float(error[0]))
    across = float(estimate.std(ddof=1) / np.sqrt(count))
    half = float(max(student.ppf(0.975, count - 1) * across, np.linalg.norm(high - low) / 2 / count))
    return Interval(mean, mean - half, mean + half, max(across, float(np.linalg.norm(error)) / count))


def write_combined(
    evaluations: Sequence[Evaluation], folder: Path, notes: Sequence[Block] = ()
) -> dict[str, Any]:
    if len({evaluation.manifest["loss"]["class"] for evaluation in evaluations}) > 1:
        raise WorkbenchError(
            "These experiments test different losses, so they cannot be pooled. Combine one loss's."
        )
    summaries = [evaluation.published or {} for evaluation in evaluations]
    delta = pooled(summaries, [summary["delta_ks"] for summary in summaries])
    min_gain = max(summary["settings"]["min_gain"] for summary in summaries)
    sets, verdict = len({summary["fingerprint"] for summary in summaries}), decide(delta, min_gain)
    headline = (
        f"Over {sets} data set{'s' * (sets > 1)}, the tuned proxy loss {_FINDINGS[verdict]}: pooled ΔKS "
        f"{signed(delta.estimate)}, 95% interval {signed(delta.low)} to {signed(delta.high)}."
    )
    folder.mkdir(parents=True, exist_ok=True)
    with style.context("default"):
        blocks = [
            Lead(headline),
            *_overview(summaries, delta, min_gain),
            *_details(summaries, evaluations),
            *notes,
        ]
        write(blocks, f"Proxy loss against BCE: {len(summaries)} experiments", folder)
    combined = {
        "format_version": FORMAT_VERSION,
        "headline": headline,
        "verdict": verdict,
        "delta_ks": delta._asdict(),
        "data_sets": sets,
        "experiments": summaries,
    }
    write_text(folder / "summary.json", json.dumps(combined, indent=1, allow_nan=False) + "\n")
    return combined


def _overview(summaries: Sequence[Summary], delta: Interval, min_gain: float) -> Iterator[Block]:
    rows = [Row(s["name"], Interval(**s["delta_ks"]), ARM_COLOURS["ks_tuned"]) for s in summaries]
    yield Picture(
        "forest", forest([*rows, Row("pooled", delta, INK, "D")], min_gain), "ΔKS by experiment, and pooled"
    )
    verdicts = Counter(summary["verdict"].replace("_", " ") for summary in summaries)
    yield "Verdicts: " + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()) + "."
    yield Table(
        pd.DataFrame(
            {
                "Experiment": summary["name"],
                "Held-out rows": f"{sum(split['held_out'] for split in summary['splits']):,}",
                "ΔKS, 95% interval": with_interval(Interval(**summary["delta_ks"])),
                "Verdict": summary["verdict"].replace("_", " "),
                "Recommended": summary["recommended"],
            }
            for summary in summaries
        )
    )
    yield (
        "The pooled estimate counts each data set once: experiments with the same fingerprint are averaged first. "
        "Its interval is the wider of a t interval across the sets and the sets' own intervals combined."
    )


def _details(summaries: Sequence[Summary], evaluations: Sequence[Evaluation]) -> Iterator[Block]:
    def with_mean(columns: Mapping[str, Sequence[float]], show: Any) -> Table:
        cells = {
            title: [*map(show, own), show(by_data_set(summaries, own).mean())]
            for title, own in columns.items()
        }
        return Table(
            pd.DataFrame({"Experiment": [*(s["name"] for s in summaries), "mean over data sets"]} | cells)
        )

    yield Heading("Held-out KS")
    yield with_mean(
        {arm: [s["arms"][arm]["ks"] for s in summaries] for arm in summaries[0]["arms"]}, "{:.4f}".format
    )
    yield Table(
        pd.DataFrame(
            {"Pooled difference": pair.replace(" - ", " − ")}
            | {
                title: with_interval(pooled(summaries, [s["comparisons"][pair][name] for s in summaries]))
                for name, title in (("ks", "ΔKS"), ("auc", "ΔAUC"), ("log_loss", "ΔLog loss"))
            }
            for pair in summaries[0]["comparisons"]
        )
    )
    yield Heading("Cost in calibration")
    yield "Held-out log loss, relative to that of calibrated BCE."
    costs = {
        f"{arm}, {stage}": [calibration_cost(summary, metric, arm) for summary in summaries]
        for arm in ("ks_tuned", "ks_default")
        for stage, metric in (("raw", "raw_log_loss"), ("calibrated", "log_loss"))
    }
    yield with_mean(costs, percent_change)

    removals = [
        {record.arm: record for record in evaluation.select("ablation")} for evaluation in evaluations
    ]
    terms = [term for term in removals[0] if all(term in own and own[term].metrics for own in removals)]
    if terms:
        winners = [evaluation.final("ks_tuned").metrics["val_ks"] for evaluation in evaluations]
        yield Heading("Ablation")
        yield (
            "The change in inner-fold KS when one term leaves each winner. Winners were chosen on those folds, "
            "so a small drop is expected even from a term that does nothing."
        )
        changes = {
            f"without {term}": [
                own[term].metrics["val_ks"] - ks for own, ks in zip(removals, winners, strict=True)
            ]
            for term in terms
        }
        yield with_mean(changes, signed)
