"""Which rows are one borrower's. A split must not part them, and no label of theirs may ship."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Question, counted, flag, listing
from ..hashing import row_hashes
from .copies import find_copies
from .keys import MOST_ROWS, group_sizes, joined, key_of
from .profiles import FIXED_SHARE, MOST_PERIODS, telling_columns
from .screening import FEWEST_DISTINCT, is_named_as_borrower, is_thinly_spread

_FEWEST_VALUES, _FEWEST_PAIRS, _MOST_PAIRS = 40, 8, 5000
_MORE_THAN_GRADES, _MOST_ROWS_TO_PAIR = 100, 300_000


class Clues(NamedTuple):
    """A table's columns that may tell its borrowers apart, as numbers by name."""

    identifiers: Mapping[str, Array]
    """Those that look like identifiers, or are named as a borrower's."""
    labels: Mapping[str, Array]
    numbers: Mapping[str, Array]
    """The features that are categories, and the others."""
    dates: Sequence[Array] = ()


class Grouping(NamedTuple):
    """The rows that stay together."""

    group: Array | None
    """A number for each row, or None if every row stands alone."""
    borrower: list[list[str]]
    """What was taken for the borrower: rows are one's if they agree in all the columns of any of these lists."""
    identifiers: list[str]
    """Those of the columns that only name a borrower, and so are no features."""
    notes: list[str]


def find_borrower(clues: Clues, y: Array, copies: Array | None) -> tuple[list[list[str]], list[str]]:
    """Look for a repeating identifier; else for a category of names; else for a few fixed facts.

    Returns:
        The `borrower` and the `identifiers` of a `Grouping`.
    """
    rows = np.arange(len(y)) if copies is None else np.unique(copies, return_index=True)[1]
    evidence = _Evidence(clues, y, rows)
    found = [name for name, values in clues.identifiers.items() if evidence.identifies(name, values)]
    if not found:
        finest_first = sorted(clues.labels.items(), key=lambda item: -np.fmax.reduce(item[1], initial=0))
        found = [name for name, values in finest_first if evidence.names_people(values)][:1]
    if found:
        return [[name] for name in found], found
    fixed = _fixed_facts({**clues.numbers, **clues.labels}, evidence)
    return [fixed] if fixed else [], []


def find_groups(
    matrix: Array, y: Array, clues: Clues, given: Array | None = None, borrower: list[list[str]] | None = None
) -> Grouping:
    """Find a borrower's rows, unless the user has named them, and copied rows.

    Args:
        matrix: the features.
        y: the outcomes.
        clues: the columns to look in. They include any that `borrower` names.
        given: the groups of --group.
        borrower: the columns that the settings name, as `Grouping` has them. None has them found.
    """
    identifiers: list[str] = []
    copies, notes = find_copies(matrix, y), []
    keys = [] if given is None else [given]
    if given is None and borrower is None:
        borrower, identifiers = find_borrower(clues, y, copies)
    if borrower:
        columns = {**clues.numbers, **clues.labels, **clues.identifiers}
        keys = [key_of_columns([columns[name] for name in names]) for names in borrower]
        group, clue = joined(keys), " or ".join(map(listing, borrower))
        if np.bincount(group).max() > 0.2 * len(group):
            raise Question(
                f"Rows repeat in {clue}, and together these link a large part of the table. "
                "Say which column is the borrower with --group COL.",
                flags=[flag("--group", name) for names in borrower for name in names],
            )
        notes.append(
            f"Rows that share {clue} are taken for one borrower's, and stay on one side of every split: "
            f"{len(y):,} rows of {group.max() + 1:,} borrowers. --group names another column."
        )
    before = joined(keys).max() + 1 if keys else len(y)
    if copies is not None and (merged := before - joined([*keys, copies]).max() - 1):
        keys.append(copies)
        notes.append(
            f"Copies stay with their originals, on one side of every split: {counted(merged, 'copied row')}."
        )
    return Grouping(joined(keys) if keys else None, borrower or [], identifiers, notes)


