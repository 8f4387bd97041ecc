"""Which decimal mark each number column of a training table has."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..errors import Question
from ..scoring.encoder import Dialect
from ..scoring.numbers import OTHER_MARK, Parsed, parse, plain_numbers
from ..scoring.text import any_match, is_text

_SAMPLE = 2000
# One mistyped cell must never decide how the others are read.
_FEWEST_CELLS, _LEAST_SHARE = 3, 0.05


class Marks(NamedTuple):
    """What a whole table says of its decimal mark."""

    mark: str | None
    """The mark for a column that shows none itself. None if the table does not say."""
    declared: bool = False
    commas_possible: bool = False
    """Whether even 1.234, the plain way to write a number, is in doubt."""

    @classmethod
    def of(cls, columns: Iterable[Any], dialect: Dialect) -> "Marks":
        """From the columns in use, and the file's format."""
        if dialect.declared:
            return cls(dialect.mark, declared=True)
        shown: set[str | None] = set()
        for sample in (column.slice(0, _SAMPLE) for column in columns if is_text(column)):
            # Plain numbers can only be evidence for a decimal point, so they are skipped once one has shown it.
            if plain_numbers(sample) is None or ("." not in shown and any_match(sample, r"\.")):
                shown.add(_mark_shown(sample, parse(sample)))
            if dialect.mark == "." and "." in shown:
                return cls(".")
        shown.discard(None)
        if dialect.mark == ".":  # Cells such as "1,2" raise a doubt here, but do not turn 8.228 into 8228.
            return cls(None, commas_possible=True) if shown else cls(".")
        if len(shown) == 1:
            return cls(shown.pop())
        return cls(None, commas_possible=bool(shown) or dialect.mark == ",")

    @property
    def plain(self) -> bool:
        """Whether numbers as a program writes them can be taken as they stand."""
        return self.mark != "," and not self.commas_possible

    def of_column(self, name: str, text: Any, parsed: Parsed) -> str:
        """One column's mark. It raises `Question` if a cell such as 1,200 has nothing to settle it."""
        own = self.mark if self.declared else _mark_shown(text, parsed)
        if own is not None:
            return own
        in_doubt = parsed.ambiguous
        if self.mark == ",":
            return ","
        if self.plain and (self.mark or not any_match(text, ",")):
            in_doubt = in_doubt & parsed.dotted
        if in_doubt.any():
            row = int(in_doubt.argmax())
            raise Question(
                f"Column {name!r} is ambiguous: {text[row].as_py()!r} could be {parsed.by_mark['.'][row]:g} or "
                f"{parsed.by_mark[','][row]:g}. Give the decimal mark (--decimal . or --decimal ,), or pass "
                "numbers, not text.",
                name,
                ["--decimal .", "--decimal ,"],
            )
        return self.mark or "."


def _mark_shown(text: Any, parsed: Parsed) -> str | None:
    """The mark that a column's own cells show, if enough of them can be read only one way."""
    counts = {mark: int(parsed.only(mark).sum()) for mark in OTHER_MARK}
    if parsed.stray.sum() > parsed.filled.sum() / 2:
        return None
    marked = sum(counts.values()) + int(parsed.ambiguous.sum())
    enough = max(min(_FEWEST_CELLS, int(parsed.filled.sum())), _LEAST_SHARE * marked)
    for mark, count in counts.items():
        if count >= enough and count > counts[OTHER_MARK[mark]]:
            return mark
    # Dollars and pounds are never written with a decimal comma.
    return "." if any_match(text, r"(?:^|[^Rr])[$£].*\d,\d{3}") else None
