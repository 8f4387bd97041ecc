"""What each weight of a loss does. Each function takes rows of a sweep's table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..metrics.curves import Curves
from .run_plots import SCORE_LABEL, Frame, outlines
from .style import BCE, FAINT, INK, PROXY, Plot, calibration_axes, drawable, label, panels, score_axis


def along_ranges(lines: Mapping[str, Any], bce: Any, min_gain: float, on_log_scale: Collection[str]) -> Plot:
    """A column for each parameter: ΔKS above, and calibration before and after the calibrator below."""
    count = len(lines)
    figure, axes = panels(2 * count, count, size=(min(3.4, 10.8 / count - 0.8), 1.65), above=0.12, below=0.68)
    for place, (name, line) in enumerate(lines.items()):
        ranking, calibration, at = axes[place], axes[count + place], line[name].to_numpy(float)
        ranking.sharey(axes[0])
        calibration.sharey(axes[count])
        if name in on_log_scale:
            at = np.log(at)
        ranking.axhline(0, color=BCE, linewidth=1)
        ranking.axhline(min_gain, color=INK, linewidth=1, linestyle=":")
        ranking.errorbar(
            at, line.delta_ks, line.delta_ks_high - line.delta_ks, fmt="o-", color=PROXY, markersize=4
        )
        calibration.axhline(bce.calibration_error, color=BCE, linewidth=1, label="BCE")
        calibration.plot(
            at, line.raw_calibration_error, "o--", color=PROXY, markerfacecolor="white", label="raw"
        )
        calibration.plot(at, line.calibration_error, "o-", color=PROXY, markersize=4, label="calibrated")
        calibration.yaxis.set_major_formatter(PercentFormatter(1))
        for ax, title in ((ranking, "ΔKS against BCE"), (calibration, "Calibration error")):
            ax.set_xticks(at, [f"{value:g}" for value in line[name]], rotation=45)
            ax.yaxis.set_major_locator(MaxNLocator(4))
            ax.tick_params(labelsize=8.5)
            label(ax, drawable(name, f"parameter {place + 1}", 22), "" if place else title, y_at=0.6)
            ax.xaxis.set_label_coords(0.5, -0.27)
    axes[count].set_ylim(bottom=0)
    axes[count].legend(frameon=False, fontsize=8.5)
    return figure


def heat_maps(grid: Sequence[Any], clear: Sequence[Any], values: Mapping[str, Sequence[float]]) -> Plot:
    """ΔKS and raw calibration error over two parameters, the first across. A star marks a ΔKS beyond chance."""
    (across, xs), (up, ys) = values.items()
    figure, (ranking, calibration) = panels(2, size=(4.1, 2.5))
    delta, error = (np.array([row[name] for row in grid]) for name in ("delta_ks", "raw_calibration_error"))
    reach = max(0.01, np.nanmax(np.abs(delta)))
    stars = np.where(np.array(clear) != 0, "*", "")
    _cells(
        ranking,
        colormaps["RdBu"](0.5 + delta / (2 * reach)),
        delta,
        np.char.mod("%+.3f", delta.round(3) + 0.0) + stars,
    )
    _cells(
        calibration, colormaps["Oranges"](error / np.nanmax(error)), error, np.char.mod("%.1f%%", 100 * error)
    )
    for ax, title in (
        (ranking, "ΔKS against BCE; * is beyond chance"),
        (calibration, "Raw calibration error"),
    ):
        ax.set_xticks(range(len(xs)), [f"{value:g}" for value in xs])
        ax.set_yticks(range(len(ys)), [f"{value:g}" for value in ys])
        label(ax, drawable(across, "", 22), drawable(up, "", 22), title)
    return figure


def scales(lines: Mapping[str, Mapping[str, Curves]], bce: Curves) -> Plot:
    """A column for each parameter: the raw score against the calibrated PD, and the score distribution below."""
    count, frame = len(lines), Frame.around([bce, *(own for line in lines.values() for own in line.values())])
    figure, axes = panels(2 * count, count, size=(min(3.4, 10.8 / count - 0.8), 2.1))
    for place, (name, line) in enumerate(lines.items()):
        scale, density = axes[place], axes[count + place]
        calibration_axes(scale, frame.top)
        score_axis(density, frame.low, frame.high, most_ticks=5)
        colours = [BCE, *colormaps["Oranges"](np.linspace(0.35, 1, len(line)))]
        for (value, curves), colour in zip({"BCE": bce, **line}.items(), colours, strict=True):
            scale.plot(
                *np.sqrt([curves.raw[0], curves.calibrated[0]]),
                ".-",
                color=colour,
                label=value,
                linewidth=1.2,
            )
            for outline, dashes in zip(outlines(curves), ("-", "--"), strict=True):
                density.plot(*outline.T, dashes, color=colour, linewidth=1.1)
        scale.legend(frameon=False, fontsize=8, loc="upper left", handlelength=1, labelspacing=0.2)
        label(
            scale,
            "Raw score",
            "" if place else "Calibrated PD",
            drawable(name, f"parameter {place + 1}", 22),
            0.5,
        )
        label(density, SCORE_LABEL, "" if place else "Good solid, bad dashed", y_at=0.25)
        for ax in (scale, density):
            ax.tick_params(labelsize=7.5)
    return figure


def _cells(ax: Axes, colours: Any, values: Any, texts: Any) -> None:
    ax.imshow(colours, origin="lower", aspect="auto")
    ax.grid(visible=False)
    for (row, column), value in np.ndenumerate(values):
        text, ink = texts[row, column], "white" if colours[row, column, :3].mean() < 0.45 else INK
        if np.isnan(value):
            text, ink = "failed", FAINT
        ax.text(column, row, text, ha="center", va="center", fontsize=9, color=ink)
