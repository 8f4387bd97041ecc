"""The three plots of every run. Their axes are fixed, so that any two runs compare side by side."""

from collections.abc import Callable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from ..metrics.summary import ROW_SHARES, SCORE_EDGES, Curves
from .style import BAD, FAINT, GOOD, INK, panels, root_scale, share_axes

KEYS = ("ks", "calibration", "score_distribution")


def ks_axes(ax: Axes) -> None:
    share_axes(ax, "Rows, from the safest score up", "Cumulative share of the class")


def calibration_axes(ax: Axes, top: float = 1.0) -> None:
    ax.plot([0, 1], [0, 1], color=FAINT, linewidth=1)
    root_scale(ax, "xy", top)
    ax.set(xlabel="Predicted bad rate", ylabel="Observed bad rate")


def distribution_axes(ax: Axes, top: float = 1.0) -> None:
    root_scale(ax, "x")
    root_scale(ax, "y", top)
    ax.set(xlabel="Raw score, before calibration", ylabel="Share of the class")


class _Template:
    """Axes, ticks and legend are drawn once. Each run then paints only its own lines over them."""

    def __init__(self, set_up: Callable[[Axes], list[Artist]]) -> None:
        self.figure, (self.ax,) = panels(size=(4.8, 3.8))
        self.artists = [*set_up(self.ax), self.ax.set_title("Title", fontsize=11, parse_math=False)]
        self.canvas = FigureCanvasAgg(self.figure)
        self.canvas.draw()
        self.figure.set_layout_engine("none")
        self.ax.title.set_text("")
        for artist in self.artists:
            artist.set_animated(True)
        self.canvas.draw()
        self.background = self.canvas.copy_from_bbox(self.figure.bbox)

    def paint(self, title: str) -> Image.Image:
        self.ax.title.set_text(title)
        self.canvas.restore_region(self.background)
        for artist in self.artists:
            self.ax.draw_artist(artist)
        return Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")


class RunPlots:
    """Reuse one instance for many runs, from one thread."""

    def __init__(self) -> None:
        self._templates = [_Template(set_up) for set_up in (self._ks, self._calibration, self._distribution)]

    def images(self, curves: Curves, title: str) -> dict[str, Image.Image]:
        at, bad, good = curves["peak"]
        self._gap.set_data([at, at], [bad, good])
        self._gap_label.set_text(f"KS {good - bad:.3f}")
        for name in ("good", "bad"):
            self._cumulative[name].set_data(ROW_SHARES, curves[name])
            self._histograms[name].set_data(curves[f"{name}_histogram"])
        for name, line in self._reliability.items():
            line.set_data(*curves[name])
        return {key: template.paint(title) for key, template in zip(KEYS, self._templates, strict=True)}

    def _ks(self, ax: Axes) -> list[Artist]:
        ks_axes(ax)
        self._cumulative = {
            name: ax.plot([], [], dashes, color=colour, label=name, linewidth=2)[0]
            for name, colour, dashes in (("good", GOOD, "-"), ("bad", BAD, "--"))
        }
        (self._gap,) = ax.plot([], [], color=INK, marker="_")
        self._gap_label = ax.text(0.97, 0.04, "", ha="right", fontsize=13)
        ax.legend(loc="upper left", frameon=False)
        return [*self._cumulative.values(), self._gap, self._gap_label]

    def _calibration(self, ax: Axes) -> list[Artist]:
        calibration_axes(ax)
        self._reliability = {
            "raw": ax.plot(
                [], [], "o--", color="#777777", markerfacecolor="white", markersize=5, label="raw"
            )[0],
            "calibrated": ax.plot([], [], "o-", color=INK, markersize=4, label="calibrated")[0],
        }
        ax.legend(loc="upper left", frameon=False)
        return list(self._reliability.values())

    def _distribution(self, ax: Axes) -> list[Artist]:
        empty = np.zeros(len(SCORE_EDGES) - 1)
        self._histograms = {
            "good": ax.stairs(empty, SCORE_EDGES, color=GOOD, fill=True, alpha=0.45, label="good"),
            "bad": ax.stairs(empty, SCORE_EDGES, color=BAD, linewidth=2, label="bad"),
        }
        distribution_axes(ax)
        ax.legend(loc="upper right", frameon=False)
        return list(self._histograms.values())
