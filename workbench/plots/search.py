"""What a study tried. Each function takes a table of trials with the columns number, state and score."""

import math
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from .style import ARM_COLOURS, INK, Plot, arm_line, panels

_PROXY = ARM_COLOURS["ks_tuned"]


def history(studies: Mapping[str, Any], metric: str) -> Plot:
    figure, (ax,) = panels(size=(9.6, 3.4))
    for arm, trials in studies.items():
        _dots(ax, trials, "number", "score", ARM_COLOURS[arm])
        best = trials.score.where(trials.state == "complete").cummax().ffill()
        ax.step(trials.number, best, where="post", **arm_line(arm, "{}, best so far"))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Trial; hollow dots were pruned", ylabel=f"Validation {metric}")
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def slices(trials: Any, log_scales: Mapping[str, bool], winner: int, metric: str) -> Plot:
    columns = min(4, len(log_scales))
    rows = math.ceil(len(log_scales) / columns)
    figure, axes = panels(columns, rows, size=(1.6 + 2 * columns, 2.8 * rows), sharey=True)
    best = trials[trials.number == winner]
    for ax, (name, log) in zip(axes, log_scales.items(), strict=False):
        _dots(ax, trials, name, "score", _PROXY)
        ax.plot(best[name], best.score, "*", color=INK, markersize=12)
        ax.set_xlabel(name, parse_math=False)
        if log:
            ax.set_xscale("log")
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(NullFormatter())
    for unused in axes[len(log_scales) :]:
        unused.remove()
    axes[0].set_ylabel(f"Validation {metric}")
    return figure


def proxy_against_ks(trials: Any) -> Plot:
    figure, (ax,) = panels(size=(5.4, 3.4))
    _dots(ax, trials, "val_proxy_value", "val_ks", _PROXY)
    ax.set(xlabel="The loss at its default weights (lower is better)", ylabel="Validation KS")
    return figure


def pareto_front(trials: Any, front: Any, metric: str) -> Plot:
    figure, (ax,) = panels(size=(5.4, 3.6))
    _dots(ax, trials, "val_raw_calibration_error", "score", _PROXY)
    ax.step(front.val_raw_calibration_error, front.score, "o-", where="post", color=INK, label="Pareto front")
    ax.set(xlabel="Raw calibration error", ylabel=f"Validation {metric}")
    ax.legend(frameon=False)
    return figure


def _dots(ax: Axes, trials: Any, x: str, y: str, colour: str) -> None:
    for state, face in (("complete", colour), ("pruned", "none")):
        chosen = trials[trials.state == state]
        ax.plot(chosen[x], chosen[y], "o", color=colour, markerfacecolor=face, markersize=5)
