"""Cells as people type them, turned into numbers and category labels. Training and scoring share this."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import WorkbenchError

NO_LABEL = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
NO_NUMBER = (*NO_LABEL, "none", ".", "-", "--", "–", "—", "#div/0!", "#value!", "#num!", "#ref!")

_SPACE = " \t\r\n\u00a0\u202f\u200b"
_DECORATION = r"[\s\x{a0}\x{202f}\x{2009}$€£¥₹￥%'’]|^(?:usd|eur|gbp)|(?:usd|eur|gbp)$"
_WHOLE = r"(?:\d+|[1-9]\d{0,2}(?:%(g)s\d{2,3})*%(g)s\d{3})"  # g groups digits, and d is the decimal mark.
_NUMBER = r"^[+-]?(?:(?:" + _WHOLE + r"(?:%(d)s\d*)?|%(d)s\d+)(?:e[+-]?\d+)?|inf(?:inity)?)$"
_PATTERNS = {".": _NUMBER % {"d": r"\.", "g": ","}, ",": _NUMBER % {"d": ",", "g": r"\."}}
_OTHER = {".": ",", ",": "."}
_SAMPLE = 2000
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Decimals(NamedTuple):
    """Which mark a table writes before the decimals."""

    mark: str = "."
    sure: bool = False
    """Whether 1,200 may be read by `mark` in a column that gives no clue of its own."""
    declared: bool = False


class Numbers(NamedTuple):
    values: NDArray[np.float64]
    stray: NDArray[np.bool_]
    """Cells that are neither a number nor a sign for missing."""


def is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def table_from_frame(frame: Any) -> Any:
    columns = []
    for position in range(frame.shape[1]):
        series = frame.iloc[:, position]
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Numbers and words in one column.
            columns.append(pa.array(series.astype("string"), from_pandas=True))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def as_text(column: Any, name: str) -> Any:
    try:
        if pa.types.is_dictionary(column.type):
            column = pc.cast(column, column.type.value_type)
        if pa.types.is_floating(column.type):  # Arrow would write a long whole number as 1e+10.
            whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e18))
            digits = pc.cast(pc.cast(pc.if_else(whole, column, None), pa.int64()), pa.string())
            return pc.coalesce(digits, pc.cast(column, pa.string()))
        return column if is_text(column) else pc.cast(column, pa.string())
    except pa.ArrowException:
        raise WorkbenchError(
            f"Column {name!r} holds {column.type} values. Leave it out with --drop."
        ) from None


def detect_decimals(columns: Iterable[Any], default: Decimals) -> Decimals:
    """Take the mark from those of the columns in use that can be read only one way."""
    if default.declared:
        return default
    votes = set()
    for column in (whole.slice(0, _SAMPLE) for whole in columns):
        if is_text(column):
            bare = _undecorated(column)
            fits = [mark for mark in _PATTERNS if not _read(bare, mark).stray.any()]
            if len(fits) == 1:
                votes.add(fits[0])
            elif fits and _any_match(column, r"[$£].*\d,\d{3}"):
                votes.add(".")
    if len(votes) != 1:
        return default
    mark = votes.pop()
    # In a comma-separated file, a cell such as "1,2" raises a doubt, but does not turn 8.228 into 8228.
    return Decimals(mark, sure=mark == default.mark or not default.sure)


def has_percent_sign(column: Any) -> bool:
    return is_text(column) and bool(pc.any(pc.match_substring(column, "%")).as_py())


def looks_numeric(column: Any, missing: Sequence[str]) -> bool:
    """Whether most distinct values, or most rows, are numbers. Judged on a sample of the filled cells."""
    if pa.types.is_dictionary(column.type):
        return False
    if not is_text(column):
        return True
    filled = column.filter(pc.invert(pc.is_in(column, pa.array(["", "?", "NA", "NULL"], column.type))))
    sample = filled.take(np.arange(0, len(filled), len(filled) // _SAMPLE + 1))
    bare = _undecorated(sample, missing)
    reading = min((_read(bare, mark) for mark in _PATTERNS), key=lambda numbers: numbers.stray.sum())
    numbers = np.count_nonzero(~np.isnan(reading.values))
    distinct_words = len(pc.unique(bare.filter(reading.stray)))
    distinct_numbers = len(np.unique(reading.values[~np.isnan(reading.values)]))
    return bool(numbers >= reading.stray.sum() or distinct_numbers > max(10, 3 * distinct_words))


def to_numbers(
    column: Any, name: str, decimals: Decimals, missing: Sequence[str] = (), first_row: int = 0
) -> NDArray[np.float64]:
    """Read a column of numbers. Missing cells become NaN; any other non-number is an error."""
    kind = column.type
    if pa.types.is_duration(kind):  # In days, whatever unit the column is stored in.
        ticks = _to_numpy(pc.cast(pc.cast(column, pa.int64()), pa.float64(), safe=False))
        values = ticks / _TICKS_PER_SECOND[kind.unit] / 86_400
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        values = _to_numpy(pc.cast(column, pa.float64(), safe=False))
    else:
        text = as_text(column, name)
        values, stray = _parse(text, name, decimals, missing)
        if stray.any():
            row = int(stray.argmax())
            cell = text[row].as_py()[:40]
            raise WorkbenchError(
                f"Column {name!r} holds numbers, but {stray.sum():,} of its cells do not, first {cell!r} in data "
                f"row {first_row + row + 1:,}. Correct them or, when training, declare the value with "
                f"--missing or the column with --categorical."
            )
    if not missing:
        return values
    codes = _read(_undecorated(pa.array(missing, pa.string())), ".").values
    return np.where(
        np.isin(values, codes.astype(np.float32) if kind == pa.float32() else codes), np.nan, values
    )


def to_labels(column: Any, name: str, missing: Sequence[str] = ()) -> tuple[NDArray[np.int64], list[str]]:
    """Each cell's position among the sorted distinct labels, or −1 where it is missing."""
    text = as_text(column, name)
    distinct = pc.unique(text)
    absent = {*NO_LABEL, *(label(code).casefold() for code in missing)}
    spelled = [None if cell is None else label(cell) for cell in distinct.to_pylist()]
    # pandas reads the word None as missing, and a file must score alike with and without pandas.
    kept = [None if cell is None or cell == "None" or cell.casefold() in absent else cell for cell in spelled]
    codes, levels = pd.factorize(np.array(kept, dtype=object), sort=True)
    return codes[np.asarray(pc.index_in(text, distinct))], list(levels)


