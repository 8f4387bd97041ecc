"""ΔKS with its interval, for one comparison or many."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib import font_manager

from ..metrics.intervals import Interval
from .style import INK, Plot, panels


class Row(NamedTuple):
    label: str
    interval: Interval
    colour: str
    marker: str = "o"


def forest(rows: Sequence[Row], min_gain: float) -> Plot:
    figure, (ax,) = panels(size=(9.0, 1.05 + 0.36 * len(rows)))
    for place, (_, interval, colour, marker) in enumerate(rows):
        ax.plot(
            [interval.low, interval.high], [place, place], color=colour, linewidth=3, solid_capstyle="butt"
        )
        ax.plot(interval.estimate, place, marker, color=colour, markersize=10, markeredgecolor="white")
    ax.axvline(0, color=INK, linewidth=1, zorder=1)
    ax.axvline(min_gain, color=INK, linewidth=1, linestyle=":", zorder=1)
    reach = 1.1 * max(0.01, min_gain, *(max(-row.interval.low, row.interval.high) for row in rows))
    labels = [_drawable(row.label, place + 1) for place, row in enumerate(rows)]
    ax.set_yticks(range(len(rows)), labels, parse_math=False)
    ax.set(xlim=(-reach, reach), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel(
        "← BCE ahead      ΔKS with its 95% interval      proxy ahead →\nDotted: "
        f"the smallest worthwhile gain, {min_gain:g}"
    )
    ax.grid(axis="y", visible=False)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return figure


def _drawable(label: str, number: int) -> str:
    """A label that the font cannot draw, such as a Chinese one, points to its row in the table instead."""
    glyphs = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    return label[:48] if all(ord(letter) in glyphs for letter in label) else f"row {number} of the table"
