"""How far the studies are, in figures and in words."""

import html
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

_TRIALS_TO_ESTIMATE = 10  # The first few take far longer than the rest.
_SECONDS_BETWEEN_UPDATES = 0.25


class Progress(NamedTuple):
    """How far the studies are."""

    done: int
    total: int
    best_ks: float | None
    """The highest validation KS among the complete trials."""


class Stopwatch:
    """Words one run's progress, with the time that is left."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._resumed_at: int | None = None

    def describe(self, state: Progress) -> str:
        """Such as "12/60 trials, best validation KS 0.4012, 0:20 left"."""
        if self._resumed_at is None:
            self._resumed_at = state.done
        text, done_now = f"{state.done}/{state.total} trials", state.done - self._resumed_at
        if state.best_ks is not None:
            text += f", best validation KS {state.best_ks:.4f}"
        if done_now >= _TRIALS_TO_ESTIMATE and state.done < state.total:
            left = round((time.monotonic() - self._started) / done_now * (state.total - state.done))
            text += f", {left // 60}:{left % 60:02} left"
        return text


def notebook_bar() -> Callable[[Progress], None]:
    """A bar that is redrawn in the running cell. Outside a notebook it does nothing."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        return lambda state: None
    stopwatch, handle, drawn = Stopwatch(), sys.modules["IPython"].display.DisplayHandle(), None

    def advance(state: Progress) -> None:
        nonlocal drawn
        text = stopwatch.describe(state)
        if drawn is None or time.monotonic() - drawn > _SECONDS_BETWEEN_UPDATES or state.done == state.total:
            bar = f'<progress value="{state.done}" max="{state.total}"></progress> {html.escape(text)}'
            (handle.display if drawn is None else handle.update)(
                {"text/html": bar, "text/plain": text}, raw=True
            )
            drawn = time.monotonic()

    return advance
