"""The lender's rating scale."""

from collections.abc import Iterator, Sequence

from ..evaluation.grades import Grade
from .blocks import Block, Table
from .cells import NONE, Cell, count, percent
from .performance import jeffreys_cell

_TEST = (
    "p is Jeffreys' test. Under 0.05, marked !, it says that the grade's PD is too low. One true grade in twenty is "
    "marked by chance, and among many loans even a small shortfall is."
)


def grades(table: Sequence[Grade], caption: str) -> Iterator[Block]:
    """Each grade's share and PD, and with outcomes its bad rate and test."""
    tested = any(grade.outcomes for grade in table)
    if table:
        yield Table([_scored(grade) | (_tested(grade) if tested else {}) for grade in table], caption)
    if tested:
        yield _TEST


def _scored(grade: Grade) -> dict[str, Cell]:
    return {
        "Grade": grade.name,
        "PD up to": percent(grade.highest_pd, 2),
        "Share": percent(grade.share),
        "Mean PD": percent(grade.mean_pd, 2),
    }


def _tested(grade: Grade) -> dict[str, Cell]:
    if (band := grade.outcomes) is None:
        return {"Rows": count(0), "Bad": count(0), "Bad rate": NONE, "p": NONE}
    return {
        "Rows": count(band.rows),
        "Bad": count(band.bad),
        "Bad rate": percent(band.observed.rate, 2),
        "p": jeffreys_cell(band),
    }
