"""The look that all figures share. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, get_data_path
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from ..store.manifest import ArmInfo

GOOD, BAD, INK, FAINT = "#009E73", "#CC79A7", "#222222", "#999999"
BCE, PROXY = "#0072B2", "#D55E00"
_BY_ROLE = {
    "baseline": BCE,
    "control": "#56B4E9",
    "challenger": "#8a8a8a",
    "incumbent": INK,
    "yardstick": "#5D3A9B",
}
_BY_LOSS = (PROXY, "#009E73", "#CC79A7", "#E69F00", "#7B52AB", "#8C6D31")
_WIDTHS = {"baseline": 4.0, "control": 2.4}
_DASHED = ("default", "challenger", "incumbent", "yardstick")
_ROOT_TICKS = (0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.7, 1)
_ODDS_TICKS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99)

Lines = Mapping[str, Mapping[str, Any]]
"""Each arm's colour, dashes and label, as arguments of `Axes.plot`."""


class Plot(Figure):
    """A Figure that shows itself in a notebook without pyplot."""

    def draw(self, renderer: Any) -> None:
        for text in self.findobj(Text):
            add_fonts(text)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return png(self, dpi=90)


def lines_of(arms: Sequence[ArmInfo]) -> Lines:
    """A colour for each loss and for each other role. A loss is dashed at its default weights.

    Arms are drawn in order, and the BCE arms wider, so that a curve which lies on theirs does not hide them.
    """
    losses = list(dict.fromkeys(arm.loss for arm in arms if arm.loss))
    return {
        arm.name: {
            "color": _BY_LOSS[losses.index(arm.loss) % len(_BY_LOSS)] if arm.loss else _BY_ROLE[arm.role],
            "linestyle": "--" if arm.role in _DASHED else "-",
            "linewidth": _WIDTHS.get(arm.role, 1.1),
            "label": arm.name,
        }
        for arm in arms
    }


def panels(
    count: int = 1,
    columns: int | None = None,
    size: tuple[float, float] = (4.0, 3.0),
    left: float = 0.8,
    below: float = 0.55,
    above: float = 0.32,
    right: float = 0.0,
) -> tuple[Plot, list[Axes]]:
    """A grid of axes of `size`, with room around each in inches. Fixed margins draw twice as fast as fitted ones."""
    columns = min(count, columns or count)
    cell = size[0] + left, size[1] + below + above
    width, height = columns * cell[0] + right + 0.25, math.ceil(count / columns) * cell[1]
    figure, axes = Plot(figsize=(width, height)), []
    FigureCanvasAgg(figure)
    for row, column in (divmod(place, columns) for place in range(count)):
        corner = (column * cell[0] + left) / width, 1 - ((row + 1) * cell[1] - below) / height
        ax = figure.add_axes((*corner, size[0] / width, size[1] / height))
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#ececec")
        ax.set_axisbelow(True)
        axes.append(ax)
    return figure, axes


def label(ax: Axes, x: str = "", y: str = "", title: str = "", y_at: float = 0.55) -> None:
    """Name the axes, as plain text. `y_at` is the distance of the y label in inches."""
    box, (width, height) = ax.get_position(), ax.figure.get_size_inches()  # type: ignore[union-attr]
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    # Matplotlib would otherwise measure every tick label to place these.
    ax.xaxis.set_label_coords(0.5, -0.31 / (box.height * height))
    ax.yaxis.set_label_coords(-y_at / (box.width * width), 0.5)
    ax.set_title(title, fontsize=10.5, y=1.0, parse_math=False)


def legend_beside(ax: Axes) -> None:
    """A legend to the right of the axes, where ten arms fit."""
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1.01, 1.03), fontsize=9.5)


def share_axis(ax: Axes, which: str) -> None:
    """An axis from 0% to 100%."""
    ticks = np.linspace(0, 1, 5)
    for letter in which:
        getattr(ax, f"set_{letter}ticks")(ticks, [f"{tick:.0%}" for tick in ticks])
        getattr(ax, f"set_{letter}lim")(0, 1)