class _Evidence:
    """Whether the rows that share a value are alike, as one borrower's rows are."""

    def __init__(self, clues: Clues, y: Array, rows: Array) -> None:
        self._clues = clues
        self._shuffle = np.random.default_rng(0).permutation(rows)  # A file may be sorted by outcome.
        self._y = y[self._shuffle]
        self._standard_y = (self._y - y.mean()) / (y.std() or 1)

    def identifies(self, name: str, values: Array) -> bool:
        """Whether a column that may be an identifier repeats for a borrower."""
        counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
        if (
            len(counts) < FEWEST_DISTINCT
            or not ((counts > 1) & (counts <= max(MOST_ROWS, len(values) / 50))).any()
        ):
            return False
        if is_named_as_borrower(name) and is_thinly_spread(counts):
            return True
        return self.shared_outcomes(values) > 0.1 or self._alike(values, len(counts), but=name)

    def names_people(self, positions: Array) -> bool:
        """Whether a category's labels are borrowers: many, small but for a placeholder, and with rows alike."""
        counts = np.bincount(positions[positions >= 0].astype(np.intp))
        if len(counts) < FEWEST_DISTINCT or np.count_nonzero(counts > MOST_PERIODS) > 1:
            return False
        return self.shared_outcomes(positions) > 0.3 or self._alike(positions, len(counts))

    def shared_outcomes(self, values: Array) -> float:
        """How much more the outcomes of rows with one value correlate than those of rows with neighbouring values.

        It is 0 if that is within chance, or if few rows repeat.
        """
        places = self._central(values)
        values = values[self._shuffle[places]]
        ordered = np.sort(values)
        same, differ = ordered[1:] == ordered[:-1], ordered[1:] > ordered[:-1]
        if differ.sum() < _FEWEST_VALUES or same.sum() < max(FEWEST_DISTINCT, 0.05 * len(values)):
            return 0.0
        order = values.argsort(kind="stable")
        same &= group_sizes(np.r_[0, np.cumsum(~same)])[1:] <= MOST_ROWS
        y, standard = self._y[places][order], self._standard_y[places][order]
        if min((same & side[1:] & side[:-1]).sum() for side in (y, ~y)) < _FEWEST_PAIRS:
            return 0.0
        products = standard[1:] * standard[:-1]
        excess = products[same].mean() - max(0.0, products[differ].mean())
        # About 5 standard errors of the first mean, and 2.5 of the second.
        return float(excess) if excess > max(5 / np.sqrt(same.sum()), 2.5 / np.sqrt(differ.sum())) else 0.0

    def _central(self, values: Array) -> Array | slice:
        """In a very large table, the rows of the middle values. A sample of rows would part those with one value."""
        step = len(values) // _MOST_ROWS_TO_PAIR
        distinct = np.unique(values[:: 10 * step]) if step > 1 else np.empty(0)
        distinct = distinct[~np.isnan(distinct)]
        if (reach := len(distinct) // (2 * max(step, 1))) < _FEWEST_VALUES:
            return slice(None)
        low, high = distinct[len(distinct) // 2 - reach], distinct[len(distinct) // 2 + reach - 1]
        return np.flatnonzero(((values >= low) & (values <= high))[self._shuffle])

    def _alike(self, values: Array, distinct: int, but: str = "") -> bool:
        """Whether rows with one value look like one borrower's: they share unusual amounts, or avoid sharing a date."""
        order = self._shuffle[values[self._shuffle].argsort(kind="stable")]
        same = np.flatnonzero(values[order[1:]] == values[order[:-1]])
        if len(same) < FEWEST_DISTINCT:
            return False
        same = same[:: 1 + len(same) // _MOST_PAIRS]
        one, other = order[same], order[same + 1]
        fixed = [np.mean(own[one] == own[other]) > 0.5 for name, own in self._telling.items() if name != but]
        # A grade may fix one number, such as the interest rate, but there are never very many grades.
        if any(fixed) and (np.mean(fixed) >= FIXED_SHARE or distinct > _MORE_THAN_GRADES):
            return True
        for dates in self._clues.dates:
            by_chance = np.count_nonzero(dates[one] == dates[np.roll(other, len(other) // 2)])
            if by_chance >= 20 and np.count_nonzero(dates[one] == dates[other]) <= by_chance / 20:
                return True
        return False

    @cached_property
    def _telling(self) -> dict[str, Array]:
        return telling_columns(self._clues.numbers)


def _fixed_facts(features: Mapping[str, Array], evidence: _Evidence) -> list[str]:
    """With no identifier, a few columns that never change, such as income and age, may still pick out a borrower."""
    alone = {name: evidence.shared_outcomes(values) for name, values in features.items()}
    names = sorted((name for name in alone if alone[name]), key=lambda name: -alone[name])
    best, to_beat = 0, 0.4
    for count in range(1, min(4, len(names)) + 1):
        key = key_of(row_hashes(np.column_stack([features[name] for name in names[:count]])))
        if (together := evidence.shared_outcomes(key.astype(np.float64))) > to_beat:
            best, to_beat = count, together + 0.05
    # Hashes have no neighbouring values to subtract, so a merely predictive feature could pass as one. The columns
    # must therefore score unhashed too.
    return names[:best] if sum(alone[name] for name in names[:best]) > 0.15 else []


def key_of_columns(columns: Sequence[Array]) -> Array:
    """A number for each row, equal where rows agree in all the columns."""
    if len(columns) == 1:
        return key_of(columns[0])
    matrix = np.column_stack(columns)
    numbered = np.unique(row_hashes(matrix), return_inverse=True)[1]
    return key_of(np.where(np.isnan(matrix).all(axis=1), np.nan, numbered))
