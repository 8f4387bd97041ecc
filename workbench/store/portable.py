"""A model as an MLflow model directory.

It is written here and not by `mlflow.pyfunc.save_model`, which takes a second to import and copies files from the
working folder.
"""

import hashlib
import json
import platform
from functools import cache
from pathlib import Path

import yaml

from ..scoring.members import READERS
from ..scoring.model import Model
from ..scoring.scorecard import FILE_NAME as SCORECARD_FILE
from ..scoring.stored import DATA_FOLDER
from ..version import installed_version

_PACKAGE = Path(__file__).parents[1]
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "scipy")
_version = cache(installed_version)


def save_mlflow_model(model: Model, folder: Path) -> None:
    """Write the model with the scoring code beside it, so that serving it needs only public packages."""
    sources = {
        file.relative_to(_PACKAGE).as_posix(): file.read_text("utf-8")
        for file in (_PACKAGE / "errors.py", *sorted((_PACKAGE / "scoring").glob("*.py")))
    }
    # Named by its content, so that models from different releases can load into one process.
    package = "ks_scoring_" + hashlib.sha256("".join(sources.values()).encode()).hexdigest()[:8]
    needed = filter(None, (*_REQUIREMENTS, READERS[model.format].package))
    requirements, python = [f"{name}=={_version(name)}" for name in needed], platform.python_version()
    flavor = {
        "code": "code",
        "data": DATA_FOLDER,
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "loader_module": f"{package}.scoring.pyfunc",
        "python_version": python,
    }
    documents = {
        "MLmodel": {
            "flavors": {"python_function": flavor},
            "mlflow_version": _version("mlflow"),
            "signature": _signature(model),
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }
    files = {name: yaml.safe_dump(document, width=2**30) for name, document in documents.items()}
    files |= {f"code/{package}/{name}": text for name, text in (sources | {"__init__.py": ""}).items()}
    files |= {SCORECARD_FILE: model.scorecard.to_csv()} if model.scorecard else {}
    model.save(folder / DATA_FOLDER)
    for name, text in (files | {"requirements.txt": "\n".join(requirements) + "\n"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def _signature(model: Model) -> dict[str, str]:
    # MLflow passes on only the columns that are named exactly, so an odd header is listed as typed too.
    names = [name for feature in model.features for name in (feature.name, feature.header) if name]
    # With stricter types MLflow refuses an integer in a double column, or a lone missing value.
    return {
        "inputs": json.dumps([{"type": "any", "name": name, "required": False} for name in names]),
        "outputs": json.dumps([{"type": "double", "name": "pd", "required": True}]),
        "params": json.dumps([{"name": "force", "type": "boolean", "default": False, "shape": None}]),
    }
