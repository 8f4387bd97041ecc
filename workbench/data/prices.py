"""Columns that say what each loan would lose if bad, or earn if good."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..config.values import LARGEST_PRICE
from ..errors import WorkbenchError, counted, flag
from ..scoring.encoder import Encoder
from .columns import Column, decide
from .decimals import Marks
from .roles import Labelled

PRICES = {"loss_on_bad": True, "margin_on_good": False}
"""Each price, and whether it is the bad loans that it applies to."""


class Price(NamedTuple):
    """A column of prices."""

    values: Array
    known: bool
    """Whether the user has kept it as a feature, and so says that it is known when the loan is decided."""


def read_price(role: str, column: Column, marks: Marks, parts: Sequence[Labelled], kept: bool) -> Price:
    """A price for every row. It may be blank for a loan that it does not apply to, unless it is `kept`."""
    feature, values = decide(column._replace(categorical=False, missing=()), marks)
    later = (Encoder([feature], part.dialect).numbers(feature, part.role(role)) for part in parts[1:])
    values, side = np.concatenate([values, *later]), "bad" if PRICES[role] else "good"
    applies = np.concatenate([part.y == PRICES[role] for part in parts])
    option = flag(f"--{role.replace('_', '-')}", column.name)
    if (wrong := applies & ~np.isfinite(values)).any():
        raise WorkbenchError(
            f"{option}: it is blank for {counted(wrong.sum(), f'{side} loan')}. Give each an amount."
        )
    if np.nanmax(np.abs(values)) >= LARGEST_PRICE:
        raise WorkbenchError(f"{option}: it has an amount of {LARGEST_PRICE:g} or more. Use a larger unit.")
    if values[applies].mean() <= 0:
        raise WorkbenchError(
            f"{option}: its mean over the {side} loans is not above 0. Give positive amounts."
        )
    return Price(values, kept and bool(np.isfinite(values).all()))
