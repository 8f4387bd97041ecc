"""CSV and TSV files, streamed as text."""

import codecs
import csv
import io
import lzma
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import WorkbenchError, listing
from ..scoring.names import folded

_DELIMITERS = "\t;|,"
_HEAD_LINES, _TITLE_ROWS = 200, 20


class Layout(NamedTuple):
    delimiter: str
    header: list[str]
    lines_before_data: int
    bytes_per_row: float


def _count_named(row: Sequence[str], wanted: set[str]) -> int:
    return len(wanted.intersection(map(folded, row)))


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> int:
    """The row that names most of the expected columns, else the first that is more than half filled."""
    wanted = set(map(folded, expected))
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled))
    wide = [index for index, cells in enumerate(filled) if 2 * len(cells) > widest] or [0]
    return max(wide, key=lambda index: _count_named(filled[index], wanted))


def read_layout(path: Path, encoding: str, expected: Sequence[str]) -> Layout:
    try:
        with io.TextIOWrapper(_open(path), encoding, newline="") as stream:
            lines = list(islice(stream, _HEAD_LINES))
    except UnicodeError:
        raise _wrong_encoding(path, encoding) from None
    except LookupError:
        raise WorkbenchError(f"--encoding: {encoding!r} is unknown. Try cp1252, gb18030 or utf-16.") from None
    if any("\0" in line for line in lines):
        raise _wrong_encoding(path, encoding)
    if not any(line.strip() for line in lines):
        raise WorkbenchError(f"{path} is empty. Give a table with a header row.")
    lines[0] = lines[0].removeprefix("\ufeff")
    wanted = set(map(folded, expected))

    def split(delimiter: str) -> list[tuple[list[str], int]]:
        reader = csv.reader(lines, delimiter=delimiter)
        return [(row, reader.line_num) for row in reader]

    def agreement(delimiter: str) -> tuple[int, int]:
        """How many expected names one row shows, and how many rows share a width."""
        rows = [row for row, _ in split(delimiter) if len(row) > 1]
        named = (_count_named(row, wanted) for row in rows[:_TITLE_ROWS])
        return max(named, default=0), max(Counter(map(len, rows)).values(), default=0)

    delimiter = max(_DELIMITERS, key=agreement)
    rows = split(delimiter)
    header, end = rows[find_header([row for row, _ in rows], expected)]
    return Layout(delimiter, header, end, sum(len(line.encode()) for line in lines) / len(lines))


def read_batches(path: Path, encoding: str, layout: Layout) -> Iterator[Any]:
    ragged: list[Any] = []

    def judge(row: Any) -> str:
        if not row.text.strip(" \t\r\n\x1a" + layout.delimiter):
            return "skip"
        ragged.append(row)
        return "error"

    slots = [str(position) for position in range(len(layout.header))]
    codec = "utf8" if codecs.lookup(encoding).name.startswith("utf-8") else encoding
    block = max(4 << 20, int(500 * layout.bytes_per_row))
    try:
        with _open(path) as stream:
            reader = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=slots,
                    skip_rows=layout.lines_before_data,
                    encoding=codec,
                    block_size=block,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=judge
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(slots, pa.string())),
            )
            for batch in reader:
                _require_closed_quotes(batch, path, layout.delimiter)
                yield pa.table(batch.columns, names=layout.header)
    except (pa.ArrowInvalid, UnicodeError) as error:
        if ragged:
            raise WorkbenchError(
                f"{path}: a row has {ragged[0].actual_columns} cells and the header has {len(slots)}. It starts "
                f"{ragged[0].text[:40]!r}. Remove that row, or quote the cells that contain {layout.delimiter!r}."
            ) from None
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise _wrong_encoding(path, encoding) from None
        if "Empty CSV" not in str(error) and "Could not skip" not in str(error):  # Those mean: only a header.
            raise


def _require_closed_quotes(batch: Any, path: Path, delimiter: str) -> None:
    """A lone quote swallows the rows after it. The cell then holds the end of a row and the start of the next."""
    last = batch.num_columns - 1
    for position, column in enumerate(batch.columns):
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            lines = [line for line in cell.split("\n") if line.strip()][:2]
            counts = [line.count(delimiter) for line in lines]
            if len(lines) == 2 and counts[0] >= last - position and counts[1] in (position, last):
                raise WorkbenchError(
                    f"{path}: the quote before {lines[0][:40]!r} is not closed, and takes in the rows after it. "
                    "Close or remove it."
                )


def _open(path: Path) -> Any:
    if path.suffix.lower() == ".xz":
        return lzma.open(path)
    if path.suffix.lower() != ".zip":
        return pa.input_stream(str(path))  # Arrow unpacks .gz, .bz2 and .zst by their suffix.
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(members) != 1:
            raise WorkbenchError(
                f"{path} holds {len(members)} files ({listing(members)}). Zip just the table."
            )
        try:
            return archive.open(members[0])
        except RuntimeError:
            raise WorkbenchError(
                f"{path} has a password or an unusual compression. Unzip it, and give the table itself."
            ) from None


def _wrong_encoding(path: Path, encoding: str) -> WorkbenchError:
    return WorkbenchError(
        f"{path} is not {encoding.upper()} text. Name its encoding with --encoding "
        "(such as cp1252, gb18030 or utf-16), or save it as UTF-8."
    )
