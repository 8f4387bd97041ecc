"""The arms side by side."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..compiled import Array
from ..metrics.summary import ROW_SHARES, SCORE_EDGES, Curves
from .run_plots import calibration_axes, distribution_axes, ks_axes
from .style import ARM_COLOURS, FAINT, Plot, arm_line, panels, share_axes

_WIDE = (9.6, 3.9)


def ks_overlay(arms: Mapping[str, Curves]) -> Plot:
    figure, (both, gap) = panels(2, size=_WIDE)
    for arm, curves in arms.items():
        at, bad, good = curves["peak"]
        both.plot(ROW_SHARES, curves["good"], **arm_line(arm))
        both.plot(ROW_SHARES, curves["bad"], **arm_line(arm, label=""))
        both.plot([at, at], [bad, good], color=ARM_COLOURS[arm], linewidth=1)
        gap.plot(ROW_SHARES, np.subtract(curves["good"], curves["bad"]), **arm_line(arm))
        gap.plot(at, good - bad, "o", color=ARM_COLOURS[arm])
    ks_axes(both)
    both.set_title("Good rows (upper curves) and bad rows (lower)")
    both.legend(frameon=False)
    gap.xaxis.set_major_formatter("{x:.0%}")
    gap.set(xlim=(0, 1), xlabel=both.get_xlabel(), ylabel="TPR − FPR", title="The gap; the dot is KS")
    return figure


def roc_overlay(arms: Mapping[str, Curves]) -> Plot:
    figure, (ax,) = panels(size=(4.8, 3.9))
    ax.plot([0, 1], [0, 1], color=FAINT, linewidth=1)
    for arm, curves in arms.items():
        ax.plot(1 - np.array(curves["good"]), 1 - np.array(curves["bad"]), **arm_line(arm))
    share_axes(ax, "Good rows rejected (FPR)", "Bad rows rejected (TPR)")
    ax.legend(frameon=False, loc="lower right")
    return figure


def calibration_overlay(arms: Mapping[str, Curves]) -> Plot:
    figure, axes = panels(2, size=_WIDE)
    top = _headroom(max(np.max(curves[stage]) for curves in arms.values() for stage in ("raw", "calibrated")))
    for ax, stage in zip(axes, ("raw", "calibrated"), strict=True):
        calibration_axes(ax, top)
        ax.set_title(stage.capitalize())
        for arm, curves in arms.items():
            ax.plot(*curves[stage], marker="o", markersize=3, **arm_line(arm))
    axes[0].legend(frameon=False)
    return figure


def reliability_bands(arms: Mapping[str, Mapping[str, Array]]) -> Plot:
    """Each arm gives `raw`, `calibrated`, `observed`, `low` and `high`, by grade."""
    figure, axes = panels(len(arms), 2, size=(9.6, 5.2), sharex=True, sharey=True)
    top = _headroom(max(np.max(list(grades.values())) for grades in arms.values()))
    cells = [(stage, arm) for stage in ("raw", "calibrated") for arm in arms]
    for ax, (stage, arm) in zip(axes, cells, strict=True):
        grades = arms[arm]
        calibration_axes(ax, top)
        ax.fill_between(
            grades[stage], grades["low"], grades["high"], color=ARM_COLOURS[arm], alpha=0.25, linewidth=0
        )
        ax.plot(grades[stage], grades["observed"], "o-", color=ARM_COLOURS[arm], markersize=3)
        ax.set_title(f"{arm}, {stage}", fontsize=10)
        ax.tick_params(labelsize=7)
        ax.tick_params(axis="x", rotation=90)
        ax.label_outer()
    return figure


def distribution_overlay(arms: Mapping[str, Curves]) -> Plot:
    figure, axes = panels(2, size=_WIDE)
    top = _headroom(max(max(c["good_histogram"] + c["bad_histogram"]) for c in arms.values()))
    for ax, name in zip(axes, ("good", "bad"), strict=True):
        for arm, curves in arms.items():
            ax.stairs(curves[f"{name}_histogram"], SCORE_EDGES, linewidth=1.5, **arm_line(arm))
        distribution_axes(ax, top)
        ax.set_title(f"{name.capitalize()} rows")
    axes[0].legend(frameon=False)
    return figure


def learning_curves(
    histories: Mapping[str, Sequence[Sequence[float]]], chosen: Mapping[str, float], metric: str
) -> Plot:
    figure, (ax,) = panels(size=(6.4, 3.4))
    for arm, history in histories.items():
        rounds, scores = np.transpose(history)
        ax.plot(rounds, scores, **arm_line(arm))
        ax.plot(chosen[arm], scores[rounds == chosen[arm]], "o", color=ARM_COLOURS[arm])
    ax.set(xlabel="Round; the dot is where the arm stopped", ylabel=f"Validation {metric}")
    ax.legend(frameon=False)
    return figure


def _headroom(highest: float) -> float:
    return min(1.0, 1.2 * float(highest))
