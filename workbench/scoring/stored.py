"""A model's files: the members in their own formats and one JSON description, with no pickle."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import WorkbenchError, require_format
from .calibrator import Calibrator
from .card import ModelCard
from .features import Feature
from .members import READERS, Member
from .profile import Profile
from .scorecard import FILE_NAME as SCORECARD_FILE

FORMAT_VERSION = 4
DESCRIPTION = "model.json"
DATA_FOLDER = "data/scoring"
"""Where the files sit inside an MLflow model directory."""


class Description(NamedTuple):
    """The fields of a `Model`, in its order."""

    format: str
    members: Sequence[Member]
    start_margin: float
    features: Sequence[Feature]
    calibrator: Calibrator
    cutoff: float | None
    card: ModelCard


def is_model_file(name: str) -> bool:
    """Whether a file of this name is one that a model writes."""
    return name in (DESCRIPTION, SCORECARD_FILE) or name.startswith("booster-")


def mlflow_model_around(path: Path) -> Path | None:
    """The MLflow model directory that is this path or holds it, if any. It is only ever replaced whole."""
    path = path.resolve()
    return next((folder for folder in (path, *path.parents) if (folder / "MLmodel").is_file()), None)


def require_outside_models(output: Path) -> None:
    """Refuse an output that would replace a file of a model, or be deleted with one."""
    among_its_files = (
        is_model_file(output.resolve().name) and output.resolve().with_name(DESCRIPTION).is_file()
    )
    if among_its_files or mlflow_model_around(output):
        raise WorkbenchError(f"{output} would be among a model's own files. Give it a folder of its own.")


def write_files(model: Description, scorecard: str | None) -> dict[str, str]:
    """The text of each file, by name. The description holds a SHA-256 hash of each, itself included."""
    suffix = READERS[model.format].suffix
    files = {f"booster-{number}.{suffix}": member.text for number, member in enumerate(model.members)}
    description = {
        "format_version": FORMAT_VERSION,
        "booster": model.format,
        "booster_files": list(files),
        "start_margin": model.start_margin,
        "features": [_fields(f) | {"profile": f.profile and _fields(f.profile)} for f in model.features],
        "rates": [dict(member.rates) for member in model.members],
        "calibrator": _fields(model.calibrator),
        "cutoff": model.cutoff,
        "about": model.card.stored(),
    }
    files |= {} if scorecard is None else {SCORECARD_FILE: scorecard}
    hashes = {name: _hash(text) for name, text in (files | {DESCRIPTION: json.dumps(description)}).items()}
    return {DESCRIPTION: json.dumps(description | {"sha256": hashes}, indent=1), **files}


def read_files(files: Mapping[str, str]) -> Description:
    """The reverse of `write_files`. It reads format 1 too, which had no hashes, rates, profiles or cut-off."""
    description = json.loads(files[DESCRIPTION])
    require_format(description["format_version"], FORMAT_VERSION, "The model")
    names, hashes = description["booster_files"], description.pop("sha256", None)
    if hashes is None and description["format_version"] == 1:
        altered = [name for name in names if not READERS[description["booster"]].is_whole(files[name])]
    else:
        texts = {DESCRIPTION: json.dumps(description)} | {
            name: files[name] for name in hashes if name != DESCRIPTION
        }
        altered = [name for name, text in texts.items() if _hash(text) != hashes[name]]
    if altered:
        raise _Altered(altered[0])
    rates = description.get("rates") or [{}] * len(names)
    return Description(
        description["booster"],
        [Member(files[name], own) for name, own in zip(names, rates, strict=True)],
        description["start_margin"],
        [_feature(stored, description["format_version"]) for stored in description["features"]],
        Calibrator(**description["calibrator"]),
        description.get("cutoff"),
        ModelCard.from_stored(description["about"]),
    )


def read_folder(path: Path) -> Description:
    """Read the model in a plain folder, an MLflow model directory or an experiment's folder."""
    folders = [path / inside for inside in (DATA_FOLDER, f"model/{DATA_FOLDER}", ".")]
    folder = next((folder for folder in folders if (folder / DESCRIPTION).is_file()), None)
    if folder is None:
        raise WorkbenchError(f"There is no model in {path}. Give a model folder, such as runs/NAME/model.")
    try:
        paths = [folder / DESCRIPTION, *folder.glob("booster-*"), *folder.glob(SCORECARD_FILE)]
        files = {file.name: file.read_text("utf-8") for file in paths}
        around = mlflow_model_around(folder)
        if around and any(
            copy.read_text("utf-8") != files.get(SCORECARD_FILE) for copy in around.glob(SCORECARD_FILE)
        ):
            raise _Altered(SCORECARD_FILE)
        return read_files(files)
    except _Altered as error:
        if str(error) == SCORECARD_FILE:
            raise WorkbenchError(
                f"The {SCORECARD_FILE} in {path} was edited, but the model does not score from that file. Set the bins "
                "under [scorecard.bins] in the experiment's revision.toml, and run that. `workbench report NAME` "
                "undoes the edit."
            ) from None
        reason = f"{error} is cut or altered"
    except KeyError as error:
        reason = f"{error} is missing"
    except (AttributeError, TypeError, UnicodeError, json.JSONDecodeError):
        reason = "a file is cut or altered"
    raise WorkbenchError(
        f"The model in {path} is damaged: {reason}. Copy the whole folder again, or have "
        "`workbench report NAME` write it anew from the experiment's results."
    )


class _Altered(WorkbenchError):
    pass


def _feature(stored: dict[str, Any], version: int) -> Feature:
    if stored.get("profile"):
        stored = stored | {"profile": Profile(**stored["profile"])}
    if version == 2 and stored["codes"]:
        stored = stored | {"rounded_codes": True}
    return Feature(**stored)


def _fields(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def _hash(text: str) -> str:
    """Line ends do not count, since reading a text file changes them."""
    return hashlib.sha256(text.replace("\r\n", "\n").replace("\r", "\n").encode()).hexdigest()
