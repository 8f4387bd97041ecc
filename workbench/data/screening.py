"""What must not be learnt from: identifiers, constants, leaks of the target, and the test rows."""

import re

import numpy as np
import pandas as pd

from ..compiled import Array
from ..metrics.ranking import rank

_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|rownames?|rownum|row_?number)$|^id[\W_]|^unnamed: \d+$|^__index_level)"
    r"|[a-z](?:ID|Id)$|编号|序号"
)
# These also name counts and amounts, so they count only if no value repeats.
_WEAK_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:no|nr|num|number|key|index|idx|row|ref|code)\.?$|(?<!pa)(?<!val)id$|号$"
)
LEAK_KS = 0.9
_LEAK_SAMPLE = 20_000


def reason_to_drop(name: str, values: Array, categorical: bool) -> str | None:
    """Judged without the labels. `values` are numbers or category codes, NaN where missing."""
    filled = values[~np.isnan(values)]
    if not filled.size:
        return "empty"
    if filled.min() == filled.max():
        return "constant" if filled.size == values.size else None
    if not categorical and (filled != np.rint(filled)).any():
        return None
    distinct = np.unique(filled)
    if distinct.size < 20:
        return None
    named = bool(_IDENTIFIER_NAME.search(name))
    if categorical:
        return "identifier or free text" if distinct.size > filled.size * (0.1 if named else 0.5) else None
    unique = distinct.size == filled.size
    spacing = np.median(np.diff(distinct))
    if unique and distinct[-1] - distinct[0] == filled.size - 1:
        return "row number"
    if named and (distinct.size > 0.02 * filled.size):
        return "identifier"
    steps = np.diff(filled)
    # IDs rise evenly, in two runs if the file is sorted by class. Sorted amounts have a long tail instead.
    even = distinct[-1] - distinct[0] < 3 * spacing * distinct.size
    in_sequence = even and min((steps < 0).sum(), (steps > 0).sum()) <= 1
    # Measured whole numbers this close together would have repeated many times over.
    too_dense = filled.size / spacing > 30
    fixed_width = distinct[0] >= 1e6 and distinct[-1] < 10 ** np.ceil(np.log10(distinct[0] + 1))
    if unique and (in_sequence or too_dense or fixed_width or _WEAK_NAME.search(name)):
        return "identifier"
    return "identifier" if in_sequence and distinct.size > 0.9 * filled.size else None


def repeats_training_rows(matrix: Array, test_rows: int) -> bool:
    """Whether the last rows copy earlier ones far more often than the earlier ones copy each other."""
    rows = pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False)
    training, test = rows[:-test_rows], rows[-test_rows:]
    return bool(test.isin(training).mean() > 0.5 + training.duplicated(keep=False).mean())


def leak_sample(y: Array) -> tuple[Array, Array]:
    """Two halves of the rows, each with its share of both classes."""
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.permutation(np.flatnonzero(y == bad))[:_LEAK_SAMPLE] for bad in (False, True)])
    return rows[::2], rows[1::2]


def ks_alone(values: Array, categorical: bool, y: Array, halves: tuple[Array, Array]) -> float:
    """The KS of one column: bad rates by bin are learnt on each half and tested on the other."""
    if min(min(y[half].sum(), (~y[half]).sum()) for half in halves) < 5:
        return 0.0
    results = []
    for learn, test in (halves, halves[::-1]):
        filled = values[learn][~np.isnan(values[learn])]
        if categorical or not filled.size:
            edges = np.unique(filled)
        else:
            edges = np.unique(np.quantile(filled, np.linspace(0, 1, 33)[1:-1], method="nearest"))
        edges = np.r_[edges, np.inf]  # NaN sorts above infinity, and so gets a bin to itself.
        # A value equal to an edge gets its own bin too, which isolates flags and special codes.
        seen, unseen = (
            np.searchsorted(edges, values[half]) + np.searchsorted(edges, values[half], "right")
            for half in (learn, test)
        )
        bins = 2 * len(edges) + 1
        rate = (np.bincount(seen, y[learn], bins) + y[learn].mean()) / (np.bincount(seen, minlength=bins) + 1)
        results.append(rank(y[test], rate[unseen]).ks)
        if not categorical:  # Bins blur a clean threshold, which the raw order shows.
            ranking = rank(y[test], np.nan_to_num(values[test], nan=-np.inf))
            results[-1] = max(results[-1], ranking.ks, ranking.reversed_ks)
    return float(np.mean(results))
