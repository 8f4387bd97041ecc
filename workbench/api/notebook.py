"""One try at a loss's weights as a notebook shows it, and sliders that make tries."""

import asyncio
import html
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..errors import import_extra
from ..report.blocks import Picture
from ..report.cells import short
from ..store.ledger import Outcome
from ..store.manifest import ArmInfo, Range

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = ("val_ks", "val_auc", "val_raw_log_loss", "val_log_loss", "val_raw_calibration_error", "rounds")
_THIS, _PAUSE_SECONDS = "this try", 0.25


class Attempt:
    """A fit on the inner folds, beside BCE's.

    Attributes:
        params: the weights that were tried.
        metrics: its validation metrics, under the names that MLflow has.
        scores: a DataFrame of the out-of-fold `y`, `margin` and `pd`, and any `weight`, by row of the table.
    """

    def __init__(self, arms: Sequence[ArmInfo], outcomes: Sequence[Outcome], scores: Any) -> None:
        self.scores = scores
        self._arms = [arms[0], arms[1].model_copy(update={"name": _THIS})]
        self._outcomes = {arm.name: outcome for arm, outcome in zip(self._arms, outcomes, strict=True)}
        self.params, self.metrics = outcomes[1].record.params, outcomes[1].record.metrics

    @property
    def table(self) -> Any:
        """A DataFrame of the main metrics, a row for BCE and one for this try."""
        return pd.DataFrame({name: outcome.record.metrics for name, outcome in self._outcomes.items()}).T[
            list(_SHOWN)
        ]

    @property
    def figure(self) -> "Figure":
        """KS, raw calibration and the score distribution, beside BCE's."""
        return self._picture.figure

    def __repr__(self) -> str:
        bce, own = (outcome.record.metrics for outcome in self._outcomes.values())
        figures = (("KS", "val_ks"), ("AUC", "val_auc"), ("raw log loss", "val_raw_log_loss"))
        return f"With {_weights(self.params)}. Validation " + ", ".join(
            f"{title} {own[name]:.4f} (BCE {bce[name]:.4f})" for title, name in figures
        )

    def _repr_png_(self) -> bytes:
        return self._picture.content

    @cached_property
    def _picture(self) -> Picture:
        from ..plots.arms import beside_baseline
        from ..plots.style import lines_of

        curves = {name: outcome.items["curves"] for name, outcome in self._outcomes.items()}
        return Picture(
            _THIS, lambda: beside_baseline(curves, lines_of(self._arms), _weights(self.params)), ""
        )


def sliders(
    ranges: Mapping[str, Range],
    start: Mapping[str, Any],
    attempt: Callable[[dict[str, Any]], Attempt],
    track: Callable[[], None],
) -> Any:
    """A widget that calls `attempt` whenever a slider is let go, redraws, and then calls `track`."""
    widgets = import_extra("ipywidgets", "notebooks")
    controls = {
        name: _slider(widgets, name, bounds, start[name])
        for name, bounds in ranges.items()
        if bounds.low != bounds.high
    }
    caption = widgets.HTML()
    image = widgets.Image(format="png", layout={"max_width": "100%", "height": "auto"})

    def position() -> dict[str, Any]:
        return dict(start) | {name: control.value for name, control in controls.items()}

    def redraw() -> None:
        params = position()
        image.layout.visibility, caption.value = "hidden", html.escape(f"Training {_weights(params)} …")
        try:
            result = attempt(params)
            image.value, caption.value = result._repr_png_(), html.escape(repr(result))
            image.layout.visibility = "visible"
        except Exception as error:  # A widget has no cell to show a traceback in.
            caption.value = html.escape(f"No plot for {_weights(params)}. {error}")
        track()

    pause = _AfterAPause(redraw)
    for control in controls.values():
        control.observe(pause.restart, "value")
    redraw()
    return widgets.VBox(
        [widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"}), caption, image]
    )


class _AfterAPause:
    """Calls a function once the changes have stopped coming.

    Moves that were made during a fit wait in the kernel's queue. Each restarts the pause, so only the last is trained.
    """

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._timer: asyncio.TimerHandle | None = None

    def restart(self, _change: Any) -> None:
        if self._timer is not None:
            self._timer.cancel()
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # A script has no queue.
            self._function()
        else:
            self._timer = loop.call_later(_PAUSE_SECONDS, self._function)


def _weights(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {short(value)}" for name, value in params.items())


def _slider(widgets: Any, name: str, bounds: Range, value: Any) -> Any:
    shared: dict[str, Any] = {
        "description": name,
        "style": {"description_width": "7em"},
        "layout": {"width": "26em"},
    }
    if bounds.choices:
        return widgets.Dropdown(
            options=bounds.choices, value=value if value in bounds else bounds.low, **shared
        )
    shared |= {"value": value, "continuous_update": False}
    if isinstance(bounds.low, int):
        return widgets.IntSlider(min=bounds.low, max=bounds.high, **shared)
    if bounds.log:
        return widgets.FloatLogSlider(
            min=math.log10(bounds.low), max=math.log10(bounds.high), step=0.02, **shared
        )
    step = 10.0 ** math.floor(math.log10((bounds.high - bounds.low) / 20))
    return widgets.FloatSlider(min=bounds.low, max=bounds.high, step=step, **shared)
