"""The report of a back-test."""

import json
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

from ..decision.backtest import BacktestFindings
from ..plots import arms as plots
from ..plots.portfolio import score_drift
from ..plots.style import BCE
from ..store.files import write_text
from .blocks import Block, Flags, Lead, Picture, Section, Table
from .cells import Cell, count, difference, fixed, percent
from .document import write
from .fairness import NO_OPINION, group_table
from .performance import gains_table, grade_table
from .portfolio import slice_tables, swap_set
from .wording import backtest_action, backtest_lead, backtest_table


def sections(findings: BacktestFindings) -> list[Section]:
    """The verdict on the model, and then the detail."""
    summary = findings.summary
    first: list[Block] = [Lead(backtest_action(summary))]
    if summary.flags:
        first.append(Flags([flag.message for flag in summary.flags]))
    by_slice = [
        block
        for column in ("period", "segment")
        for block in slice_tables(findings.slices(column), column, f"By {column}")
    ]
    groups = [block for column, own in summary.fairness.items() for block in group_table(column, own)]
    return [
        Section(
            "Back-test",
            "Back-test",
            [*first, *backtest_lead(summary), *summary.notes, backtest_table(summary), *by_slice],
        ),
        Section(f"Against {summary.against}", "Comparison", [*_comparison(findings)]),
        Section("Protected attributes", "Groups", [*groups, NO_OPINION] if groups else []),
        Section("Drift", "Drift", [*_drift(findings)]),
        Section("Ranking and calibration", "Grades", [*_performance(findings)]),
    ]


def write_backtest(findings: BacktestFindings, folder: Path) -> None:
    """Write the documents and summary.json."""
    model = findings.model.card.title
    write(sections(findings), f"{findings.name}: {model} on later loans, {date.today()}", folder)
    write_text(folder / "summary.json", json.dumps(findings.summary.model_dump(mode="json"), indent=1) + "\n")


def _comparison(findings: BacktestFindings) -> Iterator[Block]:
    summary, titles = (
        findings.summary,
        {"ks": "KS", "auc": "AUC", "log_loss": "Log loss", "brier": "Brier score"},
    )
    if summary.against is None:
        return
    rows: list[dict[str, Cell]] = [
        {"Metric": titles[name], "Difference": difference(own)} for name, own in summary.differences.items()
    ]
    yield Table(rows, f"The model minus {summary.against}, on the same loans, with 95% intervals")
    yield from swap_set("the model", summary.against, findings.swaps())


def _drift(findings: BacktestFindings) -> Iterator[Block]:
    if shares := findings.score_shares():
        yield Picture("score_drift", partial(score_drift, shares), "The scores then and now")
        rows = [
            {
                "Decile": count(number),
                "PD up to": percent(pd, 2),
                "Development": percent(then),
                "These loans": percent(now),
            }
            for number, (pd, then, now) in enumerate(shares, 1)
        ]
        yield Table(rows, "Shares by the development scores' deciles", folded=True)
    if psi := sorted(findings.summary.feature_psi.items(), key=lambda item: -item[1]):
        yield Table(
            [{"Feature": name, "PSI": fixed(value, 3)} for name, value in psi],
            "Each feature's PSI since training",
        )
        yield "By custom, a PSI under 0.1 is stable and one over 0.25 is a shift."


def _performance(findings: BacktestFindings) -> Iterator[Block]:
    if findings.curves is None:
        return
    runs, lines = {"These loans": findings.curves}, {"These loans": {"color": BCE, "label": "the model"}}
    yield Picture("ks", partial(plots.ks_overlay, runs, lines, "These loans"), "KS curves")
    yield Picture("calibration", partial(plots.calibration_overlay, runs, lines), "Reliability")
    yield Picture("score_distribution", partial(plots.distributions, runs), "Raw scores of good and bad rows")
    if grades := findings.grades():
        yield gains_table(grades, "Gains by decile, riskiest first")
        yield grade_table(
            grades, "Jeffreys test by grade, safest first; ! marks a predicted rate that is too low"
        )
