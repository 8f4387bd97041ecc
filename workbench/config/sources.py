"""An experiment's settings, gathered from its file and the caller's options."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import WorkbenchError
from .settings import CUTOFFS, PACKAGED, Experiment

DATA_FRAME = "DataFrame"
"""What the stored settings say in place of a path, when a table was passed in Python."""


class Request(NamedTuple):
    """What a caller asked for. `data` and `test` are paths or DataFrames, and `losses` names or Loss objects."""

    experiment: Experiment
    data: Any
    test: Any
    losses: list[Any]


def resolve(source: Any, options: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Request:
    """Gather and validate the settings.

    Args:
        source: a DataFrame, or the path of a table or of a TOML experiment file.
        options: settings that override the file's. None means not given.
        defaults: settings for where neither has one.
    """
    settings: dict[str, Any] = {"data": source}
    if isinstance(source, str | Path):
        is_experiment = Path(source).suffix.lower() == ".toml"
        settings = (
            read_experiment_file(Path(source)) if is_experiment else settings | {"name": name_from(source)}
        )
    for key, value in options.items():
        if key in CUTOFFS and value is not None:
            settings = {
                name: own
                for name, own in settings.items()
                if name not in CUTOFFS or options.get(name) is not None
            }
        if isinstance(value, dict) and isinstance(settings.get(key), dict) and key != "grades":
            settings[key] = settings[key] | value
        elif value is not None:
            settings[key] = value
    data, test, loss = settings.get("data"), settings.get("test"), settings.get("loss", "ks")
    losses = list(loss) if isinstance(loss, list | tuple) else [loss]
    frames = {
        key: DATA_FRAME for key in ("data", "test") if not isinstance(settings.get(key), str | Path | None)
    }
    names = [one for one in losses if isinstance(one, str)]
    experiment = Experiment.of(**dict(defaults or {}) | settings | frames | {"loss": names})
    if data is None:
        raise WorkbenchError(f'{source} names no data. Add a line such as: data = "loans.csv"')
    return Request(experiment, data, test, losses)


def name_from(path: str | Path) -> str:
    """A file's name without its suffixes, made fit to name a folder."""
    stem = re.sub(r"(\.[a-zA-Z][a-zA-Z0-9]{1,7}){1,2}$", "", Path(path).name)
    return re.sub(r"[^\w-]+", "_", stem).strip("_-")[:100] or "study"


def read_experiment_file(path: Path) -> dict[str, Any]:
    """The file's settings, with its paths taken from the file's own folder."""
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise WorkbenchError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise WorkbenchError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    for key in ("data", "test", "out"):
        if isinstance(value := settings.get(key), str) and not value.startswith(PACKAGED):
            settings[key] = str(path.parent / Path(value).expanduser())
    return {"name": name_from(path)} | settings
