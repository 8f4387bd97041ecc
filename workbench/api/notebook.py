"""One try at a loss's weights as a notebook shows it, and sliders that make tries."""

import html
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..errors import WorkbenchError, import_extra
from ..report.blocks import Picture
from ..store.ledger import Outcome
from ..store.manifest import ArmInfo, Range

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = ("val_ks", "val_auc", "val_raw_log_loss", "val_log_loss", "val_raw_calibration_error", "rounds")
_THIS = "this try"


class Attempt:
    """A fit on the inner folds, beside BCE's.

    Attributes:
        params: the weights that were tried.
        metrics: its validation metrics, under the names that MLflow has.
    """

    def __init__(self, arms: Sequence[ArmInfo], outcomes: Sequence[Outcome]) -> None:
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
        return "Validation " + ", ".join(
            f"{title} {own[name]:.4f} (BCE {bce[name]:.4f})" for title, name in figures
        )

    def _repr_png_(self) -> bytes:
        return self._picture.content

    @cached_property
    def _picture(self) -> Picture:
        from ..plots.arms import beside_baseline
        from ..plots.style import lines_of

        curves = {name: outcome.items["curves"] for name, outcome in self._outcomes.items()}
        return Picture(_THIS, lambda: beside_baseline(curves, lines_of(self._arms)), "")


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
    caption, image = (
        widgets.HTML(),
        widgets.Image(format="png", layout={"max_width": "100%", "height": "auto"}),
    )

    def redraw(_change: Any = None) -> None:
        try:
            result = attempt(dict(start) | {name: control.value for name, control in controls.items()})
            image.value, caption.value = result._repr_png_(), html.escape(repr(result))
        except WorkbenchError as error:
            caption.value = html.escape(str(error))
        track()

    for control in controls.values():
        control.observe(redraw, "value")
    redraw()
    return widgets.VBox(
        [widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"}), caption, image]
    )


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
