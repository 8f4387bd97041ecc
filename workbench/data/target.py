"""The target column as good and bad."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array
from ..errors import WorkbenchError
from ..scoring.cells import label, to_labels

_BAD_OF_PAIR = {
    frozenset(pair): pair[1] for pair in (("0", "1"), ("false", "true"), ("no", "yes"), ("good", "bad"))
}


class Target(NamedTuple):
    y: Array
    good: str
    bad: str


def read_target(column: Any, name: str, bad: str | None) -> Target:
    codes, spellings = to_labels(column, name)
    if (codes < 0).any():
        raise WorkbenchError(
            f"The target {name!r} is missing in {(codes < 0).sum():,} rows, first in data row "
            f"{(codes < 0).argmax() + 1:,}. Remove the rows that have no outcome."
        )
    labels = [spelling.casefold() for spelling in spellings]
    counts: Counter[str] = Counter()
    for value, count in zip(labels, np.bincount(codes).tolist(), strict=True):
        counts[value] += count
    shown = ", ".join(f"{value!r} ({count:,} rows)" for value, count in counts.most_common(6))
    if len(counts) == 1:
        raise WorkbenchError(f"The target {name!r} has one class only: {shown}. It needs good and bad rows.")
    if len(counts) > 2:
        raise WorkbenchError(
            f"The target {name!r} must have two values and has {len(counts):,}: {shown}. "
            "Recode or remove the rows that are neither good nor bad, or check --target."
        )
    chosen = _BAD_OF_PAIR.get(frozenset(counts)) if bad is None else label(bad).casefold()
    if chosen is None:
        raise WorkbenchError(
            f"The target {name!r} has the values {shown}. Say which is bad with --bad VALUE."
        )
    if chosen not in counts:
        raise WorkbenchError(f"--bad: the target {name!r} has no value {bad!r}. Choose from {shown}.")
    (good,) = set(counts) - {chosen}
    return Target((np.array(labels) == chosen)[codes], good, chosen)
