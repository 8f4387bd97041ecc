"""A table's cells. A number keeps its value beside its text, so that a spreadsheet gets a number."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

if TYPE_CHECKING:
    from ..metrics.intervals import Interval

TOO_FEW, NONE = "too few", "–"


class Number(NamedTuple):
    """A value, as a page shows it and as a spreadsheet formats it."""

    value: float
    text: str
    excel: str

    def __str__(self) -> str:
        return self.text


class Span(NamedTuple):
    """An estimate and its 95% interval."""

    estimate: Number
    low: Number
    high: Number

    def __str__(self) -> str:
        return f"{self.estimate} [{self.low}, {self.high}]"


class Sparkline(NamedTuple):
    """A small risk curve. A page draws it, and other documents give its range."""

    observed: tuple[float, ...]
    predicted: tuple[float, ...]
    joined: int
    """How many of the first bins are in order, and so joined by a line."""

    def points(self, width: int, height: int) -> list[tuple[int, int, int]]:
        """Each bin's x, and the y of its observed and its predicted rate, in pixels from the top left."""
        scale = (height - 6) / max(1e-9, *self.observed, *self.predicted, 0)
        return [
            (
                round((at + 0.5) * width / len(self.observed)),
                round(height - 3 - scale * seen),
                round(height - 3 - scale * own),
            )
            for at, (seen, own) in enumerate(zip(self.observed, self.predicted, strict=True))
        ]

    def __str__(self) -> str:
        return f"{min(self.observed):.1%} to {max(self.observed):.1%}" if self.observed else NONE


Cell = str | Number | Span | Sparkline
Row = Mapping[str, Cell]


def signed(value: float, digits: int = 4) -> str:
    """With its sign, and never as −0."""
    return f"{round(value, digits) + 0.0:+.{digits}f}"


def signed_together(interval: "Interval") -> tuple[str, str, str]:
    """An estimate and its bounds for a sentence: to three decimals, or four if that would make one of them 0."""
    values = interval.estimate, interval.low, interval.high
    digits = 4 if any(round(value, 4) and not round(value, 3) for value in values) else 3
    estimate, low, high = (signed(value, digits).replace("-", "−") for value in values)
    return estimate, low, high


def amount(value: float, beside: "Interval") -> str:
    """A size in an interval's unit, to as many decimals as show two digits of its half-width, and at most five."""
    digits = 1 - math.floor(math.log10(max(beside.half_width, 1e-4)))
    return f"{value:,.{max(0, digits)}f}"


def short(value: Any) -> str:
    """A parameter's value, to three digits."""
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)


def fixed(value: float | None, digits: int = 4, absent: str = NONE) -> Cell:
    """A plain number."""
    return absent if value is None else _fixed(value, digits)


def change(value: float, digits: int = 4) -> Number:
    """A difference."""
    zeros = f"0.{'0' * digits}"
    return Number(value, signed(value, digits), f"+{zeros};-{zeros};{zeros}")


def percent(value: float | None, digits: int = 1) -> Cell:
    """A share."""
    return NONE if value is None else Number(value, f"{value:.{digits}%}", f"0{_decimals(digits)}%")


def percent_change(value: float) -> Number:
    """A relative difference."""
    return Number(value, f"{signed(100 * value, 1)}%", "+0.0%;-0.0%;0.0%")


def count(value: float) -> Number:
    """A whole number."""
    return Number(round(value), f"{value:,.0f}", "#,##0")


def parameter(value: Any) -> Cell:
    """A setting, which may be a number, a switch or a word."""
    return Number(value, short(value), "General") if type(value) in (int, float) else str(value)


def difference(interval: "Interval", digits: int = 4) -> Span:
    """A difference with its interval."""
    return Span(*(change(value, digits) for value in (interval.estimate, interval.low, interval.high)))


def span(interval: "Interval", cell: Callable[[float], Cell]) -> Span:
    """An estimate with its interval, each number as `cell` shows it."""
    return Span(*(cast(Number, cell(value)) for value in (interval.estimate, interval.low, interval.high)))


def bounded(metrics: Mapping[str, float], name: str, digits: int = 3, as_percent: bool = False) -> Cell:
    """A metric with its interval, if `metrics` has one under name_low and name_high."""
    cell = percent if as_percent else fixed
    if f"{name}_low" not in metrics:
        return cell(metrics.get(name), digits)
    return Span(*(cast(Number, cell(metrics[name + end], digits)) for end in ("", "_low", "_high")))


def markdown_text(text: str) -> str:
    """Escaped so that it renders as the same text. Underscores inside a word need no escape."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"[\\`*|~$@]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
    return re.sub(r"^[#=]", r"\\\g<0>", text)


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Rows that have the same keys, which head the columns."""
    lines = [
        "| " + " | ".join(markdown_text(short(cell)) for cell in row) + " |"
        for row in (rows[0], *map(dict.values, map(dict, rows)))
    ]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def _fixed(value: float, digits: int) -> Number:
    return Number(value, f"{round(value, digits) + 0.0:,.{digits}f}", f"#,##0{_decimals(digits)}")


def _decimals(digits: int) -> str:
    """The end of a spreadsheet's number format."""
    return "." + "0" * digits if digits else ""
