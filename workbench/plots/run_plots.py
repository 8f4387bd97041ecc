"""The three plots of every run. Runs of one experiment share their axes, so that any two compare side by side."""

import io
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import Polygon
from PIL import Image, ImageDraw, ImageFont

from ..arrays import Array
from ..metrics.curves import ROW_SHARES, Curves
from .style import (
    BAD,
    GOOD,
    INK,
    calibration_axes,
    drawable,
    font_file,
    label,
    palette_of,
    panels,
    score_axis,
    share_axis,
    with_palette,
)

FILES = ("ks.png", "calibration.png", "score_distribution.png")
KS_LABELS = "Rows, from the safest score up", "Cumulative share of the class"
CALIBRATION_LABELS = "Predicted bad rate", "Observed bad rate"
SCORE_LABEL = "Raw score, before calibration"
_DPI, _ABOVE_BASELINE = 150, 0.75
_font = lru_cache(ImageFont.truetype)


class Frame(NamedTuple):
    """The limits of the axes that depend on the data."""

    low: float
    high: float
    """Of the margins."""
    top: float
    """Of the bad rates."""

    @classmethod
    def around(cls, runs: Iterable[Curves], room: float = 0.0) -> "Frame":
        """The frame that these runs fill, with a share of `room` to spare for runs yet to come."""
        runs = list(runs)
        low, high = min(run.margins[0] for run in runs), max(run.margins[1] for run in runs)
        highest = max(np.max([*run.raw, *run.calibrated][part]) for run in runs for part in range(4))
        return cls(
            low - room * (high - low),
            high + room * (high - low),
            min(1.0, (1.15 + 5 * room) * float(highest)),
        )


def outlines(curves: Curves) -> list[Array]:
    """The good and the bad rows' densities as polygons, with the taller at a height of 1."""
    x = np.linspace(curves.margins[0], curves.margins[1], len(curves.good_density))
    peak = max(curves.good_density + curves.bad_density)
    x = np.r_[x[0], x, x[-1]]
    return [
        np.column_stack([x, np.r_[0, density, 0] / peak])
        for density in (curves.good_density, curves.bad_density)
    ]


def density_axes(ax: Axes, frame: Frame, most_ticks: int = 7) -> list[Polygon]:
    """Set up a panel of good against bad. Returns its two shapes, to be given `outlines`."""
    score_axis(ax, frame.low, frame.high, most_ticks)
    ax.set_ylim(0, 1.2)
    shapes = [
        Polygon([(0, 0)], closed=False, facecolor=f"{colour}55", edgecolor=colour, linewidth=1.6, label=name)
        for name, colour in (("good", GOOD), ("bad", BAD))
    ]
    for shape in shapes:
        ax.add_artist(shape)
    return shapes


class _Caption(NamedTuple):
    """Text that differs from run to run. Matplotlib takes longer over it than over all the lines."""

    text: str
    place: tuple[float, float]
    """On the axes, from 0 to 1."""
    share_before: float
    points: float


@lru_cache(4096)
def _word(text: str, points: float) -> Image.Image:
    """A word and a space, as a mask."""
    font = _font(font_file(text), round(points * _DPI / 72))
    mask = Image.new("L", (round(font.getlength(f"{text} ")), round(1.4 * font.size)))
    ImageDraw.Draw(mask).text((0, mask.height * _ABOVE_BASELINE), text, 255, font, anchor="ls")
    return mask


class _Template:
    """Axes, ticks and legend are drawn once. Each run then paints only its own lines over them."""

    def __init__(self, set_up: Callable[[Axes], list[Artist]]) -> None:
        self.figure, (self.ax,) = panels(size=(3.75, 2.85))
        self.figure.set_dpi(_DPI)
        self.artists = set_up(self.ax)
        for artist in self.artists:
            artist.set_animated(True)
        self.canvas = FigureCanvasAgg(self.figure)
        self.canvas.draw()
        self.background = self.canvas.copy_from_bbox(self.figure.bbox)
        self._palette: Image.Image | None = None

    def paint(self, captions: Iterable["_Caption"]) -> bytes:
        """The plot as it stands, as PNG."""
        self.canvas.restore_region(self.background)
        for artist in self.artists:
            self.ax.draw_artist(artist)
        size = self.canvas.get_width_height()
        image = Image.frombuffer("RGBX", size, self.canvas.buffer_rgba(), "raw", "RGBX", 0, 1).convert("RGB")
        for caption in captions:
            x, y = self.ax.transAxes.transform(caption.place)
            words = [_word(word, caption.points) for word in caption.text.split()]
            left = round(x - caption.share_before * sum(word.width for word in words))
            for word in words:
                image.paste("black", (left, round(size[1] - y - word.height * _ABOVE_BASELINE)), word)
                left += word.width
        buffer = io.BytesIO()
        self._palette = self._palette or palette_of(image)
        with_palette(image, self._palette).save(buffer, "png", compress_level=1)
        return buffer.getvalue()


class RunPlots:
    """Reuse one instance for many runs, from one thread."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._templates = [_Template(set_up) for set_up in (self._ks, self._calibration, self._distribution)]

    def files(self, curves: Curves, title: str) -> dict[str, bytes]:
        """A run's plots as PNG, by file name."""
        at, bad, good = curves.peak
        self._gap.set_data([at, at], [bad, good])
        for line, shares in zip(self._cumulative, (curves.good, curves.bad), strict=True):
            line.set_data(ROW_SHARES, shares)
        for line, points in zip(self._reliability, (curves.raw, curves.calibrated), strict=True):
            line.set_data(*np.sqrt(points))
        for shape, outline in zip(self._shapes, outlines(curves), strict=True):
            shape.set_xy(outline)
        heading = _Caption(drawable(title, "", 52), (0.45, 1.04), 0.5, 10.5)
        captions = [heading, _Caption(f"KS {curves.ks:.3f}", (0.99, 0.04), 1, 14)], [heading], [heading]
        return {name: one.paint(own) for name, one, own in zip(FILES, self._templates, captions, strict=True)}

    def _ks(self, ax: Axes) -> list[Artist]:
        share_axis(ax, "xy")
        label(ax, *KS_LABELS)
        self._cumulative = [
            ax.plot([], [], dashes, color=colour, label=name, linewidth=2)[0]
            for name, colour, dashes in (("good", GOOD, "-"), ("bad", BAD, "--"))
        ]
        (self._gap,) = ax.plot([], [], color=INK, marker="_")
        ax.legend(loc="upper left", frameon=False)
        return [*self._cumulative, self._gap]

    def _calibration(self, ax: Axes) -> list[Artist]:
        calibration_axes(ax, self._frame.top)
        label(ax, *CALIBRATION_LABELS)
        self._reliability = [
            ax.plot([], [], "o--", color="#777777", markerfacecolor="white", markersize=5, label="raw")[0],
            ax.plot([], [], "o-", color=INK, markersize=4, label="calibrated")[0],
        ]
        ax.legend(loc="upper left", frameon=False)
        return [*self._reliability]

    def _distribution(self, ax: Axes) -> list[Artist]:
        self._shapes = density_axes(ax, self._frame)
        label(ax, SCORE_LABEL, "Density within the class", y_at=0.1)
        ax.legend(handles=self._shapes, loc="upper right", frameon=False, ncols=2)
        return [*self._shapes]