def calibration_axes(ax: Axes, top: float) -> None:
    """Square-root axes up to `top`, which spread out small probabilities. Plot square roots on them."""
    ticks = [
        tick for tick in _ROOT_TICKS if tick <= top and (tick != 0.05 or top < 0.5)
    ]  # Else 5% would touch 10%.
    ax.plot([0, 1], [0, 1], color=FAINT, linewidth=1)
    for letter in "xy":
        getattr(ax, f"set_{letter}ticks")(np.sqrt(ticks), [f"{tick:.0%}" for tick in ticks])
        getattr(ax, f"set_{letter}lim")(0, np.sqrt(top))


def score_axis(ax: Axes, low: float, high: float, most_ticks: int = 7) -> None:
    """An axis of margins, labelled as the probabilities that they stand for."""
    ticks = np.array(_ODDS_TICKS)
    ticks = ticks[(ticks > 1 / (1 + np.exp(-low))) & (ticks < 1 / (1 + np.exp(-high)))]
    if len(ticks) < 3:
        ticks = np.unique(
            [float(f"{1 / (1 + np.exp(-z)):.2g}") for z in np.linspace(low, high, 6)[1:-1]]
        ).clip(max=0.999)
    ticks = ticks[:: math.ceil(len(ticks) / most_ticks)]
    ax.set_xticks(np.log(ticks / (1 - ticks)), [f"{100 * tick:.3g}%" for tick in ticks])
    ax.set(xlim=(low, high), yticks=[])
    ax.spines["left"].set_visible(False)


def drawable(text: str, instead: str, most: int = 40) -> str:
    """A user's text, cut to length; or `instead` if no font on this machine can draw it."""
    if _families(text) is None:
        return instead
    return text if len(text) <= most else f"{text[: most - 1]}…"


def add_fonts(text: Text) -> None:
    """Let a text in another script, such as Chinese, fall back on the fonts that have it."""
    if families := _families(text.get_text()):
        text.set_fontfamily(["sans-serif", *families])


def font_file(text: str) -> str:
    """The file of one font for a short text."""
    return str(
        font_manager.findfont(font_manager.FontProperties(family=[*(_families(text) or ()), "sans-serif"]))
    )


def _families(text: str) -> list[str] | None:
    """The font families that a text needs beside the default one. None if some letter is in no font."""
    found = [_family_with(letter) for letter in dict.fromkeys(text) if not " " <= letter <= "~"]
    return None if None in found else [*dict.fromkeys(filter(None, found))]


@cache
def _family_with(letter: str) -> str | None:
    """The first family that has the letter, which is "" for the default one."""
    default = font_manager.findfont(font_manager.FontProperties())
    # Matplotlib's own other fonts are for formulas, and one of them has a box for every letter.
    installed = [
        font for font in font_manager.fontManager.ttflist if not font.fname.startswith(get_data_path())
    ]
    for name, file in [("", default), *sorted((font.name, font.fname) for font in installed)]:
        with suppress(OSError, RuntimeError):  # Matplotlib's list may name a font that is gone.
            if font_manager.get_font(file).get_char_index(ord(letter)):
                return name
    return None


def png(figure: Figure, dpi: int = 130) -> bytes:
    """The figure in 256 colours, which is smaller and quicker to write than in full colour."""
    canvas, before = FigureCanvasAgg(figure), figure.dpi
    figure.set_dpi(dpi)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    figure.set_dpi(before)
    buffer = io.BytesIO()
    with_palette(image, palette_of(image)).save(buffer, "png", compress_level=3)
    return buffer.getvalue()


def palette_of(image: Image.Image) -> Image.Image:
    """An image's main colours, with pure white among them."""
    colours = image.quantize(255, Image.Quantize.FASTOCTREE).getpalette() or []
    # The averaged near-white would turn the page grey.
    triples = [colours[at : at + 3] for at in range(0, min(len(colours), 765), 3)]
    palette = Image.new("P", (1, 1))
    palette.putpalette([255] * 3 + [part for triple in triples if min(triple) < 248 for part in triple])
    return palette


def with_palette(image: Image.Image, palette: Image.Image) -> Image.Image:
    """The image in a palette's nearest colours."""
    return image.quantize(palette=palette, dither=Image.Dither.NONE)
