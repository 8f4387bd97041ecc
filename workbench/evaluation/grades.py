"""Loans on the lender's own rating scale."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Array, or_ones
from ..scoring.card import grade_edges
from .calibration import Band, bands_of
from .sample import Population, Sample


class Grade(NamedTuple):
    """One grade's loans."""

    name: str
    highest_pd: float
    share: float
    mean_pd: float | None
    """None if it has no loan."""
    outcomes: Band | None
    """None if none of its loans has an outcome."""


def grades_of(scale: Mapping[str, float], loans: Population, pd: Array) -> list[Grade]:
    """Every grade, safest first. `scale` has each one's highest PD."""
    if not scale:
        return []
    edges, weight = grade_edges(scale), or_ones(loans.weight, len(pd))
    mass, expected = (
        np.bincount(np.searchsorted(edges, pd), own, len(scale)) for own in (weight, weight * pd)
    )
    bands = (
        {band.number - 1: band for band in bands_of(loans, pd, edges)} if isinstance(loans, Sample) else {}
    )
    return [
        Grade(
            name, highest, mass[at] / mass.sum(), expected[at] / mass[at] if mass[at] else None, bands.get(at)
        )
        for at, (name, highest) in enumerate(scale.items())
    ]
