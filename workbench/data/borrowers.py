"""Which rows belong together: a borrower's repeated rows, and copies. A split must not part them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import WorkbenchError, counted, listing

_PERSON = r"cust(?:omer)?|client|cliente|borrower|member|applicant|person|obligor|debtor|kunde|客户"
_CONTRACT = (
    r"loan|acc(?:oun)?t|contract|application|app|user|card|firm|company|party|case|facility|sk|national"
)
_KEY = r"id|no|nr|num|number|key|code|ref|hash|name|编号"
_BORROWER_NAME = re.compile(
    rf"(?:{_PERSON}|id|uuid|guid|e?mail(?:address)?|ssn|cif|iban)|(?:{_PERSON}|{_CONTRACT})(?:{_KEY})"
    rf"|(?:sk)?id(?:{_PERSON}|{_CONTRACT}|curr)"
)
_FEWEST_BORROWERS, _MOST_ROWS = 20, 400
_FEWEST_VALUES, _FEWEST_PAIRS = 40, 8


class Grouping(NamedTuple):
    """The rows that stay together."""

    group: Array | None
    """A number for each row, or None if every row stands alone."""
    columns: list[str]
    """The columns that identify a borrower. They are no features."""
    notes: list[str]


def is_named_as_borrower(name: str) -> bool:
    """Whether a header reads like customer_id, LoanNo or email."""
    return bool(_BORROWER_NAME.fullmatch(re.sub(r"[\W_]+", "", name.casefold())))


def find_groups(
    matrix: Array,
    y: Array,
    given: Array | None,
    identifiers: Mapping[str, Array],
    features: Mapping[str, Array],
) -> Grouping:
    """Find a borrower's rows, unless they are `given`, and copied rows.

    Args:
        matrix: the features.
        y: the outcomes. They tell a borrower's rows from rows that merely share a value.
        given: the user's own groups.
        identifiers: columns that are no features, or are named like a borrower's number, as numbers.
        features: the features that may be fixed facts about a borrower, by name.
    """
    keys, columns, notes, copies = [] if given is None else [given], [], [], _copies(matrix, y)
    if given is None:
        shared = _SharedOutcomes(
            y, np.arange(len(y)) if copies is None else np.unique(copies, return_index=True)[1]
        )
        found = {
            name: key
            for name, own in identifiers.items()
            if (key := _borrowers(name, own, shared)) is not None
        }
        columns, keys = list(found), list(found.values())
        clue = listing(columns)
        if not keys and (fixed := _fixed_facts(features, shared)):
            clue = f"the values of {listing(fixed)}"
            keys = [_key(row_hashes(np.column_stack(list(fixed.values()))))]
        if keys:
            borrowers = _joined(keys)
            _require_small_groups(borrowers, clue)
            notes.append(
                f"Rows that share {clue} are taken for one borrower's, and stay on one side of every split: "
                f"{len(y):,} rows of {borrowers.max() + 1:,} borrowers. --group names another column."
            )
    before = _joined(keys).max() + 1 if keys else len(y)
    if copies is not None and (merged := before - _joined([*keys, copies]).max() - 1):
        keys.append(copies)
        notes.append(
            f"Copies stay with their originals, on one side of every split: {counted(merged, 'copied row')}."
        )
    return Grouping(_joined(keys) if keys else None, columns, notes)


def row_hashes(matrix: Array) -> Array:
    """A 64-bit number for each row, equal for equal rows."""
    total = np.zeros(len(matrix), np.uint64)
    step = max(1, 30_000 // len(matrix))  # So few cells stay in the processor's cache.
    multipliers = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64)
    odd = np.asarray(multipliers | np.uint64(1))
    for start in range(0, matrix.shape[1], step):
        part = matrix[:, start : start + step]
        bits = np.where(np.isnan(part), np.inf, part).astype(np.float64).view(np.uint64)
        total += ((bits ^ (bits >> np.uint64(32))) * odd[start : start + step]).sum(axis=1, dtype=np.uint64)
    return total


class _SharedOutcomes:
    """Whether rows with one value share their outcome more than rows with neighbouring values do."""

    def __init__(self, y: Array, rows: Array) -> None:
        self._shuffle = np.random.default_rng(0).permutation(rows)  # A file may be sorted by outcome.
        self._y = y[self._shuffle]
        self._z = (self._y - y.mean()) / y.std()

    def excess(self, values: Array) -> float:
        """The difference between the two correlations, or 0 if it is within chance or few rows repeat."""
        values = values[self._shuffle]
        ordered = np.sort(values)
        same, differ = ordered[1:] == ordered[:-1], ordered[1:] > ordered[:-1]
        if differ.sum() < _FEWEST_VALUES or same.sum() < max(_FEWEST_BORROWERS, 0.05 * len(values)):
            return 0.0
        order = values.argsort(kind="stable")
        same &= _sizes(np.r_[0, np.cumsum(~same)])[1:] <= _MOST_ROWS
        products, y = self._z[order[1:]] * self._z[order[:-1]], self._y[order]
        if min((same & side[1:] & side[:-1]).sum() for side in (y, ~y)) < _FEWEST_PAIRS:
            return 0.0
        excess = products[same].mean() - max(0.0, products[differ].mean())
        return float(excess) if excess > max(5 / np.sqrt(same.sum()), 2.5 / np.sqrt(differ.sum())) else 0.0


def _borrowers(name: str, values: Array, shared: _SharedOutcomes) -> Array | None:
    key = _key(values)
    if key.max() + 1 == len(key) or len(np.unique(values[~np.isnan(values)])) < _FEWEST_BORROWERS:
        return None
    return key if is_named_as_borrower(name) or shared.excess(values) > 0.1 else None


def _fixed_facts(features: Mapping[str, Array], shared: _SharedOutcomes) -> dict[str, Array]:
    """With no identifier, a few columns that never change, such as income and age, may still pick out a borrower."""
    excess = {name: shared.excess(values) for name, values in features.items()}
    names = sorted((name for name in excess if excess[name]), key=lambda name: -excess[name])
    best, most = 0, 0.4
    for count in range(1, min(4, len(names)) + 1):
        key = _key(row_hashes(np.column_stack([features[name] for name in names[:count]])))
        if (joint := shared.excess(key.astype(np.float64))) > most:
            best, most = count, joint + 0.05
    # Hashes have no order, so a strong feature would pass alone. It must stand out from its own neighbours too.
    fixed = names[:best] if sum(excess[name] for name in names[:best]) > 0.15 else []
    return {name: features[name] for name in fixed}


def _copies(matrix: Array, y: Array) -> Array | None:
    """Equal rows whose values are too unusual to coincide, as they do in a coarse table."""
    _, first, member, sizes = np.unique(row_hashes(matrix), True, True, True)
    repeated = np.flatnonzero(sizes > 1)
    if not len(repeated):
        return None
    kind = np.unique(2 * member + y, return_inverse=True)[1]
    if (times := int(np.gcd.reduce(np.bincount(kind)))) > 1 and kind.max() >= _FEWEST_BORROWERS:
        # The whole table is there several times, however coarse it is.
        order = np.argsort(kind, kind="stable")
        return _key(np.argsort(order) // times) if len(y) > 5 * times * len(sizes) else _key(member)
    surprise, unshared = np.zeros(len(repeated)), np.zeros(len(repeated), bool)
    for column in matrix.T:
        ordered, own = np.sort(column), column[first[repeated]]
        holders = ordered.searchsorted(own, "right") - ordered.searchsorted(own)
        surprise -= np.log(holders / len(y))
        unshared |= holders == sizes[repeated]
    unusual = surprise > np.log(1000 * len(y))
    # Related columns make rows look more unusual than they are, but only copies also agree on the outcome.
    rates = (np.bincount(member, y) / sizes)[repeated]
    agree = (rates == 0) | (rates == 1)
    by_chance = y.mean() ** sizes[repeated] + (1 - y.mean()) ** sizes[repeated]
    if (~agree[unusual]).sum() > 0.2 * (1 - by_chance[unusual]).sum():
        unusual &= unshared
    if not unusual.any():
        return None
    return _key(np.where(np.isin(member, repeated[unusual]), member, np.nan))


def _key(values: Array) -> Array:
    """A number for each value, in order of appearance. Blanks, and placeholders that many rows share, stand alone."""
    member = np.unique(values, return_inverse=True, equal_nan=False)[1]
    alone = _sizes(member) > max(_MOST_ROWS, 0.02 * len(values))
    return _in_order(np.where(alone, -1 - np.arange(len(values)), member))


def _in_order(labels: Array) -> Array:
    _, first, member = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[member])


def _sizes(member: Array) -> Array:
    return np.asarray(np.bincount(member)[member])


def _joined(keys: list[Array]) -> Array:
    """Rows are one group if any chain of shared keys links them."""
    group, changed = keys[0], len(keys) > 1
    while changed:
        before = group
        for key in keys:
            lowest = np.full(key.max() + 1, len(key))
            np.minimum.at(lowest, key, group)
            group = lowest[key]
        changed = not np.array_equal(group, before)
    return _in_order(group)


def _require_small_groups(group: Array, clue: str) -> None:
    if np.bincount(group).max() > 0.2 * len(group):
        raise WorkbenchError(
            f"Rows repeat in {clue}, and together these link a large part of the table. "
            "Say which column is the borrower with --group COL."
        )
