"""What the arms mean for approvals, and how stable they are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..metrics.diagnostics import approved, population_stability
from ..metrics.inputs import or_ones, take
from ..metrics.ranking import rank
from .document import Block, Heading, Table
from .performance import HeldOut
from .tables import TOO_FEW, signed
from .verdict import Findings

_APPROVAL_RATES = (0.5, 0.6, 0.7, 0.8, 0.9)
_FEWEST_FOR_KS, _MOST_SLICES = 10, 30


def business(findings: Findings, held_out: HeldOut) -> Iterator[Block]:
    base = findings.baseline
    y, weight = held_out[base]["y"], held_out[base]["weight"]
    w = or_ones(weight, len(y))

    def bad_rate(part: Any) -> str:
        return f"{np.average(y, weights=w * part):.2%}" if np.sum(w * part) > 1e-9 else "–"

    rates, swaps = [], []
    for rate in _APPROVAL_RATES:
        taken = {arm: approved(rows["pd"], rate, weight) for arm, rows in held_out.items()}
        rates.append({"Approved": f"{rate:.0%}"} | {arm: bad_rate(part) for arm, part in taken.items()})
        gained, lost = (np.maximum(sign * (taken["ks_tuned"] - taken[base]), 0) for sign in (1, -1))
        swaps.append(
            {
                "Approved": f"{rate:.0%}",
                "Swapped, of all rows": f"{np.average(gained, weights=w):.2%}",
                "Swap-in rows": f"{gained.sum():,.0f}",
                "Swap-in bad rate": bad_rate(gained),
                "Swap-out rows": f"{lost.sum():,.0f}",
                "Swap-out bad rate": bad_rate(lost),
            }
        )
    yield Heading("Business effect")
    yield Table(pd.DataFrame(rates), "Bad rate among the approved, at equal approval rates")
    yield (
        f"Swap-ins are approved by ks_tuned and declined by {base}; swap-outs are the reverse. "
        "The proxy gains where swap-ins are safer."
    )
    yield Table(pd.DataFrame(swaps), "Swap set")


def stability(findings: Findings, held_out: HeldOut) -> Iterator[Block]:
    evaluation = findings.evaluation
    yield Heading("Stability")
    if all(split["out_of_time"] for split in evaluation.manifest["splits"] if split["held_out"]):
        yield "The test is out of time: every held-out row is later than all the rows that its model learnt from."
    else:
        yield (
            "Nothing was tested out of time, as far as the settings show, so these figures say nothing about drift. "
            "Use --time to hold out the latest rows."
        )
    table = []
    for arm in held_out:
        finals = [evaluation.final(arm, split) for split in evaluation.tested]
        psi = [
            population_stability(f.details["development_shares"], f.details["held_out_shares"])
            for f in finals
        ]
        held = findings.mean(arm, "heldout_ks")
        seen = (
            findings.mean(arm, "train_ks") if all("train_ks" in final.metrics for final in finals) else None
        )
        table.append(
            {
                "Arm": arm,
                "Score PSI": f"{np.mean(psi):.4f}",
                "Training KS": TOO_FEW if seen is None else f"{seen:.4f}",
                "Held-out KS": f"{held:.4f}",
                "Train–test gap": TOO_FEW if seen is None else signed(seen - held),
            }
        )
    yield Table(pd.DataFrame(table), "From development to held-out rows")
    yield "PSI is over the development scores' deciles. By custom, under 0.1 is stable and over 0.25 is a shift."
    for column in ("period", "segment"):
        if held_out["bce"][column] is not None:
            yield from _ks_by(column, held_out)


def _ks_by(column: str, held_out: HeldOut) -> Iterator[Block]:
    y, weight = held_out["bce"]["y"], held_out["bce"]["weight"]
    codes, names = pd.factorize(held_out["bce"][column], sort=True)
    largest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_SLICES]
    table = []
    for code in sorted(largest, key=lambda code: _natural(names[code])):
        rows = np.flatnonzero((codes == code) & (or_ones(weight, len(y)) > 0))
        bad = int(y[rows].sum())
        enough = min(bad, len(rows) - bad) >= _FEWEST_FOR_KS
        cells = {
            arm: f"{rank(y[rows], own['pd'][rows], take(weight, rows)).ks:.3f}" if enough else TOO_FEW
            for arm, own in held_out.items()
        }
        table.append(
            {column.capitalize(): names[code] or "(missing)", "Rows": f"{len(rows):,}", "Bad": f"{bad:,}"}
            | cells
        )
    yield Table(pd.DataFrame(table), f"Held-out KS by {column}")
    if any(row["bce"] == TOO_FEW for row in table):
        yield f"KS needs at least {_FEWEST_FOR_KS} bad and {_FEWEST_FOR_KS} good rows in a {column}."
    if len(names) > _MOST_SLICES:
        yield f"These are the largest {_MOST_SLICES} of {len(names):,}."


def _natural(name: str) -> tuple[float, str]:
    first = name.partition(" ")[0]
    return (float(first) if first.removeprefix("-").replace(".", "", 1).isdecimal() else np.inf), name
