"""Deciding how one column of a training table is read."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import Question, flag, listing
from ..scoring.features import Feature, mostly_fractions
from ..scoring.labels import distinct_cells, label_or_none, to_labels
from ..scoring.numbers import (
    BLANKS,
    MARK_NAMES,
    OTHER_MARK,
    TAG_UNIT,
    Parsed,
    code_values,
    parse,
    plain_numbers,
    typed_numbers,
)
from ..scoring.text import Codebook, as_text, is_text
from .codes import find_codes
from .decimals import Marks

_SAMPLE, _MOST_WORDS = 2000, 12


class Column(NamedTuple):
    """A column of the training table, and what the user or the file has said of it."""

    name: str
    cells: Any
    codebook: Codebook = Codebook()
    missing: Sequence[str] = ()
    """Values that mean missing. If the column holds several, each stays a code or a label of its own."""
    categorical: bool | None = None
    """Whether it holds labels. None lets the cells decide."""
    codes: Sequence[float | str] | None = None
    """Its special codes. None has them found."""


def decide(column: Column, marks: Marks) -> tuple[Feature, Array]:
    """The column's reading, but for the codes that `with_codes` adds.

    Returns:
        The feature, and its values in float64: numbers as they stand, or positions among its levels.

    Raises:
        Question: if some cells cannot be read.
    """
    if column.categorical or (column.categorical is None and _is_labelled(column)):
        return _category(column)
    feature, values = Feature(column.name, missing=column.missing), typed_numbers(column.cells)
    if values is None and marks.plain and is_text(column.cells):
        values = plain_numbers(column.cells)
    if values is not None:
        return feature, values
    if column.categorical is None and not _looks_numeric(column):
        return _category(column)
    text = as_text(column.cells, column.name)
    words = [word for word in column.missing if np.isnan(code_values((word,))[0])]
    parsed = parse(text, words)
    _require_no_words(column.name, text, parsed)
    mark = marks.of_column(column.name, text, parsed)
    _require_one_notation(column.name, text, parsed, mark)
    units = {"percent": bool(parsed.percent.any()), "currency": next(iter(parsed.currencies), None)}
    return replace(feature, decimal_comma=mark == ",", **units), parsed.by_mark[mark]  # type: ignore[arg-type]


def with_codes(feature: Feature, values: Array, column: Column) -> tuple[Feature, Array]:
    """Finish a reading with its special codes, while the values are still exact. Returns it and the encoded column."""
    if feature.levels is not None:
        return feature, values.astype(np.float32)
    rounded = column.cells.type == pa.float32()

    def holders(code: float | str) -> Array:
        (value,) = code_values((code,))
        return np.asarray(values == (float(np.float32(value)) if rounded else value))

    declared = {code_values((code,))[0]: code for code in column.missing if holders(code).any()}
    codes: list[float | str] = list(column.codebook.missing if column.codes is None else column.codes)
    if len(declared) > 1:
        codes += declared
        feature = replace(feature, missing=[code for code in column.missing if not holders(code).any()])
    amounts = np.where(values <= TAG_UNIT, np.nan, values)
    for code in (*codes, *declared):
        amounts[holders(code)] = np.nan
    if column.codes is None:
        found = find_codes(amounts)
        amounts[np.isin(amounts, found)] = np.nan
        codes += found
    feature = replace(
        feature,
        codes=sorted(set(codes), key=lambda code: (isinstance(code, str), code)),
        fraction=not feature.percent and mostly_fractions(amounts),
        whole=not (np.floor(amounts) < amounts).any(),
    )
    return feature, feature.encode(values, rounded)


def stated_order(feature: Feature, cells: Any) -> list[str]:
    """An ordered category's levels, in their order. Empty for any other column."""
    if feature.levels is None or not (pa.types.is_dictionary(cells.type) and cells.type.ordered):
        return []
    stated = as_text(cells.combine_chunks().dictionary, feature.name).to_pylist()
    positions = dict.fromkeys(feature.position(label_or_none(level)) for level in stated)
    return [feature.levels[int(position)] for position in positions if position >= 0]


def in_order_of_grades(feature: Feature, positions: Array, cells: Any) -> tuple[Feature, Array]:
    """A category of grades, with A2 before A10. The levels of an ordered pandas category keep their order."""
    assert feature.levels is not None
    order = list(dict.fromkeys([*stated_order(feature, cells), *sorted(feature.levels, key=_naturally)]))
    arranged = replace(feature, levels=order)
    lookup = np.array([*map(arranged.position, feature.levels), np.nan], np.float32)
    return arranged, lookup[np.fmin(positions, len(order)).astype(np.intp)]


