"""The time column, in the spellings that people use."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import Question, counted
from ..scoring.text import NO_LABEL, as_text, is_text

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR, _MM, _DD = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_M, _D = r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"  # As a number, a date loses its leading 0.
_NAMED_MONTH = r"^(\d\d?)[- /]?([A-Za-z]{3,})[- /]?(\d\d)(\b.*)$"
_THREE_NUMBERS = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})(\b.*)$"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})(?:[ t:].*)?|{_MONTH}[- ]?\d{{2,4}}|{_YEAR}[-/]\d\d|\d\d?/{_YEAR}"
    rf"|{_YEAR}[- ]?(?:q[1-4]|w\d\d?)",
    re.IGNORECASE,
)
_DIGITS_DATE = re.compile(rf"{_YEAR}{_MM}{_DD}?(?:\.0)?")
_SHORT_NUMBER = re.compile(r"-?(?:[1-9]\d{0,4}|\d{1,5}\.\d+(?:e-\d+)?)")
# Dates in digits alone: what nearly every cell must match, and the same with separators. The first that fits wins.
_COMPACT = (
    (rf"({_YEAR})({_MM})({_DD})", r"\1-\2-\3"),
    (rf"({_YEAR})({_MM})", r"\1-\2"),
    (rf"({_YEAR})(0[1-9]|[1-4]\d|5[0-3])", r"\1-W\2"),
    (rf"({_YEAR})\.({_M})", r"\1-\2"),
    (rf"({_D})({_DD})({_YEAR})", r"\1/\2/\3"),
    (rf"({_M})\.?({_YEAR})", r"\2-\1"),
    (rf"(\d\d?)({_DD})(\d\d)", r"\1/\2/\3"),
)
_REWRITES = (
    (r"^(\d\d?[A-Za-z]{3}\d\d(?:\d\d)?):", r"\1 "),  # SAS writes 15FEB2015:00:00:00.
    (r"^(\d{4})年(\d+)月(\d+)日?", r"\1-\2-\3"),
    (r"^(\d{4})[年.](\d\d?)月?$", r"\1-\2"),
    (r"^(\d\d?)[-/.](\d{4})$", r"\2-\1"),
    (r"^(\d{4})[- ]?[Qq](\d)$", r"\1Q\2"),
    (r"^[Qq](\d)[- /]?(\d{4})$", r"\2Q\1"),
    (r"^([A-Za-z]{3,})[-/ ']?(\d\d|\d{4})$", r"1 \1 \2"),
    (r"^(\d\d)-([A-Za-z]{3,})$", r"1 \2 \1"),
)


class Times(NamedTuple):
    """The time column, a value for each row."""

    values: Array
    """Seconds since 1970 for dates; otherwise the numbers as they stand."""
    are_dates: bool
    order: str | None = None
    """Such as "dmy", if cells like 01/02/2024 needed one."""

    @property
    def span(self) -> str:
        """The first and the last, in words."""
        ends = self.values.min(), self.values.max()
        return " to ".join(
            str(pd.to_datetime(end, unit="s").date()) if self.are_dates else f"{end:.10g}" for end in ends
        )


def looks_like_dates(column: Any) -> bool:
    """Whether nearly all of a column's first distinct cells are dates."""
    if pa.types.is_temporal(column.type):
        return not pa.types.is_duration(column.type)
    if getattr(column.type, "extension_name", None) == "pandas.period":
        return True
    if not (is_text(column) or pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return False
    if all(_SHORT_NUMBER.fullmatch(str(cell)) for cell in column.slice(0, 4).to_pylist()):
        return False  # Most columns end here, which matters in a wide table.
    distinct = as_text(pc.unique(column.slice(0, 2000)).drop_null()[:200], "").to_pylist()
    cells = [cell.strip() for cell in distinct if cell.strip().lower() not in NO_LABEL]
    # One or two amounts may look like 202401 by chance.
    spellings = (_DATE, _DIGITS_DATE) if len(cells) > 2 else (_DATE,)
    dates = sum(any(spelling.fullmatch(cell) for spelling in spellings) for cell in cells)
    return bool(cells) and dates >= 0.9 * len(cells)


def read_times(column: Any, name: str, order: str | None) -> Times:
    """Read dates or period numbers. `order`, such as "dmy", settles spellings like 01/02/24."""
    text = as_text(column, name)
    distinct = pc.unique(text)
    rows = np.asarray(pc.index_in(text, distinct))
    cells = pd.Series(distinct.to_pylist(), dtype=object).fillna("").str.strip()
    separated = _with_separators(cells, np.bincount(rows))
    numbers = pd.to_numeric(separated, errors="coerce")
    plain = 2 * numbers.notna().sum() > len(cells)
    _refuse_months_before_years(cells, name)
    if plain:
        values = numbers.to_numpy(np.float64)
    else:
        blank = cells.str.lower().isin([*NO_LABEL, "now", "today"])
        stamps, order = _parse(_weeks_as_mondays(separated.where(~blank, "")), name, order)
        values = (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(np.float64)
    if (unread := ~np.isfinite(values[rows])).any():
        row = int(unread.argmax())
        raise Question(
            f"The time column {name!r} has no readable date in {counted(unread.sum(), 'row')}, first "
            f"{cells[rows[row]]!r} in data row {row + 1:,}. Write dates as YYYY-MM-DD, or remove those rows.",
            name,
        )
    return Times(values[rows], not plain, order)


def _with_separators(cells: Any, counts: Array) -> Any:
    """Dates in digits alone, spelled out. A few cells that are none, such as 0, become blank."""
    digits = cells.str.removesuffix(".0")
    if digits.str.fullmatch(r"\d{0,5}").all() and not digits.str.fullmatch(_M + _YEAR).all():
        return cells  # Period numbers, or a spreadsheet's day numbers.
    if digits.str.fullmatch(rf"{_YEAR}\.0\d").any():  # As a number, 2023.10 loses its last 0.
        digits = digits.str.replace(r"\.1$", ".10", regex=True)
    for pattern, spelled in _COMPACT:
        fits = digits.str.fullmatch(pattern)
        if max(fits.mean(), np.average(fits, weights=counts)) >= 0.9:
            return digits.str.replace(f"^{pattern}$", spelled, regex=True).where(fits, "")
    return cells


def _refuse_months_before_years(cells: Any, name: str) -> None:
    """As numbers, 1222 and 0123 would be in the wrong order."""
    if cells.str.fullmatch(rf"{_M}(?:\.?\d\d|\.\d)").all():
        numbers = pd.to_numeric(cells)
        months, years = divmod((numbers.where(numbers >= 100, numbers * 100)).round(), 100)
        if months.nunique() > 2 and 0 < years.max() - years.min() <= 30:
            raise Question(
                f"The time column {name!r} is ambiguous: {cells[0]!r} could be a month and a year, or a plain "
                "number. Write dates as YYYY-MM, or number the periods 1, 2, 3.",
                name,
            )
    elif cells.str.fullmatch(r"\d\d?[-/]\d\d").all():
        raise Question(
            f"The time column {name!r} is ambiguous: {cells[0]!r} could be a month and a year, or a month and a "
            "day. Write dates as YYYY-MM.",
            name,
        )


def _weeks_as_mondays(cells: Any) -> Any:
    """ISO weeks as dates. Without a W, as in 2024-31, they are weeks only if many cannot be months."""
    parts = cells.str.extract(r"^(\d{4})(?:[-/ ]?([Ww])|[-/])(\d\d?)$").dropna(subset=[0])
    if not (parts[1].notna().any() or (parts[2].astype(int) > 12).sum() > max(1, len(parts) / 10)):
        return cells
    mondays = pd.to_datetime(parts[0] + " " + parts[2] + " 1", format="%G %V %u", errors="coerce")
    return cells.mask(cells.index.isin(parts.index), mondays.dt.strftime("%Y-%m-%d").fillna(""))


def _parse(cells: Any, name: str, order: str | None) -> tuple[Any, str | None]:
    """The cells as timestamps, and the order of day, month and year if one was needed."""
    named = cells.str.extract(_NAMED_MONTH).dropna()
    last = named[2].astype(int)
    if order == "ymd":
        cells = cells.str.replace(_NAMED_MONTH, r"\3 \2 \1\4", regex=True)
    elif order is None and last.max() <= 31 and last.isin([1, 30, 31]).any():  # More like days than years.
        raise Question(
            f"The time column {name!r} is ambiguous: in {cells[named.index[0]]!r}, which is the day and which "
            "the year? Say with --date-order dmy or --date-order ymd.",
            name,
            ["--date-order dmy", "--date-order ymd"],
        )
    for pattern, replacement in _REWRITES:
        cells = cells.str.replace(pattern, replacement, regex=True)
    no_century = ~cells.str.replace(r"[ T]\d\d?:.*", "", regex=True).str.contains(r"\d{4}")
    parts = cells.str.extract(_THREE_NUMBERS).dropna()
    if len(parts):
        order = order or _infer_order(parts, name, cells[parts.index[0]])
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        full_year = year.str.zfill(2).map(lambda digits: digits if len(digits) > 2 else f"20{digits}")
        written = full_year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]
        cells[parts.index] = written.where(month.astype(int) <= 12, "")
    stamps = pd.to_datetime(cells, format="mixed", utc=True, errors="coerce")
    stamps = _in_the_past(stamps, no_century, cells, name)
    # A bare month name parses as year 1, and 9999-12-31 stands for "none".
    return stamps.where(stamps.dt.year.between(1900, 2200)), order


def _in_the_past(stamps: Any, no_century: Any, cells: Any, name: str) -> Any:
    """A two-digit year is the latest one that is not in the future."""
    ahead = (stamps - pd.Timestamp.now("UTC")).dt.days.where(no_century)
    if (soon := ahead.between(1, 366)).any():
        raise Question(
            f"The time column {name!r} is ambiguous: {cells[soon].iloc[0]!r} is either in the future or a century "
            "old. Write years with four digits.",
            name,
        )
    return stamps.mask(ahead > 0, stamps - pd.DateOffset(years=100))


def _infer_order(parts: Any, name: str, example: str) -> str:
    first, second, third = (parts[position].astype(int) for position in range(3))
    possible = {
        "dmy": first.max() <= 31 and second.max() <= 12,
        "mdy": first.max() <= 12 and second.max() <= 31,
        # Two-digit years may come first, unless the first field varies as only days do.
        "ymd": second.max() <= 12 and third.max() <= 31 and first.nunique() < max(20, third.nunique()),
    }
    orders = [order for order, holds in possible.items() if holds]
    if len(orders) == 1:
        return orders[0]
    if not orders:
        raise Question(
            f"The time column {name!r} mixes day-first and month-first dates. Use one order.", name
        )
    flags = [f"--date-order {order}" for order in orders]
    raise Question(
        f"The time column {name!r} is ambiguous: in {example!r}, which is the day and which the month? "
        f"Say with {' or '.join(flags)}.",
        name,
        flags,
    )


def period_names(times: Times, most: int = 12) -> Array:
    """A sortable name for each row's period: the finest calendar unit that gives at most `most` of them."""
    distinct, rows = np.unique(times.values, return_inverse=True)
    if times.are_dates:
        stamps = pd.to_datetime(distinct, unit="s")
        unit = next((unit for unit in "DMQ" if stamps.to_period(unit).nunique() <= most), "Y")
        if unit == "D" and stamps.to_period("M").is_unique:
            unit = "M"
        return np.asarray(stamps.to_period(unit).astype(str), dtype=object)[rows]
    chunks = np.array_split(distinct, min(most, len(distinct)))
    names = [f"{chunk[0]:.10g}" + (f" to {chunk[-1]:.10g}" if len(chunk) > 1 else "") for chunk in chunks]
    return np.repeat(np.array(names, dtype=object), [len(chunk) for chunk in chunks])[rows]
