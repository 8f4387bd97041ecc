"""The target column as good and bad."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Question, counted, flag
from ..evaluation.slices import FEWEST_BORROWERS
from ..scoring.labels import label, to_labels

_BAD_OF_PAIR = {
    frozenset(pair): pair[1] for pair in (("0", "1"), ("false", "true"), ("no", "yes"), ("good", "bad"))
}
_NEGATION = re.compile(r"\b(?:no|not|non|never)\b|^non")
_BAD_WORD = re.compile(
    r"\b(?:bad|default|defaulted|defaulter|lost|loss|delinquent|(?:charged|written).off)\b"
)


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
    value_labels: Mapping[str, str]
    """What the stored values of those statuses stood for, if the file said."""

    @property
    def notes(self) -> list[str]:
        """A sentence that counts the rows that are neither good nor bad, if there were any."""
        if not self.left_out:
            return []
        # What only a few rows have may be a name that has slipped into the column.
        named = [
            f"{status} ({count:,})" for status, count in self.left_out.items() if count >= FEWEST_BORROWERS
        ]
        among = f", among them {', '.join(named[:8])}" if named else ""
        return [
            f"Left out {counted(sum(self.left_out.values()), 'row')} with neither a good nor a bad outcome{among}."
        ]


def usual_bad(statuses: Sequence[str]) -> str | None:
    """Which of two statuses in lower case means bad, if they are a pair that needs no explaining."""
    return _BAD_OF_PAIR.get(frozenset(statuses))


def read_target(
    column: Any,
    name: str,
    bad: Sequence[str],
    good: Sequence[str],
    value_labels: Mapping[str, str],
    known: bool = False,
) -> Target:
    """Read the outcomes.

    Args:
        column: an Arrow column.
        name: its header.
        bad: the statuses that are bad. If empty, the usual one of two, or else the only one that is not good.
        good: the statuses that are good. If given, rows with any other status or none are left out.
        value_labels: what the stored values stand for. A status may then be given either way.
        known: whether the statuses come from training, so that some may be absent here.
    """
    positions, spellings = to_labels(column, name, value_labels=value_labels)
    statuses, left_out = [spelling.casefold() for spelling in spellings], {}
    if _ends_in_total(positions, statuses):
        positions, left_out = positions[:-1], {"a row of totals": 1}
    blanks, *tally = np.bincount(positions + 1, minlength=len(statuses) + 1).tolist()
    counts = Counter({status: count for status, count in zip(statuses, tally, strict=True) if count})

    def as_statuses(given: Sequence[str]) -> list[str]:
        return [*dict.fromkeys(label(value_labels.get(label(one), one)).casefold() for one in given)]

    if blanks and not good:
        raise Question(
            f"The target {name!r} is missing in {counted(blanks, 'row')}, first in data row "
            f"{(positions < 0).argmax() + 1:,}. Name the good outcome with --good VALUE to leave such rows out.",
            name,
            [flag("--good", status) for status, _ in counts.most_common(4)],
        )
    bad, good = _sides(name, counts, as_statuses(bad), as_statuses(good), known, bool(value_labels))
    is_bad, is_good = (
        np.array([status in side for status in (*statuses, None)])[positions] for side in (bad, good)
    )
    if not is_bad.any() or not is_good.any():
        raise Question(
            f"The target {name!r} has one class only: {_shown(counts)}. It needs good and bad rows.", name
        )
    left_out |= {status: count for status, count in counts.most_common() if status not in (*bad, *good)}
    if blanks:
        left_out["no status"] = blanks
    rows = np.flatnonzero(is_bad | is_good)
    used = {value: text for value, text in value_labels.items() if label(text).casefold() in (*bad, *good)}
    return Target(is_bad[rows], rows, good, bad, left_out, used)


def _sides(
    name: str, counts: Counter[str], bad: list[str], good: list[str], known: bool, labelled: bool
) -> tuple[list[str], list[str]]:
    """The bad and the good statuses, with whichever the user has left out filled in."""
    for setting, given in (("--bad", bad), ("--good", good)):
        if not known and (absent := [status for status in given if status not in counts]):
            raise Question(
                f"{setting}: the target {name!r} has no value {absent[0]!r}. Choose from {_shown(counts)}.",
                name,
                [flag(setting, status) for status, _ in counts.most_common(8)],
            )
    if both := set(bad) & set(good):
        raise Question(f"{min(both)!r} is given to both --bad and --good. Remove one.", name)
    others = [status for status in counts if status not in (*bad, *good)]
    if not good and len(others) > (1 if bad else 2):
        raise Question(
            f"The target {name!r} must have two values and has {len(counts):,}: {_shown(counts)}. Name the statuses "
            "with --bad VALUE and --good VALUE, which leaves the others out, or check --target.",
            name,
            ["--bad VALUE --good VALUE"],
        )
    if not bad and len(others) > 1:
        bad = [
            status for status in others if any(usual_bad([status, one]) == status for one in good or others)
        ]
        if not bad and labelled:
            bad = [status for status in others if _BAD_WORD.search(status) and not _NEGATION.search(status)]
        if len(bad) != 1:
            raise Question(
                f"The target {name!r} has the values {_shown(counts)}. Say which is bad with --bad VALUE.",
                name,
                [flag("--bad", status) for status in others[:8]],
            )
    bad = bad or others
    return bad, good or [status for status in others if status not in bad]


def _shown(counts: Counter[str]) -> str:
    return ", ".join(f"{status!r} ({counted(count, 'row')})" for status, count in counts.most_common(8))


def _ends_in_total(positions: Array, statuses: list[str]) -> bool:
    """Whether the last cell of a 0/1 column is the sum of the others."""
    last = positions[-1]
    if len(statuses) != 3 or not {"0", "1"} < set(statuses) or last < 0:
        return False
    ones = np.count_nonzero(positions == statuses.index("1"))
    return bool(ones > 2 and statuses[last] == str(ones) and np.count_nonzero(positions == last) == 1)
