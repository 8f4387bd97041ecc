"""The target column as good and bad."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import WorkbenchError, counted
from ..scoring.labels import label, to_labels

_BAD_OF_PAIR = {
    frozenset(pair): pair[1] for pair in (("0", "1"), ("false", "true"), ("no", "yes"), ("good", "bad"))
}


class Target(NamedTuple):
    """The outcomes of a table's rows."""

    y: Array
    """Whether each row that counts is bad."""
    rows: Array
    """The rows that count."""
    good: list[str]
    bad: list[str]
    left_out: dict[str, int]
    """How many rows had each other status."""


def usual_bad(statuses: Sequence[str]) -> str | None:
    """Which of two statuses in lower case means bad, if they are a pair that needs no explaining."""
    return _BAD_OF_PAIR.get(frozenset(statuses))


def read_target(
    column: Any, name: str, bad: Sequence[str], good: Sequence[str], known: bool = False
) -> Target:
    """Read the outcomes.

    Args:
        column: an Arrow column.
        name: its header.
        bad: the statuses that are bad. If empty, the usual one of two, or all that are not `good`'s one rival.
        good: the statuses that are good. If given, rows with any other status or none are left out.
        known: whether the statuses come from training, so that some may be absent here.
    """
    codes, spellings = to_labels(column, name)
    statuses, left_out = [spelling.casefold() for spelling in spellings], {}
    if _ends_in_total(codes, statuses):
        codes, left_out = codes[:-1], {"a row of totals": 1}
    tally = np.bincount(codes + 1, minlength=len(statuses) + 1).tolist()
    counts = +Counter(dict(zip(statuses, tally[1:], strict=True)))
    shown = ", ".join(f"{value!r} ({counted(count, 'row')})" for value, count in counts.most_common(8))
    bad, good = ([*dict.fromkeys(label(value).casefold() for value in given)] for given in (bad, good))
    for setting, values in (("--bad", bad), ("--good", good)):
        if not known and (absent := [value for value in values if value not in counts]):
            raise WorkbenchError(
                f"{setting}: the target {name!r} has no value {absent[0]!r}. Choose from {shown}."
            )
    if both := set(bad) & set(good):
        raise WorkbenchError(f"{min(both)!r} is given to both --bad and --good. Remove one.")
    if tally[0] and not good:
        raise WorkbenchError(
            f"The target {name!r} is missing in {counted(tally[0], 'row')}, first in data row "
            f"{(codes < 0).argmax() + 1:,}. Name the good outcome with --good VALUE to leave such rows out."
        )
    others = [status for status in counts if status not in (*bad, *good)]
    bad = bad or _only_bad(others, good, name, shown)
    good = good or [status for status in others if status not in bad]
    if len(good) > 1 and set(good) <= set(others):
        raise _too_many(name, len(counts), shown)
    is_bad, is_good = (
        np.array([status in side for status in (*statuses, None)])[codes] for side in (bad, good)
    )
    if not is_bad.any() or not is_good.any():
        raise WorkbenchError(f"The target {name!r} has one class only: {shown}. It needs good and bad rows.")
    left_out |= {status: count for status, count in counts.most_common() if status not in (*bad, *good)}
    rows = np.flatnonzero(is_bad | is_good)
    return Target(is_bad[rows], rows, good, bad, left_out | ({"no status": tally[0]} if tally[0] else {}))


def _only_bad(others: list[str], good: Sequence[str], name: str, shown: str) -> list[str]:
    if len(others) <= 1:
        return others
    usual = [status for status in others if any(usual_bad([status, one]) == status for one in good or others)]
    if len(usual) == 1:
        return usual
    if len(others) > 2 and not good:
        raise _too_many(name, len(others), shown)
    raise WorkbenchError(f"The target {name!r} has the values {shown}. Say which is bad with --bad VALUE.")


def _too_many(name: str, count: int, shown: str) -> WorkbenchError:
    return WorkbenchError(
        f"The target {name!r} must have two values and has {count:,}: {shown}. Name the statuses with --bad VALUE "
        "and --good VALUE, which leaves the others out, or check --target."
    )


def _ends_in_total(codes: Array, statuses: list[str]) -> bool:
    """Whether the last cell of a 0/1 column is the sum of the others."""
    if len(statuses) != 3 or not {"0", "1"} < set(statuses) or codes[-1] < 0:
        return False
    ones = np.count_nonzero(codes == statuses.index("1"))
    return bool(ones > 2 and statuses[codes[-1]] == str(ones) and np.count_nonzero(codes == codes[-1]) == 1)
