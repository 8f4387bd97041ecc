"""A gain with its interval, for one comparison or many."""

from collections.abc import Sequence
from typing import NamedTuple

from ..metrics.intervals import Interval
from .style import INK, Plot, drawable, label, panels


class Row(NamedTuple):
    """One line of a forest plot."""

    label: str
    interval: Interval
    colour: str
    marker: str = "o"


def forest(rows: Sequence[Row], min_gain: float, title: str) -> Plot:
    """Each row's estimate and interval, against 0 and the smallest worthwhile gain."""
    labels = [drawable(row.label, f"row {place} of the table") for place, row in enumerate(rows, 1)]
    left = 0.3 + 0.085 * max(map(len, labels))
    figure, (ax,) = panels(size=(9.0 - left, 0.1 + 0.27 * len(rows)), left=left, above=0.05)
    for place, (_, interval, colour, marker) in enumerate(rows):
        ax.plot(
            [interval.low, interval.high], [place, place], color=colour, linewidth=3, solid_capstyle="butt"
        )
        ax.plot(interval.estimate, place, marker, color=colour, markersize=9, markeredgecolor="white")
    ax.axvline(0, color=INK, linewidth=1, zorder=1)
    ax.axvline(min_gain, color=INK, linewidth=1, linestyle=":", zorder=1)
    low = min(-2 * min_gain, *(row.interval.low for row in rows))
    high = max(2 * min_gain, 1e-6, *(row.interval.high for row in rows))
    ax.set_yticks(range(len(rows)), labels, parse_math=False)
    ax.set(xlim=(low - 0.05 * (high - low), high + 0.05 * (high - low)), ylim=(len(rows) - 0.4, -0.6))
    label(ax, f"{title}, with its 95% interval. Dotted: the least worth having, {min_gain:g}")
    ax.grid(axis="y", visible=False)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return figure
