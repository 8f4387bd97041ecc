"""Where a study's next trial goes."""

import heapq
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from ..store.manifest import Range
from ..store.records import Record
from .space import CALIBRATION_OBJECTIVE, Space

# The sampler sees only the best and the latest trials, so a late trial costs no more than an early one.
_BEST, _LATEST = 25, 50


def spread_out(ranges: Mapping[str, Range], count: int) -> list[dict[str, Any]]:
    """The first points of Roberts's sequence, of which any number cover the ranges about evenly.

    They depend on no score and no seed. Random points would add luck that all outer folds share, and that no
    interval could see.
    """
    ratio = 2.0
    for _ in range(50):  # Solves x^(d + 1) = x + 1 for d dimensions. For one, that is the golden ratio.
        ratio = (1 + ratio) ** (1 / (len(ranges) + 1))
    return [
        {
            name: _at(bounds, (0.5 + point / ratio**axis) % 1)
            for axis, (name, bounds) in enumerate(ranges.items(), 1)
        }
        for point in range(1, count + 1)
    ]


def promising(space: Space, seen: Sequence[Record], pareto: bool, seed: str) -> dict[str, Any]:
    """The point that Optuna's TPE sampler proposes after these trials."""
    from optuna.samplers import TPESampler

    from .studies import distribution, study_in_memory

    scored = [record for record in seen if record.score is not None]
    shown = scored[-_LATEST:] + heapq.nlargest(_BEST, scored, key=lambda record: record.score or 0.0)
    if pareto:
        shown += heapq.nsmallest(_BEST, scored, key=lambda record: record.metrics[CALIBRATION_OBJECTIVE])
    inside = {record.number: record for record in shown if space.holds(record.params)}
    sampler = TPESampler(seed=zlib.crc32(seed.encode()), n_startup_trials=4)
    # A pruned trial guides the sampler by its best score so far.
    history = (
        inside[number].model_copy(update={"state": "complete", "history": []}) for number in sorted(inside)
    )
    study = study_in_memory(history, space.ranges, pareto, sampler=sampler)
    params = study.ask({name: distribution(bounds) for name, bounds in space.ranges.items()}).params
    return {name: _rounded(space.ranges[name], value) for name, value in params.items()}


def _at(bounds: Range, share: float) -> Any:
    if bounds.choices:
        return bounds.choices[int(share * len(bounds.choices))]
    low, high = bounds.low, bounds.high
    value = (
        math.exp(math.log(low) + share * math.log(high / low)) if bounds.log else low + share * (high - low)
    )
    return round(value) if isinstance(low, int) else _rounded(bounds, value)


def _rounded(bounds: Range, value: Any) -> Any:
    """To three digits, which are plenty and can be read at a glance, unless that would reach a bound."""
    if not isinstance(value, float):
        return value
    short = float(f"{value:.3g}")
    return short if bounds.low < short < bounds.high else min(max(value, bounds.low), bounds.high)
