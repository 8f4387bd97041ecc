"""The entry point that `mlflow.pyfunc.load_model` calls."""

from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST

from ..errors import WorkbenchError
from .model import load_model


class _Refusal(MlflowException, WorkbenchError):
    """MLflow's server passes on the message of its own exceptions only."""


class _Scorer:
    def __init__(self, path: str) -> None:
        self.model = load_model(path)

    def predict(self, data: Any, params: Any = None) -> Any:
        try:
            return self.model.predict_pd(data, force=bool(params and params.get("force")))
        except WorkbenchError as error:
            raise _Refusal(str(error), BAD_REQUEST) from None


def _load_pyfunc(path: str) -> _Scorer:
    return _Scorer(path)
