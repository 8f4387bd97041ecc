"""Cells as people type them, turned into numbers. Training and scoring share this."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import WorkbenchError

NO_LABEL = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
NO_NUMBER = (*NO_LABEL, "none", "missing", ".", "-", "--", "–", "—", "#div/0!", "#value!", "#num!", "#ref!")
BLANKS = ("", "?", "NA", "NULL")
"""The commonest signs for missing, which are recognised without regular expressions."""

SPACE = " \t\r\n\u00a0\u202f\u200b"
_GAP = r"[\s\x{a0}\x{202f}\x{2009}]"
# The rest of ISO 4217 counts only when a space sets it apart, since TOP5 or ALL2 is more often a label.
_COMMON_CODES = (
    "usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|brl|mxn|zar|sek|nok|dkk|pln|czk|huf|sgd|hkd|idr|kes|ngn"
)
_OTHER_CODES = (
    "aed|afn|all|amd|ang|aoa|ars|awg|azn|bam|bbd|bdt|bgn|bhd|bif|bmd|bnd|bob|bsd|btn|bwp|byn|bzd|cdf|clp|cop|crc|cup|"
    "cve|djf|dop|dzd|egp|ern|etb|fjd|fkp|gel|ghs|gip|gmd|gnf|gtq|gyd|hnl|hrk|htg|ils|iqd|irr|isk|jmd|jod|kgs|khr|kmf|"
    "kpw|krw|kwd|kyd|kzt|lak|lbp|lkr|lrd|lsl|lyd|mad|mdl|mga|mkd|mmk|mnt|mop|mru|mur|mvr|mwk|myr|mzn|nad|nio|npr|omr|"
    "pab|pen|pgk|php|pkr|pyg|qar|ron|rsd|rub|rwf|sar|sbd|scr|sdg|shp|sle|sos|srd|ssp|stn|syp|szl|thb|tjs|tmt|tnd|top|"
    "try|ttd|twd|tzs|uah|ugx|uyu|uzs|ves|vnd|vuv|wst|xaf|xcd|xof|xpf|yer|zmw|zwg"
)
_LOCAL_SIGNS = r"[a-z]{0,3}\$|(?:rs|rp|rm|kr|ksh|sfr|zł|kč|руб|грн|лв)\.?|s/\.?|[元円圆원]"
_CURRENCY = (
    rf"^([-(]?)(?:{_COMMON_CODES}|{_LOCAL_SIGNS}|(?:{_OTHER_CODES}|r|fr\.){_GAP}){_GAP}*([-(]?[\d.,])"
    rf"|(\d)(?:{_GAP}*(?:{_COMMON_CODES}|{_LOCAL_SIGNS}|lei|/-)|{_GAP}+(?:{_OTHER_CODES}|ft|tl))(\)?)$"
)
_DECORATION = _GAP + r"|[\p{Sc}%'’]"
# Few currencies have three decimals, and the dollar and pound are never written with dots between thousands.
_DOTTED_THOUSANDS = (
    r"(?i)^\s*(?:r\$|rp|eur|[€₫₺])\D*\d{1,3}\.\d{3}\s*$|^\s*\d{1,3}\.\d{3}\s*(?:eur|kr|zł|kč|[€₫₺])"
)
_WHOLE = r"(?:\d+|[1-9]\d{0,2}(?:%(g)s\d{2,3})*%(g)s\d{3})"  # g groups digits, and d is the decimal mark.
_NUMBER = r"^[+-]?(?:(?:" + _WHOLE + r"(?:%(d)s\d*)?|%(d)s\d+)(?:e[+-]?\d+)?|inf(?:inity)?)$"
_PATTERNS = {".": _NUMBER % {"d": r"\.", "g": ","}, ",": _NUMBER % {"d": ",", "g": r"\."}}
_OTHER = {".": ",", ",": "."}
_SAMPLE = 2000
_FLOAT, _NO_TEXT, _BLANKS = pa.float64(), pa.scalar(None, pa.string()), pa.array(BLANKS)
_OTHER_TEXT = {
    kind.id for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.string_view(), pa.binary(1))
}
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
    """Whether an Arrow column holds strings."""
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def with_plain_text(column: Any, name: str) -> Any:
    """The column, with bytes and Arrow's string views turned into ordinary strings."""
    return as_text(column, name) if column.type.id in _OTHER_TEXT else column


def as_text(column: Any, name: str) -> Any:
    """Any column of single values as strings."""
    try:
        if pa.types.is_dictionary(column.type):
            if column.type.value_type.id in _OTHER_TEXT:
                column = pc.cast(column, pa.dictionary(column.type.index_type, pa.string()))
            column = pc.cast(column, column.type.value_type)
        if pa.types.is_floating(column.type):  # Arrow would write a long whole number as 1e+10.
            whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e18))
            digits = pc.cast(pc.cast(pc.if_else(whole, column, None), pa.int64()), pa.string())
            return pc.coalesce(digits, pc.cast(column, pa.string()))
        return column if is_text(column) else pc.cast(column, pa.string())
    except MemoryError:
        raise
    except pa.ArrowException:
        raise WorkbenchError(
            f"Column {name!r} holds {column.type} values that are not text. Leave it out with --drop."
        ) from None


def plain_numbers(text: Any) -> NDArray[np.float64] | None:
    """Cells written as a program writes numbers, or None if any is not. Ten times as fast as the full rules."""
    if len(text) > _SAMPLE and plain_numbers(text.slice(0, 100)) is None:
        return None  # Arrow is slow to fail on many cells.
    blank = pc.is_in(text, _BLANKS)
    try:
        return _to_numpy(
            pc.cast(pc.if_else(blank, _NO_TEXT, text) if pc.any(blank).as_py() else text, _FLOAT)
        )
    except pa.ArrowInvalid:
        return None


