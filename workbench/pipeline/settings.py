"""An experiment's settings, gathered from its file and the caller's options."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..config import Experiment, name_from, read_experiment_file
from ..errors import WorkbenchError


def resolve(source: Any, options: dict[str, Any]) -> tuple[Experiment, Any, Any]:
    """The experiment, its data and its test data. Options override an experiment file; None means not given."""
    settings: dict[str, Any] = {"data": source}
    if isinstance(source, str | Path):
        is_experiment = Path(source).suffix.lower() == ".toml"
        settings = (
            read_experiment_file(Path(source)) if is_experiment else settings | {"name": name_from(source)}
        )
    elif not isinstance(source, pd.DataFrame):
        raise WorkbenchError(f"Data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    for key, value in options.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            settings[key] = settings[key] | value
        elif value is not None:
            settings[key] = value
    data, test = settings.get("data"), settings.get("test")
    frames = {key: "DataFrame" for key in ("data", "test") if isinstance(settings.get(key), pd.DataFrame)}
    experiment = Experiment.of(**settings | frames)
    if data is None:
        raise WorkbenchError(f'{source} names no data. Add a line such as: data = "loans.csv"')
    return experiment, data, test