def _is_labelled(column: Column) -> bool:
    """Whether the file has a label for every value. A 0/1 flag stays a number."""
    if not column.codebook.labels:
        return False
    values = {label_or_none(cell) for cell in distinct_cells(column.cells, column.name)[1]} - {None}
    values -= {label_or_none(str(code)) for code in column.codebook.missing}
    return values <= column.codebook.labels.keys() and not values <= {"0", "1"}


def _category(column: Column) -> tuple[Feature, Array]:
    missing, value_labels = column.missing, column.codebook.labels
    if len(missing) > 1:
        levels = to_labels(column.cells, column.name)[1]
        present = [code for code in missing if any(label_or_none(level, [code]) is None for level in levels)]
        if len(present) > 1:  # They stay labels of their own.
            missing = [code for code in missing if code not in present]
    positions, levels = to_labels(column.cells, column.name, missing, value_labels)
    named = {value: label for value, text in value_labels.items() if (label := label_or_none(text))}
    return Feature(column.name, levels, missing, value_labels=named), np.where(
        positions < 0, np.nan, positions
    )


def _looks_numeric(column: Column) -> bool:
    """Whether a column holds numbers, perhaps with stray words, and not labels. Judged on a sample."""
    if pa.types.is_dictionary(column.cells.type):
        return False
    if not is_text(column.cells):
        return True
    filled = column.cells.filter(pc.invert(pc.is_in(column.cells, pa.array(BLANKS))))
    sample = filled.take(np.arange(0, len(filled), len(filled) // _SAMPLE + 1))
    parsed = parse(sample, column.missing)
    numbers = np.fmin(*parsed.by_mark.values())[parsed.filled & ~parsed.stray]
    words, distinct_numbers = parsed.stray.sum(), len(np.unique(numbers))
    if distinct_numbers <= 10 and words >= max(2, 0.02 * len(numbers)):  # Codes such as 9, H and F.
        return False
    distinct_words = len(pc.unique(sample.filter(parsed.stray)))
    return bool(len(numbers) >= words or distinct_numbers > max(10, 3 * distinct_words))


def _require_no_words(name: str, text: Any, parsed: Parsed) -> None:
    if not parsed.stray.any():
        return
    row = int(parsed.stray.argmax())
    counts = Counter(cell.strip() for cell in text.filter(parsed.stray).to_pylist())
    words = [word for word, _ in counts.most_common()]
    as_labels = flag("--categorical", name)
    if len(words) > _MOST_WORDS or max(map(len, words)) > 40:
        flags, cure = (
            [as_labels, flag("--drop", name)],
            f"read the column as labels with {as_labels}, or --drop it",
        )
    else:
        as_blanks = " ".join(flag("--missing", f"{name}={word}") for word in words)
        flags, cure = (
            [as_blanks, as_labels],
            f"read them as blanks with {as_blanks}, or the column as labels with {as_labels}",
        )
    raise Question(
        f"Column {name!r} holds numbers, but {counts.total():,} of its cells do not: "
        f"{listing((word[:40] for word in words), _MOST_WORDS)}, first {text[row].as_py()[:40]!r} in data row "
        f"{row + 1:,}. Correct them, {cure}.",
        name,
        flags,
    )


def _require_one_notation(name: str, text: Any, parsed: Parsed, mark: str) -> None:
    """Refuse cells with another decimal mark or currency than the column's."""
    other = OTHER_MARK[mark]
    if (odd := parsed.only(other)).any():
        row = int(odd.argmax())
        raise Question(
            f"Column {name!r} is read with {MARK_NAMES[mark]}, but {text[row].as_py()[:40]!r} in data row "
            f"{row + 1:,} has {MARK_NAMES[other]}. Correct it, or give --decimal {other} if the whole file is "
            "written so.",
            name,
            [f"--decimal {other}"],
        )
    if len(parsed.currencies) > 1:
        places = " and ".join(
            f"{code} in data row {row + 1:,}" for code, row in list(parsed.currencies.items())[:4]
        )
        raise Question(
            f"Column {name!r} mixes currencies: {places}. Convert the amounts to one, or --drop the column.",
            name,
            [flag("--drop", name)],
        )


def _naturally(level: str) -> list[tuple[int, str]]:
    return [
        (int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", level.casefold())
    ]