def detect_decimals(columns: Iterable[Any], default: Decimals) -> Decimals:
    """Take the mark from those of the columns in use that can be read only one way."""
    if default.declared:
        return default
    votes: set[str | None] = set()
    for sample in (column.slice(0, _SAMPLE) for column in columns if is_text(column)):
        # A plain column can only speak for the point, so one that does is enough.
        if plain_numbers(sample) is None or ("." not in votes and _any_match(sample, r"\.")):
            votes.add(_vote(sample))
        if default.sure and default.mark in votes:
            return default
    marks = [mark for mark in _PATTERNS if mark in votes]
    if len(marks) != 1:
        return default
    # In a comma-separated file, a cell such as "1,2" raises a doubt, but does not turn 8.228 into 8228.
    return Decimals(marks[0], sure=marks[0] == default.mark or not default.sure)


def has_percent_sign(column: Any) -> bool:
    """Whether any cell holds a %."""
    return is_text(column) and bool(pc.any(pc.match_substring(column, "%")).as_py())


def looks_numeric(column: Any, missing: Sequence[str]) -> bool:
    """Whether a column holds numbers, perhaps with stray words, and not labels. Judged on a sample."""
    if pa.types.is_dictionary(column.type):
        return False
    if not is_text(column) or plain_numbers(column) is not None:
        return True
    filled = column.filter(pc.invert(pc.is_in(column, _BLANKS)))
    sample = filled.take(np.arange(0, len(filled), len(filled) // _SAMPLE + 1))
    bare = _undecorated(sample, missing)
    reading = min((_read(bare, mark) for mark in _PATTERNS), key=lambda numbers: numbers.stray.sum())
    numbers, words = np.count_nonzero(~np.isnan(reading.values)), reading.stray.sum()
    distinct_words = len(pc.unique(bare.filter(reading.stray)))
    distinct_numbers = len(np.unique(reading.values[~np.isnan(reading.values)]))
    if distinct_numbers <= 10 and words >= max(2, 0.02 * numbers):  # Codes such as 9, H and F.
        return False
    return bool(numbers >= words or distinct_numbers > max(10, 3 * distinct_words))


def to_numbers(
    column: Any, name: str, decimals: Decimals, missing: Sequence[str] = (), first_row: int = 0
) -> NDArray[np.float64]:
    """Read a column of numbers.

    Args:
        column: an Arrow column of any type.
        name: its header, for messages.
        decimals: the table's decimal mark.
        missing: further values that mean missing.
        first_row: how many data rows come before these, for messages.

    Returns:
        The values, with NaN where missing. Any other cell that is no number raises `WorkbenchError`.
    """
    kind = column.type
    if pa.types.is_duration(kind):  # In days, whatever unit the column is stored in.
        ticks = _to_numpy(pc.cast(pc.cast(column, pa.int64()), _FLOAT, safe=False))
        values = ticks / _TICKS_PER_SECOND[kind.unit] / 86_400
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        values = _to_numpy(pc.cast(column, _FLOAT, safe=False))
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
    codes = np.array(code_values(tuple(missing)), np.float32 if kind == pa.float32() else np.float64)
    return np.where(np.isin(values, codes), np.nan, values)


@cache
def code_values(missing: tuple[str, ...]) -> tuple[float, ...]:
    """Each declared missing code as a number, or NaN if it is a word."""
    return tuple(_read(_undecorated(pa.array(missing, pa.string())), ".").values.tolist())


def _vote(sample: Any) -> str | None:
    bare = _undecorated(sample)
    fits = [mark for mark in _PATTERNS if not _read(bare, mark).stray.any()]
    if len(fits) == 1:
        return fits[0]
    return "." if fits and _any_match(sample, r"(?:^|[^Rr])[$£].*\d,\d{3}") else None


def _parse(text: Any, name: str, decimals: Decimals, missing: Sequence[str]) -> Numbers:
    values = plain_numbers(text)
    if values is not None and (decimals.mark == "." or not _any_match(text, r"\.")):
        return Numbers(values, np.zeros(len(values), bool))
    bare = _undecorated(text, missing)
    first = _read(bare, decimals.mark)
    dotted = decimals.mark == "." and _any_match(text, _DOTTED_THOUSANDS)
    if decimals.declared or (decimals.sure and not dotted and not first.stray.any()):
        return first
    second = _read(bare, _OTHER[decimals.mark])
    if first.stray.any() or second.stray.any():
        return min(first, second, key=lambda numbers: numbers.stray.sum())
    differs = (first.values != second.values) & ~np.isnan(first.values)
    # 1.234 is the plain way to write a number, so it is in doubt only where commas are expected.
    if differs.any() and (decimals.mark == "," or dotted or _any_match(text, "[,€]")):
        row = int(differs.argmax())
        raise WorkbenchError(
            f"Column {name!r} is ambiguous: {text[row].as_py()!r} could be {first.values[row]:g} or "
            f"{second.values[row]:g}. Give the decimal mark (--decimal . or --decimal ,), or pass numbers, not text."
        )
    return first


def _undecorated(text: Any, missing: Sequence[str] = ()) -> Any:
    """Without currency and percent signs, spaces and accountants' brackets; null where missing."""
    text = pc.utf8_lower(pc.utf8_trim(text, SPACE))
    absent = pa.array([*NO_NUMBER, *(code.strip().lower() for code in missing)], text.type)
    text = pc.if_else(pc.is_in(text, absent), None, text)
    for pattern, replacement in (
        ("−", "-"),
        (_CURRENCY, r"\1\2\3\4"),
        (_DECORATION, ""),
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
