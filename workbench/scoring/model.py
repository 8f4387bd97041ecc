"""A trained arm, ready to score."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import WorkbenchError, in_python_terms
from .calibrator import Calibrator
from .card import ModelCard
from .display import html_table
from .encoder import Dialect, Encoder, encode_plain_row
from .features import Feature, Matrix
from .feed import FeedCheck, FeedWarning, Finding, describe, require_unbroken
from .files import replacing
from .frames import is_frame, table_from_frame
from .members import READERS, Inputs, Member, Reader
from .numbers import code_values
from .results import results_of
from .scorecard import Scorecard, cutoff_in_words
from .stored import Description, is_model_file, mlflow_model_around, read_files, read_folder, write_files

_ROWS_WORTH_THREADS, _MOST_NAMED = 100, 30
_STRIDES = (1, 5, 7, 11)  # Each visits all twelve stand-ins of format 2, in an order of its own.


@dataclass(frozen=True, repr=False)
class Model:
    """margin = `start_margin` + the mean of the members' outputs, and pd = `calibrator`(margin).

    The scoring methods take a DataFrame, or one row as a dict or Series. Columns are matched by name. They
    raise `WorkbenchError` if most of a feature's cells are like no part of the training data, unless `force` is
    true, and warn of smaller faults. A few rows always score.

    Attributes:
        format: the members' format: lightgbm, xgboost, additive or scorecard.
        cutoff: the highest PD to approve: by the approval rate or the prices that were asked for, or else where KS
            peaked on the development rows. None in a model of format 1.
        card: its arm and experiment, its policy, and how it did in development.
    """

    format: str
    members: Sequence[Member]
    start_margin: float
    features: Sequence[Feature]
    calibrator: Calibrator
    cutoff: float | None = None
    card: ModelCard = field(default_factory=ModelCard)

    @in_python_terms
    def score(self, data: Any, reasons: int = 0, *, force: bool = False) -> Any:
        """All that `workbench predict` adds to each row.

        Args:
            data: a DataFrame, or one row as a dict or Series.
            reasons: how many of the features that raise a row's risk most to name.
            force: scores a feed that looks broken.

        Returns:
            A DataFrame with the index of `data`: `pd`; a scorecard's `points`; `decision` and `grade`, if a cut-off
            and grades were asked for; and `reason_1`, `reason_1_value` and so on.
        """
        import pandas as pd

        frame = pd.DataFrame([data]) if isinstance(data, pd.Series | Mapping) else data
        matrix = self._checked(frame, force)
        scored = results_of(self, table_from_frame(frame) if reasons else None, matrix, reasons).to_pandas()
        return scored.set_axis(frame.index) if isinstance(frame, pd.DataFrame) else scored

    def predict_proba(self, data: Any, *, force: bool = False) -> NDArray[np.float64]:
        """Calibrated probabilities of good and bad, shaped (rows, 2)."""
        bad = self.predict_pd(data, force=force)
        return np.column_stack([1 - bad, bad])

    @in_python_terms
    def predict_pd(self, data: Any, *, force: bool = False) -> NDArray[np.float64]:
        """Each row's calibrated probability of bad."""
        return self.calibrator(self.margin_of(self._checked(data, force)))

    @in_python_terms
    def predict_margin(self, data: Any, *, force: bool = False) -> NDArray[np.float64]:
        """Each row's margin, before calibration."""
        return self.margin_of(self._checked(data, force))

    @in_python_terms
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
        return self.read(data)[1]

    @in_python_terms
    def read(self, data: Any) -> tuple[Matrix, list[Finding]]:
        """The features of `data` as numbers, for `margin_of` and `contributions_of`; and what `check` gives."""
        import pandas as pd

        matrix, new_labels, one_row = None, {}, isinstance(data, pd.DataFrame) and len(data) == 1
        if isinstance(data, pd.Series | Mapping):
            matrix = encode_plain_row(data if isinstance(data, Mapping) else data.to_dict(), self.features)
            if matrix is None:
                data = pd.DataFrame([data])
        elif one_row and data.columns.is_unique and not self._has_inexact_codes:
            row = dict(zip(data.columns.tolist(), data.to_numpy(object)[0], strict=True))
            matrix = encode_plain_row(row, self.features)
        if matrix is None:
            if not is_frame(data):
                raise WorkbenchError("Pass a DataFrame, so that columns are matched by name.")
            encoder = Encoder(self.features, Dialect())
            matrix, new_labels = encoder.encode(table_from_frame(data)), encoder.new_labels
        return matrix, self.feed.findings(self.feed.count(matrix), len(matrix), new_labels)

    def margin_of(self, matrix: Matrix, threads: int = 0) -> NDArray[np.float64]:
        """Margins for rows that are already encoded. `threads` of 0 means every core."""
        margin = self._neutrally(matrix, partial(self._mean, "margin", threads))
        return np.asarray(self.start_margin + margin + self._shift(matrix))

    def contributions_of(self, matrix: Matrix, threads: int = 0) -> NDArray[np.float64]:
        """Contributions for rows that are already encoded, shaped (rows, features + 1)."""
        count = len(self.features)
        if not len(matrix):
            return np.empty((0, count + 1))
        parts = self._neutrally(matrix, partial(self._mean, "contributions", threads))
        parts[:, self.inputs.owners[count:]] += parts[:, count:-1]
        return np.column_stack([parts[:, :count] + self._shifts(matrix), parts[:, -1] + self.start_margin])

    def to_files(self) -> dict[str, str]:
        """The model as the text of its files, by name."""
        description = Description(*(getattr(self, name) for name in Description._fields))
        return write_files(description, self.scorecard.to_csv() if self.scorecard else None)

    @classmethod
    def from_files(cls, files: Mapping[str, str]) -> "Model":
        """The reverse of `to_files`."""
        return cls(*read_files(files))

    @in_python_terms
    def save(self, folder: str | Path) -> None:
        """Write the model into a folder, for `load_model` and `workbench predict`. It replaces an earlier one whole."""
        folder = Path(folder).resolve()
        if (model := mlflow_model_around(folder)) is not None:
            raise WorkbenchError(f"{model} is an MLflow model. Save into a folder of its own, or use --ship.")
        folder.mkdir(parents=True, exist_ok=True)
        files = {name: text.encode() for name, text in self.to_files().items()}
        only_a_model = all(is_model_file(path.name) for path in folder.iterdir())
        if only_a_model and folder != Path.cwd():
            with replacing(folder) as draft:
                draft.mkdir()
                for name, content in files.items():
                    (draft / name).write_bytes(content)
            return
        # The folder has other uses, so it stays. The description's hashes still refuse a mix of two models.
        for name, content in reversed(files.items()):
            with replacing(folder / name) as draft:
                draft.write_bytes(content)

    @in_python_terms
    def export(
        self, path: str | Path, dialect: str | None = None, table: str | None = None, check: Any = None
    ) -> Any:
        """Write the model as SQL or PMML, and beside it a CSV of made-up rows with their expected results.

        Args:
            path: a file that ends in .sql or .pmml.
            dialect: "postgres", which is the default, "sqlite", "duckdb", or another of sqlglot's.
            table: the table that the SQL scores. The default is "applicants".
            check: rows of that table, as a path or a DataFrame. The SQL must give them what `score` does.

        Returns:
            The `path`, that of the `test_rows`, and sentences on how the export was `checked`.

        Raises:
            WorkbenchError: if the model cannot be exported exactly.
        """
        # By name, since this package also ships inside each model, where the exporter is absent.
        return import_module("workbench.export.writing").export_model(self, Path(path), dialect, table, check)

    def with_card(self, **changes: Any) -> "Model":
        """A copy with some fields of its card changed."""
        return replace(self, card=replace(self.card, **changes))

    @cached_property
    def scorecard(self) -> Scorecard | None:
        """The table of points, if the model is one. This is the way to tell."""
        return None if self.card.base_odds is None else Scorecard(self, self.card.base_odds)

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
        return (
            f"<Model {self.card.title}: {len(self.members)} × {self.format}, {len(self.features)} features>"
        )

    def _repr_html_(self) -> str:
        test, cutoff = self.card.development, self.cutoff
        facts = {
            "Kind": "a scorecard" if self.scorecard else f"{len(self.members)} × {self.format}",
            "Features": ", ".join(feature.name for feature in self.features[:_MOST_NAMED])
            + (f" and {len(self.features) - _MOST_NAMED} more" if len(self.features) > _MOST_NAMED else ""),
            "Held-out KS": f"{test['ks']:.3f} on {test['rows']:,.0f} loans" if test else None,
            "Cut-off": cutoff
            and cutoff_in_words(cutoff, self.scorecard) + ("" if self.card.decides else ", where KS peaked"),
        }
        summary = html_table(["Model", self.card.title], [fact for fact in facts.items() if fact[1]])
        return summary + (self.scorecard._repr_html_() if self.scorecard else "")

    def _checked(self, data: Any, force: bool) -> Matrix:
        matrix, findings = self.read(data)
        if findings and not force:
            require_unbroken(findings, "force=True")
            warnings.warn(f"Unlike the training data: {describe(findings)}.", FeedWarning, stacklevel=4)
        return matrix

    def _neutrally(
        self, matrix: Matrix, score: Callable[[Matrix], NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        """Score the rows. A gap that training gave no lesson on takes each of its feature's stand-ins in turn."""
        if not len(matrix):
            return np.empty(0)
        neutral, stand_ins = self._stand_ins
        gaps = self.inputs.gaps(matrix) & neutral
        if len(stand_ins) == 1:
            return score(np.where(gaps, stand_ins[0], matrix) if gaps.any() else matrix)
        result = score(matrix)
        if gaps.any():
            rows = gaps.any(axis=1)
            turns = (score(np.where(gaps[rows], values, matrix[rows])) for values in stand_ins)
            result[rows] = sum(turns) / len(stand_ins)
        return result

    def _shift(self, matrix: Matrix) -> NDArray[np.float64]:
        """What each row's blanks add to their stand-ins' margin."""
        rows, columns = np.divmod(np.flatnonzero(self.inputs.gaps(matrix)), matrix.shape[1])
        return np.asarray(np.bincount(rows, self._blank_shifts[columns], len(matrix)), np.float64)

    def _shifts(self, matrix: Matrix) -> NDArray[np.float64]:
        """What each blank adds to its stand-in's margin."""
        return np.asarray(self.inputs.gaps(matrix) * self._blank_shifts)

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
            (
                READERS[self.format](member.text),
                {name: np.array(own, float) for name, own in member.rates.items()},
            )
            for member in self.members
        ]

    @cached_property
    def _stand_ins(self) -> tuple[NDArray[np.bool_], Matrix]:
        """Which features have stand-ins; and their values, shaped (turns, features)."""
        own = [feature.profile.stand_ins if feature.profile else () for feature in self.features]
        turns = np.arange(max(1, *map(len, own)))
        values = np.full((len(turns), len(own)), np.nan, np.float32)
        for at, stand_ins in enumerate(own):
            if stand_ins:
                order = (turns * _STRIDES[at % len(_STRIDES)] + at) % len(stand_ins)
                values[:, at] = np.take(stand_ins, order)
                if self.features[at].codes:  # In format 2 a stand-in may be a code.
                    values[:, at] = self.features[at].encode(values[:, at].astype(float), rounded=True)
        return ~np.isnan(values[0]), values

    @cached_property
    def _blank_shifts(self) -> NDArray[np.float64]:
        return np.array(
            [feature.profile.blank_shift if feature.profile else 0.0 for feature in self.features]
        )

    @cached_property
    def _has_inexact_codes(self) -> bool:
        """Whether a code or a boundary would be missed in a float32 cell that has been widened, as −999.9 would."""
        codes = [
            value for f in self.features for value in (*code_values((*f.missing, *f.codes)), *f.boundaries)
        ]
        return any(abs(value) > 2**24 or value % 1 > 0 for value in codes)


def load_model(path: str | Path) -> Model:
    """Open a saved model.

    Args:
        path: a folder such as `runs/NAME/model`, or one that `Model.save` wrote.

    Raises:
        WorkbenchError: if there is no model, or one of its files is cut or altered.
    """
    return Model(*read_folder(Path(path)))
