"""A score's figures by period, segment or group."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array
from ..metrics.ranking import rank
from .sample import Population, Sample, Score

OTHERS, MISSING = "(other)", "(missing)"
FEWEST_BORROWERS = 5
"""What fewer borrowers than this share could name one, and is never shown or stored."""
FEWEST_FOR_KS, MOST_SLICES = 10, 30


class Slice(NamedTuple):
    """One period, segment or group. The figures that need outcomes, or a cut-off, may be None."""

    name: str
    rows: int
    bad: int | None
    mean_pd: float
    approval_rate: float | None
    observed_over_expected: float | None
    ks: dict[str, float | None]


def grouped(population: Population, labels: Array) -> dict[str, Array]:
    """The rows with each label, in the labels' natural order.

    Beyond the largest `MOST_SLICES` they are pooled, as is any so small that it could name a borrower.
    """
    codes, names = pd.factorize(labels, sort=True)
    counted = population.counted
    sizes = borrowers = np.bincount(codes, counted)
    if population.borrower is not None:
        pairs = pd.DataFrame({"code": codes, "borrower": population.borrower})[counted].drop_duplicates()
        borrowers = np.bincount(pairs.code, minlength=len(names))
    largest = [code for code in np.argsort(-sizes, kind="stable")[:MOST_SLICES] if names[code] != OTHERS]
    shown = [code for code in largest if borrowers[code] >= FEWEST_BORROWERS]
    shown.sort(key=lambda code: _natural(names[code]))
    members = {names[code] or MISSING: np.flatnonzero((codes == code) & counted) for code in shown}
    rest = np.flatnonzero(~np.isin(codes, shown) & counted)
    return members | ({OTHERS: rest} if len(rest) >= FEWEST_BORROWERS else {})


def slices_of(
    population: Population, members: Mapping[str, Array], score: Score, ranked: Mapping[str, Score]
) -> list[Slice]:
    """The figures of each part of the rows.

    Args:
        population: the loans. If they are a `Sample`, their outcomes count too.
        members: the parts, as `grouped` gives them.
        score: whose PDs and cut-off are judged.
        ranked: the scores whose KS is wanted, by name.
    """
    table, approved = [], None if score.cutoff is None else score.approved
    for name, rows in members.items():
        part = population.take(rows)
        mean_pd = part.mean(score.forecast[rows])
        approval_rate = None if approved is None else part.mean(approved[rows])
        if not isinstance(part, Sample):
            table.append(Slice(name, len(rows), None, mean_pd, approval_rate, None, {}))
            continue
        bad = int(part.y.sum())
        enough = min(bad, len(rows) - bad) >= FEWEST_FOR_KS
        ks = {
            title: rank(part.y, other.ranking[rows], part.weight).ks if enough else None
            for title, other in ranked.items()
        }
        table.append(Slice(name, len(rows), bad, mean_pd, approval_rate, part.mean(part.y) / mean_pd, ks))
    return table


def _natural(name: str) -> tuple[float, str]:
    if name.startswith("below "):
        return -np.inf, name
    first = name.partition(" ")[0]
    return (float(first) if first.removeprefix("-").replace(".", "", 1).isdecimal() else np.inf), name
