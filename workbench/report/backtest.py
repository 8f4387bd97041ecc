"""The report of a back-test."""

import json
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

from ..evaluation.stability import SHIFTED, STABLE
from ..monitoring.backtest import BacktestFindings
from ..plots import arms as plots
from ..plots.portfolio import score_drift
from ..plots.style import BCE
from ..store.files import write_text
from .backtest_wording import backtest_table, opening
from .blocks import Aside, Block, Flags, Picture, Section, Table
from .cells import NONE, TOO_FEW, count, fixed, percent
from .comparisons import difference_table
from .document import write
from .fairness import NO_OPINION, group_table
from .grades import grades
from .performance import JEFFREYS, band_table, gains_table
from .portfolio import slice_tables, swap_set


def sections(findings: BacktestFindings) -> list[Section]:
    """The verdict on the model, and then the detail."""
    summary = findings.summary
    first: list[Block] = [*opening(findings)]
    if summary.flags:
        first.append(Flags([flag.message for flag in summary.flags]))
    first += [backtest_table(summary), *map(Aside, summary.notes)]
    first += grades(findings.grades(), "By grade")
    for role, slices in findings.slices().items():
        first += slice_tables(slices, role, f"By {role}")
    groups = [block for column, table in summary.fairness.items() for block in group_table(column, table)]
    return [
        Section("Back-test", "Back-test", first),
        Section(f"Against {' and '.join(summary.rivals)}", "Comparison", [*_comparison(findings)]),
        Section("Protected attributes", "Groups", [*groups, NO_OPINION] if groups else []),
        Section("Drift", "Drift", [*_drift(findings)]),
        Section("Ranking and calibration", "Grades", [*_performance(findings)]),
    ]


def write_backtest(findings: BacktestFindings, folder: Path) -> None:
    """Write the documents and summary.json."""
    model = findings.card.title
    write(sections(findings), f"{findings.name}: {model} on later loans, {date.today()}", folder)
    write_text(folder / "summary.json", json.dumps(findings.summary.model_dump(mode="json"), indent=1) + "\n")


def _comparison(findings: BacktestFindings) -> Iterator[Block]:
    if not (rivals := findings.summary.rivals):
        return
    pairs = {f"the model − {name}": rival.differences for name, rival in rivals.items()}
    yield difference_table(pairs, ["ranking", "probability"], "On the same loans, with 95% intervals")
    yield "ΔKS is the difference in smoothed KS, which lets a loan near the cut-off count in part and so is steadier."
    for name in rivals:
        yield from swap_set("the model", name, findings.swaps(name))


def _drift(findings: BacktestFindings) -> Iterator[Block]:
    if shares := findings.score_shares:
        yield Picture("score_drift", partial(score_drift, shares), "The scores then and now")
        rows = [
            {
                "Band": count(number),
                "PD up to": percent(pd, 2),
                "Development": percent(then),
                "These loans": percent(now),
            }
            for number, (pd, then, now) in enumerate(shares, 1)
        ]
        yield Table(
            rows, "Shares by the model's bands, which are tenths of its development rows", folded=True
        )
    drifts = sorted(
        findings.loans.feature_drift.items(), key=lambda item: (not item[1].move, -item[1].beyond_noise)
    )
    if drifts:
        rows = [
            {
                "Feature": name,
                "PSI": fixed(drift.psi, 3) if drift.readable else TOO_FEW,
                "Moved beyond chance": drift.move or NONE,
            }
            for name, drift in drifts
        ]
        yield Table(rows, "Each feature since training")
        yield (
            f"By custom, a PSI under {STABLE} is stable and one over {SHIFTED} is a shift. It is left out where the "
            f"loans are so few that chance alone could put it over {STABLE}."
        )


def _performance(findings: BacktestFindings) -> Iterator[Block]:
    if findings.curves is None:
        return
    runs, lines = {"These loans": findings.curves}, {"These loans": {"color": BCE, "label": "the model"}}
    yield Picture("ks", partial(plots.ks_overlay, runs, lines, "These loans"), "KS curves")
    yield Picture("calibration", partial(plots.calibration_overlay, runs, lines), "Reliability")
    yield Picture("score_distribution", partial(plots.distributions, runs), "Raw scores of good and bad rows")
    if bands := findings.bands:
        yield gains_table(bands, "Gains by the model's bands, riskiest first")
        yield band_table(bands, "Jeffreys test by the model's bands, safest first")
        yield JEFFREYS
