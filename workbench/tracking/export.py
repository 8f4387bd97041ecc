"""A model as an MLflow model directory."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, DataType, Schema

from ..scoring.model import Model
from ..version import installed_version

_PACKAGE = Path(__file__).parents[1]
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "scipy")


def save_mlflow_model(model: Model, folder: Path) -> None:
    """The scoring code travels with the model, so that serving it needs only public packages."""
    sources = [_PACKAGE / "errors.py", *sorted((_PACKAGE / "scoring").glob("*.py"))]
    # Named by its content, so that models from different releases can load into one process.
    package = "ks_scoring_" + hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:8]
    # With stricter types MLflow refuses an integer in a double column, or a lone missing value.
    inputs = Schema([ColSpec(AnyType(), feature.name, required=False) for feature in model.features])
    with tempfile.TemporaryDirectory() as scratch:
        code, data = Path(scratch, package), Path(scratch, "scoring")
        (code / "scoring").mkdir(parents=True)
        (code / "__init__.py").touch()
        for file in sources:
            shutil.copyfile(file, code / file.relative_to(_PACKAGE))
        model.save(data)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=f"{package}.scoring.pyfunc",
            data_path=str(data),
            code_paths=[str(code)],
            signature=ModelSignature(inputs, Schema([ColSpec(DataType.double, "pd")])),
            pip_requirements=[
                f"{name}=={installed_version(name)}" for name in (*_REQUIREMENTS, model.booster)
            ],
        )
