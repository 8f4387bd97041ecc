"""The cut-off and what it means for approvals; and how stable the scores are."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..decision.findings import Findings
from ..decision.portfolio import FEWEST_FOR_KS, MOST_SLICES, Policy, Profit, Slice
from ..plots.portfolio import profit_curve
from .blocks import Block, Heading, Picture, Table
from .cells import TOO_FEW, Cell, change, count, fixed, percent


def cutoff(findings: Findings) -> Iterator[Block]:
    """The KS cut-off, bad rates at equal approval rates, the swap set and profit."""
    summary, overall = findings.summary, findings.at_cutoff()
    yield (
        f"On the development rows, the KS of {summary.recommended} peaks at a PD of "
        f"{percent(summary.cutoff, 2)}. Approving up to that PD takes {percent(overall.approval_rate)} of the "
        "held-out rows. The model holds it as its cutoff."
    )
    policy: dict[str, Cell] = {
        "Cut-off, as a PD": percent(summary.cutoff, 2),
        "Approved": percent(overall.approval_rate),
    }
    settings = findings.manifest.settings
    if settings.loss_on_bad and settings.margin_on_good:
        policy |= {
            "Loss on a bad loan": fixed(settings.loss_on_bad, 2),
            "Margin on a good one": fixed(settings.margin_on_good, 2),
        }
    yield Table([policy], "The policy")
    approvals = {f"{one.rate:.0%} approved": one for one in findings.approvals()}
    rows = [
        {"Arm": arm} | {title: percent(one.bad_rates[arm], 2) for title, one in approvals.items()}
        for arm in summary.arms
    ]
    boundaries = {title: percent(one.highest_pd, 2) for title, one in approvals.items()}
    rows.append({"Arm": f"PD up to, under {summary.recommended}"} | boundaries)
    yield Table(rows, "Bad rate among the approved, at equal approval rates")
    arm, other, swaps = findings.swaps()
    if any(swap.rows for swap in swaps):
        yield (
            f"Swap-ins are approved by {arm} and declined by {other}; swap-outs are the reverse. {arm} gains "
            "where swap-ins are safer."
        )
        rows = [
            {
                "Approved": percent(swap.rate, 0),
                "Swapped, of all rows": percent(swap.share, 2),
                "Swap-in rows": count(swap.rows),
                "Swap-in bad rate": percent(swap.bad_rate_in, 2),
                "Swap-out bad rate": percent(swap.bad_rate_out, 2),
            }
            for swap in swaps
        ]
        yield Table(rows, f"Swap set: {arm} against {other}")
    if (profit := findings.profit()) is None:
        yield (
            "For profit by approval rate, give --loss-on-bad and --margin-on-good to workbench run or workbench report."
        )
    else:
        yield from _profit(findings, profit)


def stability(findings: Findings) -> Iterator[Block]:
    """From development to held-out rows, and by period and segment."""
    summary, rows = findings.summary, []
    for arm, metrics in summary.arms.items():
        own = findings.stability(arm)
        rows.append(
            {
                "Arm": arm,
                "Score PSI": fixed(own.drift.psi),
                "Training KS": fixed(own.training_ks, absent=TOO_FEW),
                "Held-out KS": fixed(metrics["ks"]),
                "Train–test gap": TOO_FEW
                if own.training_ks is None
                else change(own.training_ks - metrics["ks"]),
            }
        )
    yield Table(rows, "From development to held-out rows")
    yield "PSI is over the development scores' deciles. By custom, under 0.1 is stable and over 0.25 is a shift."
    for column in ("period", "segment"):
        yield from slice_tables(
            findings.slices(column), column, f"Held-out rows by {column}, under {summary.recommended}"
        )


def slice_tables(slices: Sequence[Slice], column: str, caption: str) -> Iterator[Block]:
    """A row for each period or segment, without the columns that are unknown."""
    if not slices:
        return
    rows: list[dict[str, Cell]] = []
    for one in slices:
        row: dict[str, Cell] = {
            column.capitalize(): one.name,
            "Rows": count(one.rows),
            "Mean PD": percent(one.mean_pd, 2),
        }
        if one.approval_rate is not None:
            row["Approved at the cut-off"] = percent(one.approval_rate)
        if one.bad is not None:
            row |= {"Bad": count(one.bad), "Observed / expected": fixed(one.observed_over_expected, 2)}
        rows.append(
            row | {f"KS, {arm}" if arm else "KS": fixed(ks, 3, TOO_FEW) for arm, ks in one.ks.items()}
        )
    yield Table(rows, caption)
    if any(None in one.ks.values() for one in slices):
        yield f"KS needs at least {FEWEST_FOR_KS} bad and {FEWEST_FOR_KS} good rows in a {column}."
    if len(slices) == MOST_SLICES:
        yield f"At most the {MOST_SLICES} largest are shown."


def _profit(findings: Findings, profit: Profit) -> Iterator[Block]:
    settings = findings.manifest.settings

    def cells(policy: Policy) -> dict[str, Cell]:
        digits = 2 if (settings.margin_on_good or 0) >= 10 else 4
        return {
            "Approved": percent(policy.approval_rate),
            "PD up to": percent(policy.highest_pd, 2),
            "Bad rate": percent(policy.bad_rate, 2),
            "Profit an application": fixed(policy.profit, digits),
        }

    chosen = cells(profit.chosen)
    folds = ""
    if len(findings.manifest.tested) > 1:
        folds = " Each outer fold is judged at the cut-off that its own development rows chose."
    yield Heading("Profit")
    yield (
        f"A bad loan loses {settings.loss_on_bad:g} and a good one earns {settings.margin_on_good:g}, so a loan "
        f"breaks even at a PD of {profit.break_even_pd:.2%}. The best cut-off on the development rows is a PD "
        f"of {chosen['PD up to']}. On the held-out rows it approves {chosen['Approved']} and earns "
        f"{chosen['Profit an application']} an application, against "
        f"{cells(profit.curve[-1])['Profit an application']} for approving all.{folds}"
    )
    yield Picture("profit", partial(profit_curve, profit), "Profit by approval rate")
    rows = [
        {"Policy": "chosen on development rows"} | chosen,
        *({"Policy": "by approval rate"} | cells(one) for one in profit.curve[1::2]),
    ]
    yield Table(rows, "Profit on the held-out rows")
