"""The points at which a sweep maps a loss."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..losses.base import Loss, parameters
from ..store.manifest import Range, SweepPlan
from .space import Space

_STEPS = 5


def plan_sweep(loss: Loss, space: Space) -> SweepPlan:
    """Lines along each range, and a grid for each term and the parameter that shapes it.

    A term is a parameter in `plain_bce`. Its line has the other terms off, so that the effect is its own. A parameter
    that the ranges fix keeps its value everywhere.
    """
    ranges = {name: bounds for name, bounds in space.ranges.items() if name in parameters(loss)}
    fixed = {name: bounds.low for name, bounds in ranges.items() if bounds.low == bounds.high}
    defaults = {name: getattr(loss, name) for name in (*ranges, *loss.plain_bce)} | fixed
    values = {name: _steps(bounds, defaults[name]) for name, bounds in ranges.items() if name not in fixed}
    terms = {name: off for name, off in loss.plain_bce.items() if name in values}
    points: list[dict[str, Any]] = [defaults]

    def number(point: dict[str, Any]) -> int | None:
        """The point's place in the list. None is plain BCE."""
        if space.is_plain_bce(point):
            return None
        if point not in points:
            points.append(point)
        return points.index(point)

    def alone(term: str) -> dict[str, Any]:
        """A term whose default is off is turned on, so that the parameter that shapes it shows."""
        return (
            defaults
            | terms
            | {
                term: defaults[term]
                if defaults[term] != terms[term]
                else values[term][len(values[term]) // 2]
            }
        )

    starts = {name: alone(name) if name in terms else defaults for name in values}
    shapes = [name for name in values if name not in terms]
    pairs = [
        (term, shape)
        for term in terms
        for shape in shapes
        if _shapes(loss, alone(term), shape, values[shape])
    ]
    starts |= {shape: alone(term) for term, shape in pairs}
    across, up = pairs[0] if pairs else (*shapes, "", "")[:2]
    lines = {name: [number(starts[name] | {name: value}) for value in own] for name, own in values.items()}
    grid = []
    if up:
        grid = [[number(starts[up] | {across: x, up: y}) for x in values[across]] for y in values[up]]
    without = {term: number(defaults | {term: off}) for term, off in terms.items() if len(terms) > 1}
    return SweepPlan(
        points=points,
        values=values,
        lines=lines,
        terms=list(terms),
        grid_of=(across, up) if up else None,
        grid=grid,
        without=without,
    )


def _steps(bounds: Range, default: float) -> list[float]:
    """Even steps over the range, with the default in place of the nearest inner one."""
    steps = (np.geomspace if bounds.log else np.linspace)(bounds.low, bounds.high, _STEPS)
    rounded = [
        bounds.low,
        *(float(f"{step:.{2 if bounds.log else 3}g}") for step in steps[1:-1]),
        bounds.high,
    ]
    if bounds.low < default < bounds.high:
        rounded[1 + int(np.abs(steps[1:-1] - default).argmin())] = default
    return sorted(set(map(float, rounded)))


def _shapes(loss: Loss, point: Mapping[str, Any], name: str, values: list[float]) -> bool:
    """Whether a parameter changes the gradient at this point."""
    y, p = np.arange(12) % 3 == 0, np.linspace(0.05, 0.9, 12)
    low, high = (
        dataclasses.replace(loss, **{**point, name: end}).gradient(y, p) for end in (values[0], values[-1])
    )
    return not np.allclose(low, high)
