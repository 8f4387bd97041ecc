"""The arms side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from ..evaluation.calibration import Band
from ..metrics.curves import ROW_SHARES, Check, Curves
from .run_plots import CALIBRATION_LABELS, KS_LABELS, SCORE_LABEL, Frame, density_axes, outlines
from .style import (
    BAD,
    FAINT,
    GOOD,
    INK,
    Lines,
    Plot,
    calibration_axes,
    drawable,
    label,
    legend_beside,
    panels,
    share_axis,
)

_LEGEND = 1.65
Runs = Mapping[str, Curves]


def ks_overlay(arms: Runs, lines: Lines, main: str) -> Plot:
    """One arm's two cumulative curves, and every arm's gap between its own."""
    figure, (both, gap) = panels(2, size=(3.1, 2.8), right=_LEGEND)
    at, bad, good = arms[main].peak
    both.plot(ROW_SHARES, arms[main].good, color=GOOD, label="good")
    both.plot(ROW_SHARES, arms[main].bad, "--", color=BAD, label="bad")
    both.plot([at, at], [bad, good], color=INK, marker="_")
    share_axis(both, "xy")
    label(both, *KS_LABELS, f"{drawable(main, 'The model')}: KS {arms[main].ks:.3f}")
    both.legend(frameon=False, loc="upper left")
    _gaps(gap, arms, lines)
    legend_beside(gap)
    return figure


def roc_overlay(arms: Runs, lines: Lines) -> Plot:
    """ROC curves."""
    figure, (ax,) = panels(size=(3.4, 3.0), above=0.15, right=_LEGEND)
    ax.plot([0, 1], [0, 1], color=FAINT, linewidth=1)
    for arm, curves in arms.items():
        ax.plot(1 - np.array(curves.good), 1 - np.array(curves.bad), **lines[arm])
    share_axis(ax, "xy")
    label(ax, "Good rows rejected (FPR)", "Bad rows rejected (TPR)")
    legend_beside(ax)
    return figure


def calibration_overlay(arms: Runs, lines: Lines) -> Plot:
    """Observed against predicted by decile, before and after calibration."""
    figure, axes = panels(2, size=(3.1, 2.9), right=_LEGEND)
    for ax, stage in zip(axes, ("raw", "calibrated"), strict=True):
        _reliability(ax, arms, lines, stage)
    legend_beside(axes[1])
    return figure


def reliability_bands(arms: Mapping[str, Sequence[Band]], lines: Lines) -> Plot:
    """Calibrated probabilities by band, with the 95% interval of each band's bad rate."""
    figure, axes = panels(len(arms), size=(2.4, 2.4))
    points = {
        arm: np.array([(band.predicted, band.observed.rate, *band.observed.bounds()) for band in bands])
        for arm, bands in arms.items()
    }
    top = min(1.0, 1.1 * max(table.max() for table in points.values()))
    for ax, (arm, table) in zip(axes, points.items(), strict=True):
        predicted, observed, low, high = np.sqrt(table).T
        calibration_axes(ax, top)
        ax.fill_between(predicted, low, high, color=lines[arm]["color"], alpha=0.25, linewidth=0)
        ax.plot(predicted, observed, "o-", color=lines[arm]["color"], markersize=3)
        ax.tick_params(labelsize=7.5)
        label(ax, *CALIBRATION_LABELS, drawable(arm, ""), y_at=0.45)
    return figure


def distributions(arms: Runs) -> Plot:
    """Good against bad, a panel an arm, on one axis."""
    columns = 3 if len(arms) in (5, 6, 9) else 4
    figure, axes = panels(len(arms), columns, size=(9.3 / columns - 0.25, 1.45), left=0.25)
    frame = Frame.around(arms.values())
    for place, (ax, (arm, curves)) in enumerate(zip(axes, arms.items(), strict=True)):
        _densities(ax, curves, frame, legend=place == 0)
        label(
            ax, SCORE_LABEL if place >= len(arms) - columns else "", title=drawable(arm, f"arm {place + 1}")
        )
        ax.xaxis.label.set_fontsize(9)
    return figure


def learning_curves(
    histories: Mapping[str, Sequence[Check]], chosen: Mapping[str, float], lines: Lines, metric: str
) -> Plot:
    """The validation score by round, with a dot at each arm's `chosen` round."""
    figure, (ax,) = panels(size=(5.2, 2.6), above=0.15, left=0.9, right=_LEGEND)
    for arm, history in histories.items():
        rounds, scores = np.array([check[:2] for check in history]).T
        ax.plot(rounds, scores, **lines[arm])
        ax.plot(chosen[arm], scores[rounds == chosen[arm]], "o", color=lines[arm]["color"], markersize=5)
    label(ax, "Round; the dot is where the arm stopped", f"Validation {metric}", y_at=0.65)
    legend_beside(ax)
    return figure


def beside_baseline(arms: Runs, lines: Lines, title: str) -> Plot:
    """KS, raw calibration and the score distribution of two runs, for a notebook."""
    figure, (gap, calibration, *densities) = panels(4, size=(2.35, 2.35), left=0.72, above=0.62)
    figure.suptitle(drawable(title, "", 140), y=0.985, parse_math=False)
    _gaps(gap, arms, lines)
    gap.legend(
        [*gap.lines[::2]],
        [f"{arm}: KS {curves.ks:.3f}" for arm, curves in arms.items()],
        frameon=False,
        loc="lower center",
        fontsize=9,
    )
    gap.set_title("The gap, with the folds pooled")
    _reliability(calibration, arms, lines, "raw")
    calibration.tick_params(labelsize=8)
    frame = Frame.around(arms.values())
    for place, (ax, (arm, curves)) in enumerate(zip(densities, arms.items(), strict=True)):
        _densities(ax, curves, frame, legend=place == 0)
        label(ax, SCORE_LABEL, title=f"Scores: {arm}")
    return figure


def _gaps(ax: Axes, arms: Runs, lines: Lines) -> None:
    for arm, curves in arms.items():
        at, bad, good = curves.peak
        ax.plot(ROW_SHARES, np.subtract(curves.good, curves.bad), **lines[arm])
        ax.plot(at, good - bad, "o", color=lines[arm]["color"], markersize=4)
    share_axis(ax, "x")
    ax.set_ylim(bottom=0)
    label(ax, KS_LABELS[0], "TPR − FPR", "The gap; KS is its peak", y_at=0.5)


def _reliability(ax: Axes, arms: Runs, lines: Lines, stage: str) -> None:
    calibration_axes(ax, Frame.around(arms.values()).top)
    label(ax, *CALIBRATION_LABELS, f"{stage.capitalize()} probabilities", y_at=0.5)
    for arm, curves in arms.items():
        ax.plot(*np.sqrt(getattr(curves, stage)), marker="o", markersize=2.5, **lines[arm])


def _densities(ax: Axes, curves: Curves, frame: Frame, legend: bool) -> None:
    shapes = density_axes(ax, frame, most_ticks=5)
    for shape, outline in zip(shapes, outlines(curves), strict=True):
        shape.set_xy(outline)
    ax.tick_params(labelsize=8.5)
    if legend:
        ax.legend(handles=shapes, frameon=False, loc="upper right", fontsize=9, handlelength=1)
