"""The entry point that `mlflow.pyfunc.load_model` calls."""

from typing import Any

from .model import load_model


class _Scorer:
    def __init__(self, path: str) -> None:
        self.model = load_model(path)

    def predict(self, data: Any, params: Any = None) -> Any:
        return self.model.predict_pd(data, force=bool(params and params.get("force")))


def _load_pyfunc(path: str) -> _Scorer:
    return _Scorer(path)
