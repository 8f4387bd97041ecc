"""What a fit's choice of features has to say for itself. `stumps.selection` makes the choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Cause = Literal["correlated", "explained", "reversed", "full"]


@dataclass(frozen=True)
class PassedOver:
    """A feature that is strong on its own, and was not chosen."""

    feature: str
    information_value: float
    cause: Cause
    """It is too like a chosen one; it adds no more than noise; it adds only against its trend; or there was no room."""
    nearest: str
    correlation: float
    """The chosen feature that it is most like, and how much."""


@dataclass(frozen=True)
class Selection:
    """The evidence for a choice."""

    passed_over: Sequence[PassedOver]
    correlations: Sequence[tuple[str, str, float]]
    """The largest among the chosen features."""
