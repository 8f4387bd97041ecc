"""Arrow columns as text, and what a statistical package's file says of their values."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import WorkbenchError

NO_LABEL = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
SPACE = " \t\r\n\u00a0\u202f\u200b"
_OTHER_TEXT = {
    kind.id for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.string_view(), pa.binary(1))
}
_CODEBOOK = b"workbench.codebook"


class Codebook(NamedTuple):
    """What a SAS, Stata or SPSS file says of one column. It travels in the Arrow field's metadata."""

    labels: Mapping[str, str] = {}
    """The label of each value, by the value as text."""
    missing: Sequence[float | str] = ()
    """The values in the column that the file calls missing, such as −9 or ".a"."""

    @classmethod
    def of(cls, field: Any) -> "Codebook":
        """An Arrow field's codebook. It is empty for any other kind of file."""
        return cls(*json.loads((field.metadata or {}).get(_CODEBOOK, "[]")))

    def attached_to(self, field: Any) -> Any:
        """The field, carrying this codebook."""
        return field.with_metadata({_CODEBOOK: json.dumps(self)})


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


def any_match(text: Any, pattern: str) -> bool:
    """Whether any cell holds the regular expression."""
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())
