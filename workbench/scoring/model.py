"""A trained arm: native booster files and one JSON file, with no pickle."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import WorkbenchError, require_format
from .calibrator import Calibrator
from .cells import Decimals, table_from_frame
from .features import Feature, decimals_for, encode

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
DATA_FOLDER = "data/scoring"
"""Where the files sit inside an MLflow model directory."""


@dataclass(frozen=True, repr=False)
class Model:
    """margin = start_margin + the mean of the boosters' sums of leaves; pd = calibrator(margin)."""

    booster: str
    trees: Sequence[str]
    """Each booster in its library's own text format."""
    start_margin: float
    features: Sequence[Feature]
    calibrator: Calibrator
    about: Mapping[str, Any] = field(default_factory=dict)

    def predict_proba(self, data: Any) -> NDArray[np.float64]:
        """Calibrated probabilities of good and bad, a row for each row of a DataFrame."""
        bad = self.predict_pd(data)
        return np.column_stack([1 - bad, bad])

    def predict_pd(self, data: Any) -> NDArray[np.float64]:
        """The calibrated probability of bad."""
        return self.calibrator(self.predict_margin(data))

    def predict_margin(self, data: Any) -> NDArray[np.float64]:
        if isinstance(data, pd.Series | Mapping):
            data = pd.DataFrame([data])
        if not isinstance(data, pd.DataFrame):
            raise WorkbenchError("Pass a pandas DataFrame, so that columns are matched by name.")
        table = table_from_frame(data)
        return self.margin_of(encode(table, self.features, decimals_for(table, self.features, Decimals())))

    def margin_of(self, matrix: NDArray[np.float32], threads: int = 0) -> NDArray[np.float64]:
        """Margins for rows that are already encoded."""
        total = np.zeros(len(matrix))
        for booster in self._boosters if len(matrix) else []:
            if self.booster == "lightgbm":
                total += booster.predict(matrix, raw_score=True, num_threads=threads)
            else:
                booster.set_param("nthread", threads)
                total += booster.inplace_predict(matrix, predict_type="margin", validate_features=False)
        return self.start_margin + total / len(self.trees)

    @cached_property
    def _boosters(self) -> list[Any]:
        if self.booster == "lightgbm":
            import lightgbm

            return [lightgbm.Booster(model_str=text) for text in self.trees]
        import xgboost

        return [xgboost.Booster(model_file=bytearray(text.encode())) for text in self.trees]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_boosters"}

    def __repr__(self) -> str:
        return f"<Model {self.about.get('arm', '')}: {len(self.trees)} × {self.booster}, {len(self.features)} features>"

    def to_files(self) -> dict[str, str]:
        suffix = "txt" if self.booster == "lightgbm" else "json"
        boosters = {f"booster-{number}.{suffix}": text for number, text in enumerate(self.trees)}
        description = {
            "format_version": FORMAT_VERSION,
            "booster": self.booster,
            "booster_files": list(boosters),
            "start_margin": self.start_margin,
            "features": [asdict(feature) for feature in self.features],
            "calibrator": asdict(self.calibrator),
            "about": dict(self.about),
        }
        return {DESCRIPTION: json.dumps(description, indent=1), **boosters}

    @classmethod
    def from_files(cls, files: Mapping[str, str]) -> "Model":
        description = json.loads(files[DESCRIPTION])
        require_format(description["format_version"], FORMAT_VERSION, "The model")
        return cls(
            description["booster"],
            [files[name] for name in description["booster_files"]],
            description["start_margin"],
            [Feature(**feature) for feature in description["features"]],
            Calibrator(**description["calibrator"]),
            description["about"],
        )

    def save(self, folder: str | Path) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, text in self.to_files().items():
            (Path(folder) / name).write_bytes(text.encode())


def load_model(path: str | Path) -> Model:
    """Open a model folder, such as `runs/NAME/model`."""
    folders = [Path(path) / inside for inside in (DATA_FOLDER, f"model/{DATA_FOLDER}", ".")]
    folder = next((folder for folder in folders if (folder / DESCRIPTION).is_file()), None)
    if folder is None:
        raise WorkbenchError(f"There is no model in {path}. Give a model folder, such as runs/NAME/model.")
    files = [folder / DESCRIPTION, *folder.glob("booster-*")]
    try:
        return Model.from_files({file.name: file.read_text("utf-8") for file in files})
    except (KeyError, TypeError, UnicodeError, json.JSONDecodeError) as error:
        raise WorkbenchError(
            f"The model in {path} is damaged ({error}). Copy the whole folder again."
        ) from None
