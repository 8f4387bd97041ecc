"""Discrimination and calibration on the held-out rows."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..metrics.calibration import Bins, binned, calibration_slope, probability_metrics
from ..metrics.diagnostics import brier_decomposition, jeffreys
from ..metrics.summary import Curves
from ..plots import arms as plots
from .document import Block, Heading, Picture, Table
from .tables import TOO_FEW
from .verdict import Findings

_FEWEST_FOR_GRADES = 20
HeldOut = Mapping[str, Mapping[str, Any]]


def discrimination(findings: Findings, held_out: HeldOut, curves: Mapping[str, Curves]) -> Iterator[Block]:
    yield Heading("Discrimination")
    yield Picture("ks", plots.ks_overlay(curves), "KS curves of the four arms")
    yield (
        "KS picks its cut-off on the rows that it is measured on, which biases it upward. TPR − FPR at a cut-off "
        "chosen on the training rows has no such bias."
    )
    titles = {"ks": "KS", "ks_at_cutoff": "TPR − FPR at the training cut-off", "auc": "AUC", "gini": "Gini"}
    yield Table(
        pd.DataFrame(
            {"Arm": arm}
            | {title: f"{findings.mean(arm, f'heldout_{name}'):.4f}" for name, title in titles.items()}
            for arm in held_out
        )
    )
    yield Picture("roc", plots.roc_overlay(curves), "ROC curves")
    yield Picture("score_distribution", plots.distribution_overlay(curves), "Raw scores by class")
    if shortage := _shortage(held_out, "A decile gains table"):
        yield shortage
        return
    for arm in dict.fromkeys(("ks_tuned", findings.baseline, findings.recommended)):
        rows = held_out[arm]
        yield Table(
            _gains(binned(rows["y"], rows["pd"], rows["weight"])), f"Gains by decile, riskiest first: {arm}"
        )


def calibration(held_out: HeldOut, curves: Mapping[str, Curves]) -> Iterator[Block]:
    yield Heading("Calibration")
    yield (
        "Raw is the sigmoid of the booster's margin. Calibrated follows a strictly increasing map, fitted on "
        "out-of-fold training scores, which leaves KS unchanged. Axes are on a square-root scale."
    )
    yield Picture(
        "calibration", plots.calibration_overlay(curves), "Reliability before and after calibration"
    )
    stages = {arm: {"raw": expit(rows["margin"]), "calibrated": rows["pd"]} for arm, rows in held_out.items()}
    yield Table(
        pd.DataFrame(
            {"Arm": arm, "Stage": stage} | _calibration_cells(rows, p)
            for arm, rows in held_out.items()
            for stage, p in stages[arm].items()
        )
    )
    yield (
        "Observed over expected and the slope should both be 1; a slope under 1 means overconfidence. "
        "Brier = miscalibration − discrimination + uncertainty."
    )
    if shortage := _shortage(held_out, "A test by grade"):
        yield shortage
        return
    yield Heading("By grade", 3)
    yield (
        "Grades are tenths of the held-out rows, and bands are 95% Jeffreys intervals. A Jeffreys p-value "
        "under 0.05, marked !, says that the grade's predicted rate is too low."
    )
    grades = {
        arm: {stage: binned(rows["y"], p, rows["weight"], by=rows["pd"]) for stage, p in stages[arm].items()}
        for arm, rows in held_out.items()
    }
    bands = {
        arm: {stage: bins.predicted for stage, bins in own.items()}
        | dict(
            zip(("observed", "low", "high"), (own["raw"].observed, *jeffreys(own["raw"])[:2]), strict=True)
        )
        for arm, own in grades.items()
    }
    yield Picture("reliability", plots.reliability_bands(bands), "Reliability of each arm, with 95% bands")
    for arm, own in grades.items():
        yield Table(_grade_table(own), f"Jeffreys test by grade, safest first: {arm}")


def _shortage(held_out: HeldOut, what: str) -> str | None:
    y = held_out["bce"]["y"]
    if min(y.sum(), (~y).sum()) >= _FEWEST_FOR_GRADES:
        return None
    return (
        f"{what} needs at least {_FEWEST_FOR_GRADES} bad and {_FEWEST_FOR_GRADES} good held-out rows. "
        f"There are {y.sum():,} bad and {(~y).sum():,} good."
    )


def _gains(ascending: Bins) -> Any:
    bins = Bins(*(column[::-1] for column in ascending))
    bad, good = np.cumsum(bins.share * bins.observed), np.cumsum(bins.share * (1 - bins.observed))
    return _counts("Decile", bins).assign(
        **{
            "Lift": [f"{lift:.2f}" for lift in bins.observed / bad[-1]],
            "Bads caught": [f"{share:.1%}" for share in bad / bad[-1]],
            "Goods lost": [f"{share:.1%}" for share in good / good[-1]],
            "Gap": [f"{gap:.3f}" for gap in bad / bad[-1] - good / good[-1]],
        }
    )


def _grade_table(stages: Mapping[str, Bins]) -> Any:
    table = _counts("Grade", stages["raw"])
    for stage, bins in stages.items():
        table[f"Predicted, {stage}"] = [f"{rate:.2%}" for rate in bins.predicted]
        table[f"p, {stage}"] = [f"{p:.3f}" + " !" * bool(p < 0.05) for p in jeffreys(bins)[2]]
    return table


def _counts(title: str, bins: Bins) -> Any:
    return pd.DataFrame(
        {
            title: range(1, len(bins.rows) + 1),
            "Rows": [f"{rows:,.0f}" for rows in bins.rows],
            "Bad": [f"{bad:,.0f}" for bad in bins.bad],
            "Bad rate": [f"{rate:.2%}" for rate in bins.observed],
        }
    )


def _calibration_cells(rows: Mapping[str, Any], p: Any) -> dict[str, str]:
    y, weight = rows["y"], rows["weight"]
    metrics, slope = probability_metrics(y, p, weight), calibration_slope(y, p, weight)
    return {
        "Observed / expected": f"{metrics['observed_over_expected']:.3f}",
        "Slope": TOO_FEW if slope is None else f"{slope:.3f}",
        "Log loss": f"{metrics['log_loss']:.4f}",
        "Brier": f"{metrics['brier']:.4f}",
    } | {
        name.capitalize(): f"{part:.4f}" for name, part in brier_decomposition(y, p, weight)._asdict().items()
    }
