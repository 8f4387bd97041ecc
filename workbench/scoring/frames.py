"""DataFrames as Arrow tables. pandas is imported late, so that scoring a file need not wait for it."""

from typing import Any

import pyarrow as pa


def is_frame(data: Any) -> bool:
    """Whether `data` is a pandas DataFrame, or another library's table that Arrow can take, as Polars' is."""
    import pandas as pd

    return isinstance(data, pd.DataFrame) or (
        hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")
    )


def table_from_frame(frame: Any) -> Any:
    """A DataFrame as an Arrow table, without its index."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        return frame if isinstance(frame, pa.Table) else pa.table(frame)
    columns = []
    for _, series in frame.items():
        if isinstance(getattr(series.dtype, "categories", None), pd.IntervalIndex):  # Bands from pd.cut.
            series = series.cat.rename_categories(str)
        elif isinstance(series.dtype, pd.IntervalDtype):
            series = series.astype("string")
        try:
            columns.append(pa.array(series, from_pandas=True))
        except MemoryError:
            raise
        except (pa.ArrowException, OverflowError):  # Numbers and words in one column.
            columns.append(pa.array(series.astype("string"), from_pandas=True))
    return pa.table(columns, names=[str(name) for name in frame.columns])
