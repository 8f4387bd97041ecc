"""Categories with many levels as bad rates, since trees overfit when they may group the levels freely."""

import numpy as np

from ..arrays import Array, or_ones

_PARTS = 5
_PRIOR_ROWS = (10.0, 1000.0)


def encode_by_rate(
    codes: Array, levels: int, y: Array, weight: Array | None, group: Array | None, seed: int
) -> tuple[Array, Array]:
    """Each level's bad rate less the overall one, shrunk toward 0 as far as the levels' spread suggests.

    Args:
        codes: the training rows' levels, NaN where missing.
        levels: how many there are.
        y, weight, group: the same rows' outcomes, weights and borrowers.
        seed: picks the parts below.

    Returns:
        A value for each training row, from the other four fifths of the borrowers, so that no row sees its own
        outcome; and a value for each level, and last for a missing one, to score all other rows with.
    """
    level, w = np.fmin(codes, levels).astype(np.intp), or_ones(weight, len(y))
    unit = np.arange(len(y)) if group is None else np.unique(group, return_inverse=True)[1]
    part = np.random.default_rng(seed).integers(_PARTS, size=unit.max() + 1)[unit]
    rows, bad = (
        np.bincount(part * (levels + 1) + level, own, _PARTS * (levels + 1)).reshape(_PARTS, -1)
        for own in (w, w * y)
    )
    others = zip(rows.sum(axis=0) - rows, bad.sum(axis=0) - bad, strict=True)
    return np.array([_excess(*counts) for counts in others])[part, level], _excess(
        rows.sum(axis=0), bad.sum(axis=0)
    )


def _excess(rows: Array, bad: Array) -> Array:
    if not 0 < bad.sum() < rows.sum():
        return np.zeros(len(rows), np.float32)
    return np.asarray((bad - bad.sum() / rows.sum() * rows) / (rows + _prior_rows(rows, bad)), np.float32)


def _prior_rows(rows: Array, bad: Array) -> float:
    """Empirical Bayes: the less that the levels differ beyond chance, the more rows a level needs to be believed."""
    rate, seen = bad.sum() / rows.sum(), rows > 1e-9
    spread = np.sum((bad[seen] - rate * rows[seen]) ** 2 / rows[seen]) / (rate * (1 - rate)) - (
        seen.sum() - 1
    )
    return float(np.clip((rows.sum() - np.sum(rows**2) / rows.sum()) / max(spread, 1e-9), *_PRIOR_ROWS))
