"""SAS, Stata and SPSS files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import WorkbenchError
from ..scoring.frames import table_from_frame
from ..scoring.labels import label
from ..scoring.text import Codebook

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}


def read(path: Path, encoding: str | None, check_size: Callable[[int, int], None]) -> Any:
    """The file as an Arrow table of its stored values, with its labels and missing codes in each column's `Codebook`.

    `check_size` gets its rows and columns first, and may refuse them.
    """
    import pyreadstat

    reader = getattr(pyreadstat, READERS[path.suffix.lower()])
    options = {} if path.suffix.lower() == ".xpt" else {"user_missing": True}
    try:
        _, about = reader(str(path), metadataonly=True, encoding=encoding)
        check_size(about.number_rows or 0, about.number_columns)
        frame, about = reader(str(path), encoding=encoding, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise WorkbenchError(
            f"Cannot read {path}: {error}. Check that it is whole, or name its encoding with --encoding."
        ) from None
    codebooks = []
    for name in frame.columns:
        tags = {tag: f".{tag.lower()}".removesuffix("_") for tag in about.missing_user_values.get(name, ())}
        missing: list[float | str] = [tag for tag in sorted(tags.values()) if tag != "."]
        if tags:
            frame[name] = frame[name].replace(tags)
        for ends in about.missing_ranges.get(name, ()):
            missing += sorted(set(frame[name][frame[name].between(ends["lo"], ends["hi"])].tolist()))
        labels = about.variable_value_labels.get(name, {})
        by_text = {label(str(tags.get(value, value))): text for value, text in labels.items()}
        codebooks.append(Codebook(by_text, missing))
    table = table_from_frame(frame)
    fields = [codebook.attached_to(field) for codebook, field in zip(codebooks, table.schema, strict=True)]
    return pa.table(table.columns, schema=pa.schema(fields))
