"""SAS, Stata and SPSS files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import WorkbenchError

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}


def read(path: Path, encoding: str | None, check_size: Callable[[int, int], None]) -> Any:
    """The file as a DataFrame. `check_size` gets its rows and columns first, and may refuse them.

    A column whose values all have labels is read as those labels, unless it is a 0/1 flag.
    """
    import pyreadstat

    reader = getattr(pyreadstat, READERS[path.suffix.lower()])
    try:
        _, about = reader(str(path), metadataonly=True, encoding=encoding)
        check_size(about.number_rows or 0, about.number_columns)
        frame, about = reader(str(path), encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise WorkbenchError(
            f"Cannot read {path}: {error}. Check that it is whole, or name its encoding with --encoding."
        ) from None
    for name, labels in about.variable_value_labels.items():
        values = set(frame[name].dropna())
        if values <= set(labels) and not values <= {0, 1}:
            frame[name] = frame[name].map(labels)
    return frame
