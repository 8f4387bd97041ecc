"""Cells as people type them, turned into category labels. Training and scoring share this."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .text import NO_LABEL, SPACE, as_text


def to_labels(
    column: Any, name: str, missing: Sequence[str] = (), value_labels: Mapping[str, str] | None = None
) -> tuple[NDArray[np.int64], list[str]]:
    """Read a column of labels. Rent and RENT are one label, which takes its commonest spelling.

    Args:
        column: an Arrow column of any type.
        name: its header, for messages.
        missing: further values that mean missing.
        value_labels: the label that each stored value stands for, if the file says.

    Returns:
        Each cell's position among the labels, or −1 where it is missing; and the sorted labels.
    """
    rows, cells = distinct_cells(column, name)
    spelled = [label_or_none(cell, missing) for cell in cells]
    if value_labels:
        spelled = [cell and label_or_none(value_labels.get(cell, cell), missing) for cell in spelled]
    by_use = (spelled[at] for at in np.argsort(np.bincount(rows), kind="stable"))
    commonest = {cell.casefold(): cell for cell in by_use if cell is not None}
    spelled = [cell and commonest[cell.casefold()] for cell in spelled]
    levels = sorted({cell for cell in spelled if cell is not None})
    position: dict[str | None, int] = {level: at for at, level in enumerate(levels)}
    return np.array([position.get(cell, -1) for cell in spelled], np.int64)[rows], levels


def distinct_cells(column: Any, name: str) -> tuple[NDArray[np.int32], list[str | None]]:
    """Each cell's position among the column's distinct cells, and those as text."""
    text = as_text(column, name)
    distinct = pc.unique(text)
    return np.asarray(pc.index_in(text, distinct)), distinct.to_pylist()


def label_or_none(cell: str | None, missing: Sequence[str] = ()) -> str | None:
    """A cell's label, or None if it is a sign for missing."""
    text = "" if cell is None else label(cell)
    # pandas reads the word None as missing, and a file must score alike with and without pandas.
    if text == "None" or text.casefold() in NO_LABEL:
        return None
    return None if missing and text.casefold() in _folded_labels(tuple(missing)) else text


def label(cell: str) -> str:
    """One spelling for a label, whether it was read as text, an integer, a float or a boolean."""
    text = unicodedata.normalize("NFC", cell.strip(SPACE)).replace("\r\n", "\n")
    text = text.replace("\u00a0", " ").replace("\u202f", " ")
    if not text[-1:].isdigit():
        return text.lower() if text.lower() in ("true", "false") else text
    if whole := re.fullmatch(r"(-?)0*(\d+)(?:[.,]0{1,2}|\.0+)?|[.,]0+", text):
        return whole[1] + whole[2] if whole[2] else "0"
    return text.replace(",", ".") if re.fullmatch(r"-?\d+,\d{1,2}", text) else text


@cache
def _folded_labels(cells: tuple[str, ...]) -> frozenset[str]:
    return frozenset(label(cell).casefold() for cell in cells)
