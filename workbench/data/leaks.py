"""Features that give the outcome away."""

import numpy as np

from ..arrays import Array

LEAK_KS = 0.9
_SAMPLE_PER_CLASS = 20_000
_BINS = 32
_SIZEABLE_SHARE, _FEWEST_ROWS, _BY_CHANCE = 0.05, 10, 1e-8


class LeakScreen:
    """Judges one column after another against the same outcomes. Values are NaN where missing."""

    def __init__(self, y: Array) -> None:
        rng = np.random.default_rng(0)
        self._good, self._bad = np.flatnonzero(~y), np.flatnonzero(y)
        sample = [rng.permutation(rows)[:_SAMPLE_PER_CLASS] for rows in (self._good, self._bad)]
        self._sample = np.concatenate(sample)
        # Each sampled row's class, and which half of that class it is in.
        self._cell = np.concatenate([2 * bad + np.arange(len(rows)) % 2 for bad, rows in enumerate(sample)])

    def ks_alone(self, values: Array, categorical: bool) -> float:
        """The KS of one column: in its own order, or by bin if that does better on rows that did not set the order."""
        if min(len(self._good), len(self._bad)) < _FEWEST_ROWS:
            return 0.0
        bins = _bins(values[self._sample], categorical)
        counts = np.bincount(4 * bins + self._cell, minlength=4 * bins.max() + 4).reshape(-1, 2, 2)
        shares = counts / counts.sum(axis=0)
        gaps = shares[:, 1] - shares[:, 0]  # Bad minus good, in each bin and half.
        crossed = ((gaps[:, ::-1] > 0) * gaps).sum() / 2
        if categorical:
            return max(0.0, float(crossed))
        ordered = gaps.mean(axis=1).cumsum()
        return float(max(crossed, np.abs(ordered).max()))

    def only_among_bad(self, values: Array, categorical: bool) -> int:
        """How many bad rows hold values that no good row comes near. 0 unless they are many, and beyond chance."""
        good, bad = np.sort(values[self._good]), np.sort(values[self._bad])
        above = good.searchsorted(bad)  # NaN sorts last, and equals itself here.
        alone = above == good.searchsorted(bad, "right")
        enough = max(_FEWEST_ROWS, _SIZEABLE_SHARE * len(bad))
        if np.count_nonzero(alone) < enough:
            return 0
        rate = len(bad) / len(values)
        if categorical:
            sizes = np.unique(bad[alone], return_counts=True)[1]
            count = int(sizes[rate**sizes < 0.01 / len(values)].sum())
            return count if count >= enough else 0
        gap = int(np.bincount(above[alone]).argmax())
        run = np.flatnonzero(alone & (above == gap))
        if len(run) < enough:
            return 0
        # A strong feature's riskiest values may all be bad too, but then so are most of their neighbours.
        rate = max(_rate_beside(bad, good, run, gap), rate)
        return len(run) if rate ** len(run) < _BY_CHANCE else 0


def _rate_beside(bad: Array, good: Array, run: Array, gap: int) -> float:
    """The higher bad rate of the stretches on either side of a run of bad rows, each about as long as the run."""
    rates, size = [], len(run)
    sides = (
        (bad[: run[0]][-size:], good[:gap][-size:], slice(-size, None)),
        (bad[run[-1] + 1 :][:size], good[gap:][:size], slice(size)),
    )
    for bads, goods, nearest in sides:
        if len(goods):
            values = np.r_[bads, goods]
            stretch = np.sort(values)[nearest]
            # Rows that tie at the far end count whole, so that their order cannot matter.
            count = [
                own.searchsorted(stretch[-1], "right") - own.searchsorted(stretch[0]) for own in (bad, good)
            ]
            rates.append((count[0] + 1) / (sum(count) + 2))
    return float(max(rates))


def _bins(values: Array, categorical: bool) -> Array:
    """A bin for each label, or each 1/32 of the numbers. Blanks get the last, and a much repeated value its own."""
    if categorical:
        return np.asarray(np.fmin(values, np.fmax.reduce(values, initial=-1) + 1), np.intp)
    order = values.argsort()
    ordered = values[order]
    filled = max(1, int(ordered.searchsorted(np.nan)))
    edges = np.append(ordered[np.arange(1, _BINS) * filled // _BINS], np.nan)
    starts = np.sort(np.concatenate([ordered.searchsorted(edges), ordered.searchsorted(edges, "right")]))
    bins = np.empty(len(values), np.intp)
    bins[order] = np.bincount(starts, minlength=len(values) + 1)[:-1].cumsum()
    return bins
