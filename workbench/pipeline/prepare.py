"""From a caller's arguments to a checked Workspace, before anything is written."""

import dataclasses
from pathlib import Path
from typing import Any

import pandas as pd

from ..config import Experiment, name_from, read_experiment_file
from ..data.load import load_dataset
from ..data.splits import make_splits
from ..errors import WorkbenchError
from ..losses.base import Loss
from ..losses.ks_focused import KSFocusedLoss
from ..models.training import monotone_directions
from ..tuning.space import make_spaces
from .tasks import Workspace


def resolve(source: Any, options: dict[str, Any]) -> tuple[Experiment, Any, Any]:
    """The experiment, its data and its test data. Options override an experiment file; None means not given."""
    settings: dict[str, Any] = {"data": source}
    if isinstance(source, str | Path):
        is_experiment = Path(source).suffix.lower() == ".toml"
        settings = read_experiment_file(Path(source)) if is_experiment else settings | {"name": name_from(source)}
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


def prepare(source: Any, loss: Loss | None = None, **options: Any) -> Workspace:
    experiment, data, test = resolve(source, options)
    loss = KSFocusedLoss() if loss is None else loss
    if not isinstance(loss, Loss) or "__dataclass_fields__" not in vars(type(loss)):
        raise WorkbenchError("loss must be an instance of a @dataclass(frozen=True) subclass of workbench.Loss.")
    make_spaces(experiment, dataclasses.replace(loss))
    dataset = load_dataset(data, experiment, test)
    monotone_directions(dataset.features, experiment.boosting.monotone)
    return Workspace(dataset, make_splits(dataset, experiment), experiment, loss)
