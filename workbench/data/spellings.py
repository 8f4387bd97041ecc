"""How a training column's cells are spelled, and what they become when a database loads them.

No database can repeat the tidying that makes a cell a label. So a feature keeps the spellings themselves.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..scoring.features import Feature, Hazard, Storage
from ..scoring.labels import distinct_cells, label, label_or_none
from ..scoring.text import any_match, is_text

_SWITCHES = dict.fromkeys(("true", "t", "yes"), "true") | dict.fromkeys(("false", "f", "no"), "false")
_DATE_OR_TIME = re.compile(r"\d{1,4}([-/. ])\d\d?\1\d{2,4}\b.*|\d{4}([-/. ])\d\d?\2\d\b.*|\d\d?:\d\d.*")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MIDNIGHTS = ("T00:00", "T00:00:00", " 00:00:00", *(f" 00:00:00.{'0' * digits}" for digits in (3, 6, 9)))
_BLANK_TO_PANDAS = {"#NA", "#N/A N/A", "-nan", "-NaN", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
_DOTTED_THOUSANDS = r"^\s*[+-]?\d{1,3}\.\d{3}\s*$"


def with_spellings(feature: Feature, values: Array, cells: Any) -> Feature:
    """The feature with what an export needs to know of its `cells`. `values` is what `decide` made of them."""
    feature = replace(feature, stored_as=_storage(cells.type))
    if feature.levels is not None:
        return _of_labels(feature, values, cells)
    if pa.types.is_duration(cells.type):
        return replace(feature, hazard="duration")
    if not is_text(cells):
        return feature
    words: dict[str, str | None] = dict.fromkeys(
        pc.unique(cells.filter(np.isnan(values))).drop_null().to_pylist()
    )
    if ((values == 0) | (values == 1) | np.isnan(values)).all():
        words |= {
            cell: label(cell) for cell in pc.unique(cells).drop_null().to_pylist() if label(cell) in _SWITCHES
        }
    misread = feature.decimal_comma and any_match(cells, _DOTTED_THOUSANDS)
    return replace(feature, spellings=words, hazard="dotted_thousands" if misread else None)


def _storage(kind: Any) -> Storage:
    if pa.types.is_dictionary(kind):
        return _storage(kind.value_type)
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_decimal(kind):
        return "decimal"
    if kind == pa.float32():
        return "float32"
    return "number" if pa.types.is_integer(kind) or pa.types.is_floating(kind) else "text"


def _of_labels(feature: Feature, positions: Array, cells: Any) -> Feature:
    assert feature.levels is not None
    rows, distinct = distinct_cells(cells, feature.name)
    position = np.empty(len(distinct))
    position[rows] = positions
    # A declared missing value is kept as None, since a loader does not know it for one.
    meaning = {
        cell: None if np.isnan(at) else feature.levels[int(at)]
        for cell, at in zip(distinct, position.tolist(), strict=True)
        if cell is not None and label_or_none(cell) is not None
    }
    stored_as = feature.stored_as
    if stored_as == "text" and all(label(cell).lower() in _SWITCHES for cell in meaning):
        stored_as = "boolean"
    elif stored_as == "text" and all(_number(cell) is not None for cell in meaning):
        stored_as = "number"
    loaded = {cell: list(_as_loaded(cell, stored_as)) for cell in meaning}
    meanings: dict[str, set[str | None]] = {}
    for cell, level in meaning.items():
        for spelling in (cell, *loaded[cell]):
            meanings.setdefault(label(spelling).casefold(), set()).add(level)

    def is_clear(spelling: str) -> bool:
        return len(meanings[label(spelling).casefold()]) == 1

    spellings = {
        spelling: level
        for cell, level in meaning.items()
        for spelling in (cell, *filter(is_clear, loaded[cell]))
        if level is not None and spelling != level
    }
    hazard: Hazard | None = None
    if stored_as != "text" and not all(map(is_clear, meanings)):
        hazard = "same_value"
    elif any(meaning.get(cell) for cell in _BLANK_TO_PANDAS):
        hazard = "read_as_blank"
    elif meaning and all(_DATE_OR_TIME.fullmatch(cell.strip()) for cell in meaning):
        hazard = None if all(map(_ISO_DATE.fullmatch, meaning)) else "dates"
    return replace(feature, spellings=spellings, stored_as=stored_as, hazard=hazard)


def _as_loaded(cell: str, stored_as: Storage) -> Iterable[str]:
    """A label as text, after SQLite, DuckDB, PostgreSQL or Java has held it as a boolean, a number or a date."""
    if stored_as == "boolean":
        switch = _SWITCHES[label(cell).lower()]
        return [switch, str(int(switch == "true"))] if label(cell) == switch else [switch]
    if _ISO_DATE.fullmatch(cell):  # A workbook's date loads as a timestamp.
        return [f"{cell}{time}" for time in _MIDNIGHTS]
    if (number := _number(cell)) is None:
        return []
    texts = [str(number)] if isinstance(number, int) else []
    for value in {float(number), float(np.float32(number)) if stored_as == "float32" else float(number)}:
        texts += [f"{value:.0f}"] if value.is_integer() and abs(value) < 2**53 else []
        texts += [repr(value), f"{value:.15g}", re.sub(r"^(-?\d)e", r"\1.0e", f"{value:.15g}")]
        if value and not 1e-3 <= abs(value) < 1e7:
            digits, _, power = np.format_float_scientific(value, trim="0").partition("e")
            texts += [f"{digits}E{int(power)}", np.format_float_scientific(value, trim="-")]
    return dict.fromkeys(texts)


def _number(cell: str) -> int | float | None:
    """The number that a loader would take a label for, if any."""
    text = cell.strip()
    if not text.isascii() or "_" in text or len(text) > 40:
        return None
    with suppress(ValueError):
        return int(text, 0 if text[:2].lower() in ("0x", "0b") else 10)
    with suppress(ValueError):
        return number if abs(number := float(text)) < 1e38 else None
    return None
