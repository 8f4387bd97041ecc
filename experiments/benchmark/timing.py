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
    if seconds < 1:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.1f} s" if seconds >= 10 else f"{seconds:.2f} s"


def row(work: str, value: float, detail: str, unit: str = "×") -> dict[str, str]:
    return {"Work": work, "Result": f"{value:.3g}{unit}", "Measured": detail}


def against(work: str, ours: Timed, theirs: Timed) -> dict[str, str]:
    """The result is a speed-up if `work` says so, and otherwise a share of the rival's time."""
    ratio = theirs.median / ours.median if "speed-up" in work else ours.median / theirs.median
    detail = f"{duration(ours.median)} against {duration(theirs.median)}"
    if ours.warm_up and theirs.warm_up:
        detail += f"; first call {duration(ours.warm_up)} and {duration(theirs.warm_up)}"
    return row(work, ratio, detail)
