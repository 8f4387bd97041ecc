"""A trained arm, ready to score."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import WorkbenchError
from .calibrator import Calibrator
from .cells import Decimals
from .features import Feature, decimals_for, encode, encode_plain_row
from .feed import FeedCheck, FeedWarning, Finding, describe, require_unbroken
from .frames import is_frame, table_from_frame
from .members import READERS, Inputs, Matrix, Member, Reader
from .profile import STAND_INS
from .stored import Description, read_files, read_folder, write_files

_ROWS_WORTH_THREADS = 100
_STRIDES = (1, 5, 7, 11)  # Each visits every stand-in, in an order of its own.


@dataclass(frozen=True, repr=False)
class Model:
    """margin = `start_margin` + the mean of the members' outputs, and pd = `calibrator`(margin).

    The scoring methods take a DataFrame, or one row as a dict or Series. Columns are matched by name. They
    raise `WorkbenchError` if a feature is mostly blank, unseen or far out of range where training's was not,
    unless `force` is true, and warn of smaller shares. A single row always scores.

    Attributes:
        booster: the members' format: lightgbm, xgboost or additive.
        cutoff: the PD at which KS peaked on the development rows. None in a model of format 1.
        about: the arm, its parameters, the target's labels, and how it did in development.
    """

    booster: str
    members: Sequence[Member]
    start_margin: float
    features: Sequence[Feature]
    calibrator: Calibrator
    cutoff: float | None = None
    about: Mapping[str, Any] = field(default_factory=dict)

    def predict_proba(self, data: Any, *, force: bool = False) -> NDArray[np.float64]:
        """Calibrated probabilities of good and bad, shaped (rows, 2)."""
        bad = self.predict_pd(data, force=force)
        return np.column_stack([1 - bad, bad])

    def predict_pd(self, data: Any, *, force: bool = False) -> NDArray[np.float64]:
        """Each row's calibrated probability of bad."""
        return self.calibrator(self.margin_of(self._checked(data, force)))

    def predict_margin(self, data: Any, *, force: bool = False) -> NDArray[np.float64]:
        """Each row's margin, before calibration."""
        return self.margin_of(self._checked(data, force))

    def contributions(self, data: Any, *, force: bool = False) -> Any:
        """What each feature adds to each row's margin: exact TreeSHAP, or an additive model's terms.

        Returns:
            A DataFrame with a column for each feature, and last `base`. Each row sums to its margin.
        """
        import pandas as pd

        names = [feature.name for feature in self.features]
        return pd.DataFrame(
            self.contributions_of(self._checked(data, force)),
            data.index if isinstance(data, pd.DataFrame) else None,
            [*names, "(base)" if "base" in names else "base"],
        )

    def check(self, data: Any) -> list[Finding]:
        """The features that are blank, unseen or far out of range more often than in training, or in another unit."""
        matrix = self.encode(data)
        return self.feed.findings(self.feed.count(matrix), len(matrix))

    def encode(self, data: Any) -> Matrix:
        """The features of `data` as numbers, for `margin_of` and `contributions_of`."""
        import pandas as pd

        if isinstance(data, pd.Series | Mapping):
            plain = encode_plain_row(data if isinstance(data, Mapping) else data.to_dict(), self.features)
            if plain is not None:
                return plain
            data = pd.DataFrame([data])
        elif isinstance(data, pd.DataFrame) and len(data) == 1 and data.columns.is_unique:
            row = dict(zip(data.columns.tolist(), data.to_numpy(object)[0], strict=True))
            # Widening a float32 would hide a missing code such as -999.9.
            if not self._has_missing_codes and (plain := encode_plain_row(row, self.features)) is not None:
                return plain
        if not is_frame(data):
            raise WorkbenchError("Pass a DataFrame, so that columns are matched by name.")
        table = table_from_frame(data)
        return encode(table, self.features, decimals_for(table, self.features, Decimals()))

    def margin_of(self, matrix: Matrix, threads: int = 0) -> NDArray[np.float64]:
        """Margins for rows that are already encoded. `threads` of 0 means every core."""
        return self.start_margin + self._neutrally(matrix, partial(self._mean, "margin", threads))

    def member_margins(self, matrix: Matrix, threads: int = 0) -> NDArray[np.float64]:
        """Each member's own output, shaped (members, rows)."""
        return np.array(self._outputs("margin", threads, matrix), np.float64)

    def contributions_of(self, matrix: Matrix, threads: int = 0) -> NDArray[np.float64]:
        """Contributions for rows that are already encoded, shaped (rows, features + 1)."""
        count = len(self.features)
        if not len(matrix):
            return np.empty((0, count + 1))
        parts = self._neutrally(matrix, partial(self._mean, "contributions", threads))
        parts[:, self.inputs.owners[count:]] += parts[:, count:-1]
        return np.column_stack([parts[:, :count], parts[:, -1] + self.start_margin])

    def to_files(self) -> dict[str, str]:
        """The model as the text of its files, by name."""
        return write_files(Description(*(getattr(self, name) for name in Description._fields)))

    @classmethod
    def from_files(cls, files: Mapping[str, str]) -> "Model":
        """The reverse of `to_files`."""
        return cls(*read_files(files))

    def save(self, folder: str | Path) -> None:
        """Write the model into a folder, for `load_model` and `workbench predict`."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, text in self.to_files().items():
            (Path(folder) / name).write_bytes(text.encode())

    @cached_property
    def feed(self) -> FeedCheck:
        """The check of rows against the features' profiles."""
        return FeedCheck(self.features)

    @cached_property
    def inputs(self) -> Inputs:
        """The columns that the members read."""
        return Inputs(self.features)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Description._fields}

    def __repr__(self) -> str:
        arm = self.about.get("arm", "")
        return f"<Model {arm}: {len(self.members)} × {self.booster}, {len(self.features)} features>"

    def _checked(self, data: Any, force: bool) -> Matrix:
        matrix = self.encode(data)
        if not force and (findings := self.feed.findings(self.feed.count(matrix), len(matrix))):
            require_unbroken(findings, "force=True")
            warnings.warn(f"Unlike the training data: {describe(findings)}.", FeedWarning, stacklevel=3)
        return matrix

    def _neutrally(
        self, matrix: Matrix, score: Callable[[Matrix], NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        """Score the rows. A gap that training gave no lesson on takes each of its feature's stand-ins in turn."""
        result = score(matrix) if len(matrix) else np.empty(0)
        neutral, stand_ins = self._stand_ins
        gaps = self.inputs.gaps(matrix) & neutral
        if gaps.any():
            rows = gaps.any(axis=1)
            turns = (score(np.where(gaps[rows], values, matrix[rows])) for values in stand_ins)
            result[rows] = sum(turns) / len(stand_ins)
        return result

    def _mean(self, method: str, threads: int, matrix: Matrix) -> NDArray[np.float64]:
        first, *others = self._outputs(method, threads, matrix)
        return np.asarray(sum(others, first.astype(np.float64)) / len(self.members))

    def _outputs(self, method: str, threads: int, matrix: Matrix) -> list[NDArray[Any]]:
        shared, threads = self.inputs.shared(matrix), threads if len(matrix) >= _ROWS_WORTH_THREADS else 1
        return [
            getattr(reader, method)(self.inputs.with_rates(shared, rates), threads)
            for reader, rates in self._readers
        ]

    @cached_property
    def _readers(self) -> list[tuple[Reader, dict[str, NDArray[Any]]]]:
        return [
            (READERS[self.booster](member.text), {name: np.array(own) for name, own in member.rates.items()})
            for member in self.members
        ]

    @cached_property
    def _stand_ins(self) -> tuple[NDArray[np.bool_], Matrix]:
        """Which features have stand-ins; and their values, shaped (turns, features)."""
        values = np.full((STAND_INS, len(self.features)), np.nan, np.float32)
        for at, feature in enumerate(self.features):
            if feature.profile and feature.profile.stand_ins:
                turns = np.arange(STAND_INS) * _STRIDES[at % len(_STRIDES)] + at
                values[:, at] = np.take(feature.profile.stand_ins, turns % STAND_INS)
        return ~np.isnan(values[0]), values

    @cached_property
    def _has_missing_codes(self) -> bool:
        return any(feature.missing for feature in self.features)


def load_model(path: str | Path) -> Model:
    """Open a saved model.

    Args:
        path: a folder such as `runs/NAME/model`, or one that `Model.save` wrote.

    Raises:
        WorkbenchError: if there is no model, or one of its files is cut or altered.
    """
    return Model(*read_folder(Path(path)))
