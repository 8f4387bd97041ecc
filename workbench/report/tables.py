"""Numbers and users' text as table cells."""

import re
from typing import Any

from ..metrics.intervals import Interval

TOO_FEW = "too few"


def signed(value: float, digits: int = 4) -> str:
    return f"{round(value, digits) + 0.0:+.{digits}f}"


def with_interval(interval: Interval, digits: int = 4) -> str:
    return f"{signed(interval.estimate, digits)} [{signed(interval.low, digits)}, {signed(interval.high, digits)}]"


def short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def markdown_text(text: str) -> str:
    """Escaped so that it renders as the same text. Underscores inside a word need no escape."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"[\\`*|~$@]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
    return re.sub(r"^[#=]", r"\\\g<0>", text)


def markdown_table(table: Any) -> str:
    rows = [table.columns, *table.itertuples(index=False)]
    lines = ["| " + " | ".join(markdown_text(short(cell)) for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(table.columns), *lines[1:]])
