"""The look that all figures share. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

ARM_COLOURS = {"bce": "#0072B2", "bce_tuned": "#56B4E9", "ks_default": "#E69F00", "ks_tuned": "#D55E00"}
ARM_DASHES = {"bce": "-", "bce_tuned": "--", "ks_default": ":", "ks_tuned": "-."}
GOOD, BAD, INK, FAINT = "#009E73", "#CC79A7", "#222222", "#999999"
_PROBABILITY_TICKS = (0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.7, 1)


class Plot(Figure):
    """A Figure that shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self, dpi=90)


def panels(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (6.4, 4.0), **shared: Any
) -> tuple[Plot, list[Axes]]:
    figure = Plot(figsize=size, layout="constrained")
    FigureCanvasAgg(figure)
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#ececec")
        ax.set_axisbelow(True)
    return figure, axes


def arm_line(arm: str, label: str = "{}") -> dict[str, Any]:
    return {"color": ARM_COLOURS[arm], "linestyle": ARM_DASHES[arm], "label": label.format(arm)}


def root_scale(ax: Axes, which: str, top: float = 1.0) -> None:
    """A square-root axis of shares: it spreads out small probabilities and, unlike a log axis, has a 0."""
    functions = (lambda v: np.sign(v) * np.sqrt(np.abs(v)), lambda v: v * np.abs(v))
    ticks = [tick for tick in _PROBABILITY_TICKS if tick <= top]
    for letter in which:
        getattr(ax, f"set_{letter}scale")("function", functions=functions)
        getattr(ax, f"set_{letter}ticks")(ticks, [f"{tick:.0%}" for tick in ticks])
        getattr(ax, f"set_{letter}lim")(0, top)


def share_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=xlabel, ylabel=ylabel)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def png(figure: Figure, dpi: int = 120) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()
