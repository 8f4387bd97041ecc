"""Alternating repeats, and the rows of the result."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Timed(NamedTuple):
    median: float
    warm_up: float | None


def alternate(sides: dict[str, Callable[[], Any]], repeats: int, warm_up: bool = True) -> dict[str, Timed]:
    """Each side's median time. With `warm_up`, one more call comes first and is kept apart."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats + warm_up):
        for name, work in sides.items():
            started = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - started)
    return {
        name: Timed(statistics.median(own[warm_up:]), own[0] if warm_up else None)
        for name, own in times.items()
    }


def duration(seconds: float) -> str:
    return (
        f"{seconds:.1f} s"
        if seconds >= 10
        else f"{seconds:.2f} s"
        if seconds >= 1
        else f"{1000 * seconds:.3g} ms"
    )


def row(work: str, value: float, target: str, detail: str, unit: str = "×") -> dict[str, str]:
    """`target` is a sign and a number, such as "≥ 30", or empty for a figure that has none."""
    met = target and (value >= float(target[2:]) if target[0] == "≥" else value <= float(target[2:]))
    return {
        "Work": work,
        "Result": f"{value:.3g}{unit}",
        "Target": f"{target}{unit}, {'met' if met else 'missed'}" if target else "–",
        "Measured": detail,
    }


def against(work: str, ours: Timed, theirs: Timed, target: str) -> dict[str, str]:
    """A "≤" target is on the share of the rival's time; any other is on the speed-up."""
    ratio = ours.median / theirs.median if target.startswith("≤") else theirs.median / ours.median
    detail = f"{duration(ours.median)} against {duration(theirs.median)}"
    if ours.warm_up and theirs.warm_up:
        detail += f"; first call {duration(ours.warm_up)} and {duration(theirs.warm_up)}"
    return row(work, ratio, target, detail)
