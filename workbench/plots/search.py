"""What a study tried. Each function takes a table of trials with the columns number, state and score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .style import INK, Lines, Plot, drawable, label, legend_beside, panels


def history(studies: Mapping[str, Any], lines: Lines, metric: str) -> Plot:
    """Each trial's score, and the best so far among those that can win."""
    figure, (ax,) = panels(size=(6.6, 2.6), left=0.9, above=0.15, right=1.65)
    for arm, trials in studies.items():
        _dots(ax, trials, trials.number, trials.score, lines[arm]["color"])
        ax.step(
            trials.number,
            trials.score.where(trials.state == "complete").cummax().ffill(),
            where="post",
            **lines[arm],
        )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label(
        ax,
        "Trial; hollow dots were pruned, a cross is a reference, and a line is the best so far",
        f"Validation {metric}",
        y_at=0.65,
    )
    legend_beside(ax)
    return figure


def slices(trials: Any, log_scales: Mapping[str, bool], winner: int, colour: str, metric: str) -> Plot:
    """The score against each parameter. A star marks the winner."""
    figure, axes = panels(len(log_scales), 4, size=(1.6, 1.9), left=0.75, above=0.15)
    best = trials.number == winner
    for place, (ax, (name, log)) in enumerate(zip(axes, log_scales.items(), strict=True)):
        values = trials[name].map(lambda value: 0.5 if isinstance(value, str) else float(value))
        values = np.log10(values.where(values > 0)) if log else values
        _dots(ax, trials, values, trials.score, colour)
        ax.plot(values[best], trials.score[best], "*", color=INK, markersize=11)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(3))
        if log:
            ax.xaxis.set_major_formatter(lambda power, _: f"{10**power:.2g}")
        ax.tick_params(labelsize=8.5)
        label(ax, drawable(name, "", 22), "" if place % 4 else f"Validation {metric}")
    return figure


def proxy_against_ks(trials: Any, colour: str) -> Plot:
    """KS against the loss's own value."""
    figure, (ax,) = panels(size=(4.2, 2.4), left=0.9, above=0.15)
    _dots(ax, trials, trials.val_proxy_value, trials.val_ks, colour)
    label(ax, "The loss at its default weights (lower is better)", "Validation KS", y_at=0.65)
    return figure


def pareto_front(trials: Any, front: Any, colour: str, metric: str) -> Plot:
    """The score against the raw calibration error."""
    figure, (ax,) = panels(size=(4.2, 2.6), left=0.9, above=0.15)
    _dots(ax, trials, trials.val_raw_calibration_error, trials.score, colour)
    ax.step(front.val_raw_calibration_error, front.score, "o-", where="post", color=INK, label="Pareto front")
    label(ax, "Raw calibration error", f"Validation {metric}", y_at=0.65)
    ax.legend(frameon=False)
    return figure


def _dots(ax: Axes, trials: Any, x: Any, y: Any, colour: str) -> None:
    for state, marker, face in (
        ("complete", "o", colour),
        ("pruned", "o", "none"),
        ("reference", "x", colour),
    ):
        chosen = trials.state == state
        ax.plot(x[chosen], y[chosen], marker, color=colour, markerfacecolor=face, markersize=4.5)
