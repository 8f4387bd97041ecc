"""The report of one experiment."""

import json
from pathlib import Path
from typing import Any

from matplotlib import style

from ..metrics.summary import summarise
from ..store.evaluation import Evaluation
from ..store.files import replacing, write_text
from . import audit, decision, performance, portfolio, search
from .document import Block, write
from .verdict import Findings


def blocks(findings: Findings) -> list[Block]:
    evaluation = findings.evaluation
    held_out = {arm: evaluation.columns(arm) for arm in evaluation.arms}
    curves = {
        arm: summarise(rows["y"], rows["margin"], rows["pd"], rows["weight"])
        for arm, rows in held_out.items()
    }
    return [
        *decision.first_screen(findings, findings.summary),
        *decision.comparison(findings),
        *performance.discrimination(findings, held_out, curves),
        *performance.calibration(held_out, curves),
        *portfolio.business(findings, held_out),
        *portfolio.stability(findings, held_out),
        *search.search(findings),
        *search.ablation(findings),
        *audit.health(evaluation),
        *audit.record(evaluation),
    ]


def write_report(evaluation: Evaluation, folder: Path) -> dict[str, Any]:
    """Write the two documents, scores.parquet and, last, summary.json. Returns the summary."""
    findings, settings = Findings.of(evaluation), evaluation.settings
    with style.context("default"):  # The caller's own style is back afterwards.
        write(
            blocks(findings),
            f"{settings['name']}: proxy loss against BCE, with {settings['booster']}",
            folder,
        )
    with replacing(folder / "scores.parquet") as draft:
        evaluation.scores.to_parquet(draft, index=False)
    write_text(folder / "summary.json", json.dumps(findings.summary, indent=1, allow_nan=False) + "\n")
    return findings.summary
