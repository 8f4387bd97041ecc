"""Cells as people type them, turned into numbers. No cell has a say in how another is parsed."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .text import NO_LABEL, SPACE

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]

NO_NUMBER = (*NO_LABEL, "none", "missing", ".", "-", "--", "–", "—", "#div/0!", "#value!", "#num!", "#ref!")
BLANKS = ("", "?", "NA", "NULL")
"""The commonest signs for missing, which are recognised without regular expressions."""
OTHER_MARK = {".": ",", ",": "."}
MARK_NAMES = {".": "a decimal point", ",": "a decimal comma"}
TAG_UNIT = -1e300
"""SAS and Stata write their tagged missing values as .a to .z. Those parse as 1 to 26 times this."""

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
_BEFORE = rf"{_COMMON_CODES}|{_LOCAL_SIGNS}|(?:{_OTHER_CODES}|r|fr\.){_GAP}"
_AFTER = rf"{_GAP}*(?:{_COMMON_CODES}|{_LOCAL_SIGNS}|lei|/-)|{_GAP}+(?:{_OTHER_CODES}|ft|tl)"
_CURRENCY = rf"^([-(]?)(?:{_BEFORE}){_GAP}*([-(]?[\d.,])|(\d)(?:{_AFTER})(\)?)$"
_SAME_CURRENCY = {"$": "usd", "us$": "usd", "€": "eur", "£": "gbp", "₹": "inr", "rs": "inr", "r$": "brl"}
_REWRITES = (
    ("−", "-"),
    (rf"^(?:{_BEFORE}|\p{{Sc}}){_GAP}*-$|^-{_GAP}*\p{{Sc}}$", "0"),  # An accountant's zero, as in "$ -".
    (_CURRENCY, r"\1\2\3\4"),
    (_GAP + r"|[\p{Sc}%'’]", ""),
    (r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2"),
    ("^true$", "1"),
    ("^false$", "0"),
)
# Few currencies have three decimals, and these are usually written with dots between the thousands.
_DOTTED_THOUSANDS = r"^(?:r\$|rp|eur|[€₫₺])\D*\d{1,3}\.\d{3}$|^\d{1,3}\.\d{3}\s*(?:eur|kr|zł|kč|[€₫₺])"
_TAGS = pa.array([f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"])
_FLOAT, _NO_TEXT, _BLANKS = pa.float64(), pa.scalar(None, pa.string()), pa.array(BLANKS)
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Parsed(NamedTuple):
    """A column of text, with each cell read under both decimal marks."""

    by_mark: dict[str, Values]
    """NaN where the cell is missing, or cannot be a number with that mark."""
    filled: Mask
    percent: Mask
    dotted: Mask
    """Amounts such as €1.234, whose point is in doubt even where points are expected."""
    currencies: dict[str, int]
    """The first cell that has each currency's sign or code."""

    @property
    def stray(self) -> Mask:
        """Cells that are neither a number nor a sign for missing."""
        return self.filled & np.isnan(self.by_mark["."]) & np.isnan(self.by_mark[","])

    @property
    def ambiguous(self) -> Mask:
        """Cells such as 1,200, which are two different numbers under the two marks."""
        point, comma = self.by_mark["."], self.by_mark[","]
        return np.asarray((point < comma) | (point > comma))

    def only(self, mark: str) -> Mask:
        """Cells that are numbers under this mark alone."""
        return ~np.isnan(self.by_mark[mark]) & np.isnan(self.by_mark[OTHER_MARK[mark]])


def parse(text: Any, missing: Sequence[str] = ()) -> Parsed:
    """Parse an Arrow column of strings. `missing` lists further words that mean missing."""
    text = pc.utf8_lower(pc.utf8_trim(text, SPACE))
    absent = pa.array([*NO_NUMBER, *(word.strip().lower() for word in missing)], text.type)
    bare = text = pc.if_else(pc.is_in(text, absent), None, text)
    for pattern, replacement in _REWRITES:
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    tags = (_as_values(pc.index_in(bare, _TAGS)) + 1) * TAG_UNIT
    by_mark = {mark: np.where(np.isnan(tags), _with_mark(bare, mark), tags) for mark in OTHER_MARK}
    is_number = ~(np.isnan(by_mark["."]) & np.isnan(by_mark[","])) & np.isnan(tags)
    return Parsed(
        by_mark,
        np.asarray(pc.is_valid(text)),
        _matching(text, "%"),
        _matching(text, _DOTTED_THOUSANDS),
        _currencies(text, is_number),
    )


def plain_numbers(text: Any) -> Values | None:
    """Cells written as a program writes numbers, or None if any is not. Ten times as fast as `parse`."""
    if len(text) > 2000 and plain_numbers(text.slice(0, 100)) is None:
        return None  # Arrow is slow to fail on many cells.
    blank = pc.is_in(text, _BLANKS)
    try:
        return _as_values(pc.if_else(blank, _NO_TEXT, text) if pc.any(blank).as_py() else text)
    except pa.ArrowInvalid:
        return None


def typed_numbers(column: Any) -> Values | None:
    """A column that is stored as numbers, booleans or durations, the last in days. None for any other."""
    kind = column.type
    if pa.types.is_duration(kind):
        return _as_values(pc.cast(column, pa.int64())) / _TICKS_PER_SECOND[kind.unit] / 86_400
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return _as_values(column)
    return None


@cache
def code_values(codes: tuple[float | str, ...]) -> tuple[float, ...]:
    """Each code as a number, or NaN if it is a word."""
    return tuple(parse(pa.array(map(str, codes), pa.string())).by_mark["."].tolist())


def _with_mark(bare: Any, mark: str) -> Values:
    group, decimal = (rf"\{sign}" for sign in (OTHER_MARK[mark], mark))
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    number = rf"^[+-]?(?:(?:{whole}(?:{decimal}\d*)?|{decimal}\d+)(?:e[+-]?\d+)?|inf(?:inity)?)$"
    fitting = pc.if_else(pc.match_substring_regex(bare, number), bare, None)
    return _as_values(pc.replace_substring(pc.replace_substring(fitting, OTHER_MARK[mark], ""), ",", "."))


def _currencies(text: Any, is_number: Mask) -> dict[str, int]:
    rows = np.flatnonzero(is_number & _matching(text, r"[\pL\p{Sc}]"))
    not_currency = rf"\de[+-]?\d+|true|false|inf(?:inity)?|[\d.,()%'’+−/-]|{_GAP}"
    signs = pc.replace_substring_regex(text.take(rows), not_currency, "")
    found: dict[str, int] = {}
    for sign in pc.unique(signs).to_pylist():
        if sign:
            found.setdefault(_SAME_CURRENCY.get(sign, sign).upper(), int(rows[pc.index(signs, sign).as_py()]))
    return found


def _matching(text: Any, pattern: str) -> Mask:
    return np.asarray(pc.fill_null(pc.match_substring_regex(text, pattern), False))


def _as_values(column: Any) -> Values:
    return np.asarray(pc.cast(column, _FLOAT, safe=False).to_numpy(zero_copy_only=False), dtype=np.float64)
