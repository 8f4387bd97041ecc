"""Reading a score or a grade that is in use today."""

import numpy as np

from ..arrays import Array
from ..scoring.features import Feature, is_code
from .columns import Column, decide, in_order_of_grades, with_codes
from .decimals import Marks


def read_score(column: Column, marks: Marks) -> tuple[Feature, Array]:
    """The column's reading, and its encoded values. Grades are in their natural order."""
    feature, values = with_codes(*decide(column, marks), column)
    return (feature, values) if feature.levels is None else in_order_of_grades(feature, values, column.cells)


def as_probability(feature: Feature, values: Array, y: Array) -> Array | None:
    """A score as PDs, if it lies between 0 and 1, or 0% and 100%, and is higher for the bad rows."""
    pds = np.where(is_code(values), np.nan, values.astype(np.float64)) / (100 if feature.percent else 1)
    bad, good = (pds[side & ~np.isnan(pds)] for side in (y, ~y))
    if feature.levels is not None or feature.whole or not (len(bad) and len(good)):
        return None
    return pds if np.nanmin(pds) >= 0 and np.nanmax(pds) <= 1 and bad.mean() > good.mean() else None
