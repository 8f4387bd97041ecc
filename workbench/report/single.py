"""The report of one experiment."""

import json
from itertools import chain
from pathlib import Path

from pyarrow.parquet import ParquetWriter

from ..decision.findings import Findings
from ..plots.style import lines_of
from ..scoring.files import replacing
from ..store.files import write_text
from . import (
    audit,
    comparisons,
    economics,
    fairness,
    features,
    first_screen,
    grades,
    performance,
    policy,
    portfolio,
    search,
)
from .blocks import Section
from .document import write


def sections(findings: Findings) -> list[Section]:
    """The first screen decides, and the rest is the detail that a validator asks for."""
    lines = lines_of(findings.manifest.arms)
    return [
        Section("Decision", "Decision", [*first_screen.first_screen(findings, lines)]),
        Section("The scorecard", "Scorecard", [*policy.scorecard(findings.scorecard)]),
        Section("The constraints", "Features", [*policy.choices(findings), *policy.evidence(findings)]),
        Section("Paired comparisons", "Decision", [*comparisons.comparisons(findings)]),
        Section("Cut-off and approvals", "Cut-off", [*portfolio.cutoff(findings)]),
        Section(
            "Grades",
            "Cut-off",
            [*grades.grades(findings.grades(), "The held-out loans on your rating scale")],
        ),
        Section("At your approval rate", "Cut-off", [*economics.operating_point(findings)]),
        Section("Profit", "Cut-off", [*economics.profit(findings)]),
        Section("Protected attributes", "Groups", [*fairness.fairness(findings)]),
        Section("Features", "Features", [*features.features(findings)]),
        Section("Discrimination", "Discrimination", [*performance.discrimination(findings, lines)]),
        Section("Calibration", "Calibration", [*performance.calibration(findings, lines)]),
        Section("Stability", "Stability", [*portfolio.stability(findings)]),
        Section(
            "The search", "Search", [*search.search(findings, lines)] if findings.manifest.studied else []
        ),
        Section("Training health", "Search", [*audit.health(findings, lines)]),
        Section("Data and rerun", "Data", [*audit.record(findings.manifest)]),
    ]


def write_report(findings: Findings, summary: dict[str, object], folder: Path) -> None:
    """Write the documents, scores.parquet and, last, summary.json, which gets `summary`."""
    settings, date = findings.manifest.settings, findings.evaluation.looks[-1].time[:10]
    colours = {arm: line["color"] for arm, line in lines_of(findings.manifest.arms).items()}
    subject = "which training loss? With" if settings.has_studies else "the model, with"
    write(
        sections(findings),
        f"{settings.name}: {subject} {settings.booster}, {date}",
        folder,
        colours,
    )
    first = next(tables := findings.evaluation.tables())
    with replacing(folder / "scores.parquet") as draft, ParquetWriter(draft, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    write_summary(summary, folder)


def write_summary(summary: dict[str, object], folder: Path) -> None:
    """Write summary.json."""
    write_text(folder / "summary.json", json.dumps(summary, indent=1, allow_nan=False) + "\n")