def label(cell: str) -> str:
    """One spelling for a label, whether it was read as text, an integer, a float or a boolean."""
    text = unicodedata.normalize("NFC", cell.strip(_SPACE)).replace("\r\n", "\n")
    text = text.replace("\u00a0", " ").replace("\u202f", " ")
    if whole := re.fullmatch(r"(-?)0*(\d+)(?:[.,]0{1,2}|\.0+)?", text):
        return whole[1] + whole[2]
    if re.fullmatch(r"-?\d+,\d{1,2}", text):
        return text.replace(",", ".")
    return text.lower() if text.lower() in ("true", "false") else text


def _parse(text: Any, name: str, decimals: Decimals, missing: Sequence[str]) -> Numbers:
    if decimals.mark == "." and decimals.sure:
        blank = pc.is_in(text, pa.array(["", "?", "NA", "NULL", *missing], text.type))
        try:  # Clean columns skip the regular expressions, which cost ten times as much.
            values = _to_numpy(pc.cast(pc.if_else(blank, None, text), pa.float64()))
            return Numbers(values, np.zeros(len(values), bool))
        except pa.ArrowInvalid:
            pass
    bare = _undecorated(text, missing)
    first = _read(bare, decimals.mark)
    if decimals.declared or (decimals.sure and not first.stray.any()):
        return first
    second = _read(bare, _OTHER[decimals.mark])
    if first.stray.any() or second.stray.any():
        return min(first, second, key=lambda numbers: numbers.stray.sum())
    differs = (first.values != second.values) & ~np.isnan(first.values)
    # 1.234 is the plain way to write a number, so it is in doubt only where commas are expected.
    if differs.any() and (decimals.mark == "," or _any_match(text, "[,€]")):
        row = int(differs.argmax())
        raise WorkbenchError(
            f"Column {name!r} is ambiguous: {text[row].as_py()!r} could be {first.values[row]:g} or "
            f"{second.values[row]:g}. Give the decimal mark (--decimal . or --decimal ,), or pass numbers, not text."
        )
    return first


def _undecorated(text: Any, missing: Sequence[str] = ()) -> Any:
    """Without currency and percent signs, spaces and accountants' brackets; null where missing."""
    text = pc.utf8_lower(pc.utf8_trim(text, _SPACE))
    absent = pa.array([*NO_NUMBER, *(code.strip().lower() for code in missing)], text.type)
    text = pc.if_else(pc.is_in(text, absent), None, text)
    for pattern, replacement in (
        (_DECORATION, ""),
        ("−", "-"),
        (r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2"),
        ("^true$", "1"),
        ("^false$", "0"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _read(bare: Any, mark: str) -> Numbers:
    fits = pc.match_substring_regex(bare, _PATTERNS[mark])
    plain = pc.replace_substring(
        pc.replace_substring(pc.if_else(fits, bare, None), _OTHER[mark], ""), ",", "."
    )
    return Numbers(_to_numpy(pc.cast(plain, pa.float64())), ~np.asarray(pc.fill_null(fits, True)))


def _any_match(text: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _to_numpy(column: Any) -> NDArray[np.float64]:
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.float64)
