"""The cut-off and what it means for approvals; and how stable the scores are."""

from collections.abc import Iterator, Sequence

from ..decision.findings import Findings
from ..evaluation.policy import Swap
from ..evaluation.slices import FEWEST_FOR_KS, MOST_SLICES, Slice
from ..evaluation.stability import SHIFTED, STABLE
from .blocks import Block, Table
from .cells import TOO_FEW, Cell, change, count, fixed, percent

_CHOSEN = {
    "ks": "On the development rows, the KS of {arm} peaks at {cutoff}.",
    "rate": "For the approval rate that you asked for, the cut-off of {arm} is {cutoff}.",
    "profit": "On the development rows, {arm} earns most with a cut-off of {cutoff}.",
    "pd": "You set the cut-off at {cutoff}.",
    "points": "You set the cut-off at {cutoff}.",
}


def cutoff(findings: Findings) -> Iterator[Block]:
    """The model's cut-off, bad rates at equal approval rates, and the swap set."""
    summary, shipped = findings.summary, findings.summary.recommended
    figures = findings.at_cutoff(shipped)
    yield (
        _CHOSEN[summary.cutoff_by].format(arm=shipped, cutoff=findings.cutoff_in_words)
        + f" That takes {percent(figures['approval_rate'])} of the held-out rows. The model holds it as its cutoff."
    )
    policy = {
        "Cut-off, as a PD": percent(summary.cutoff, 2),
        "Approved": percent(figures["approval_rate"]),
        "Bad rate of the approved": percent(figures.get("bad_rate_approved"), 2),
    }
    if findings.scorecard and summary.cutoff is not None:
        policy = {
            "Fewest points to approve": count(findings.scorecard.fewest_points(summary.cutoff))
        } | policy
    yield Table([policy], "The policy")
    approvals = {f"{100 * rate:.4g}% approved": by_arm for rate, by_arm in findings.approvals().items()}
    rows = [
        {"Arm": arm} | {title: percent(by_arm[arm].bad_rate, 2) for title, by_arm in approvals.items()}
        for arm in summary.arms
    ]
    boundaries = {title: percent(by_arm[shipped].highest_pd, 2) for title, by_arm in approvals.items()}
    rows.append({"Arm": f"PD up to, under {shipped}"} | boundaries)
    yield Table(rows, "Bad rate among the approved, at equal approval rates")
    yield from swap_set(*findings.swaps())
    if summary.cutoff_by == "ks":
        yield "For another cut-off, give workbench report --approve, --cutoff, or --loss-on-bad and --margin-on-good."


def swap_set(arm: str, other: str, swaps: Sequence[Swap]) -> Iterator[Block]:
    """Whom one score approves in place of another's, if they differ."""
    if not any(swap.rows for swap in swaps):
        return
    yield (
        f"Swap-ins are approved by {arm} and declined by {other}; swap-outs are the reverse. There is a gain for {arm} "
        "where swap-ins are safer."
    )
    rows = [
        {
            "Approved": percent(swap.rate),
            "Swapped, of all rows": percent(swap.share, 2),
            "Swap-in rows": count(swap.rows),
            "Swap-in bad rate": percent(swap.bad_rate_in, 2),
            "Swap-out bad rate": percent(swap.bad_rate_out, 2),
        }
        for swap in swaps
    ]
    yield Table(rows, f"Swap set: {arm} against {other}")


def stability(findings: Findings) -> Iterator[Block]:
    """From development to held-out rows, and by period and segment."""
    summary, rows = findings.summary, []
    for arm, metrics in summary.arms.items():
        drift, training_ks = findings.stability(arm)
        rows.append(
            {
                "Arm": arm,
                "Score PSI": fixed(drift.psi) if drift.readable else TOO_FEW,
                "Training KS": fixed(training_ks, absent=TOO_FEW),
                "Held-out KS": fixed(metrics["ks"]),
                "Train–test gap": TOO_FEW if training_ks is None else change(training_ks - metrics["ks"]),
            }
        )
    yield Table(rows, "From development to held-out rows")
    yield (
        f"PSI is over the development scores' deciles. By custom, under {STABLE} is stable and over {SHIFTED} is a "
        f"shift. It is left out where the rows are so few that chance alone could put it over {STABLE}."
    )
    for role, slices in findings.slices().items():
        yield from slice_tables(slices, role, f"Held-out rows by {role}, under {summary.recommended}")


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
    if len(slices) > MOST_SLICES:
        yield f"All but the {MOST_SLICES} largest are pooled."
