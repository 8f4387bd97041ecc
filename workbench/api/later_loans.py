"""Scoring later loans and reading their outcomes, for a back-test or a recalibration."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from ..arrays import Array
from ..config.settings import FileFormat, Text, Texts
from ..config.sources import DATA_FRAME
from ..data.columns import Column, decide
from ..data.dataset import Dataset
from ..data.decimals import Marks
from ..data.groups import read_groups_of
from ..data.incumbent import as_probability, read_score
from ..data.roles import read_weight
from ..data.splits import Fit
from ..data.target import Target, read_target
from ..decision.backtest import LaterLoans, Rival
from ..errors import WorkbenchError
from ..scoring.feed import describe
from ..scoring.labels import to_labels
from ..scoring.model import Model
from ..scoring.names import Columns
from ..scoring.text import Codebook, with_plain_text
from ..tables.dates import period_names, read_times
from .intake import Intake, encoded_batches, source_for
from .models import load_model


class LaterOptions(FileFormat):
    """The settings that both commands have."""

    target: Text | None = None
    bad: Texts = ()
    good: Texts = ()
    weight: Text | None = None
    out: Path = Path("runs")
    tracking_uri: str | None = Field(None, repr=False)

    def opened(self, model: Model | str | Path) -> Model:
        """The model itself, from its folder or its address if need be."""
        if isinstance(model, Model):
            return model
        return load_model(model, out=self.out, tracking_uri=self.tracking_uri)


class BacktestOptions(LaterOptions):
    """A back-test's."""

    time: Text | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    segment: Text | None = None
    protected: Texts = ()
    name: Text | None = None


def score_later(
    model: Model, data: Any, options: BacktestOptions, against: Model | str | None = None
) -> LaterLoans:
    """Score a table a batch at a time, and keep only the margins and the columns that the options name.

    `against` is another model, or a column that holds another score.
    """
    named = [(role, getattr(options, role)) for role in ("target", "time", "segment", "weight")]
    named += [("protected", name) for name in options.protected]
    named += [("against", against)] if isinstance(against, str) else []
    source, margins, parts = source_for(model, data, options), [], []
    intakes = [Intake(one, source.dialect) for one in (model, against) if isinstance(one, Model)]
    for batch, matrices in encoded_batches(source, *intakes):
        margins.append([intake.model.margin_of(own) for intake, own in zip(intakes, matrices, strict=True)])
        headers = Columns(batch.column_names)
        places = {name: headers.require(name, f"--{role}") for role, name in named if name is not None}
        parts.append(batch.select(list(places.values())))
    table, dialect = pa.concat_tables(parts), source.dialect
    columns = {
        name: Column(name, table.column(at), Codebook.of(table.field(at))) for at, name in enumerate(places)
    }
    marks = Marks.of([column.cells for column in columns.values()], dialect)

    def plain(name: str) -> Column:
        return columns[name]._replace(cells=with_plain_text(columns[name].cells, name))

    judged, y, notes = np.arange(intakes[0].encoder.rows), None, source.notes
    if options.target and to_labels(columns[options.target].cells, options.target)[1]:
        target = _outcomes(model, options, columns[options.target])
        judged, y, notes = target.rows, target.y, notes + target.notes
    margin, *of_rival = np.concatenate(margins, axis=1)
    loans = LaterLoans(margin, judged, y, intakes[0].drift.drifts(), intakes[0].findings(), notes)
    if options.weight:
        feature, _ = decide(plain(options.weight)._replace(categorical=False), marks)
        loans = replace(loans, weight=read_weight(columns[options.weight].cells, feature))
    if options.time:
        loans = replace(
            loans,
            period=period_names(read_times(columns[options.time].cells, options.time, options.date_order)),
        )
    if options.segment:
        loans = replace(loans, segment=read_groups_of([(plain(options.segment), dialect)], marks))
    loans = replace(
        loans, protected={name: read_groups_of([(plain(name), dialect)], marks) for name in options.protected}
    )
    if against is None:
        return loans
    if y is None:
        raise WorkbenchError("--against needs outcomes, and no loan has one. Give --target, or remove it.")
    if isinstance(against, Model):
        return replace(loans, rival=_model_as_rival(intakes[1], of_rival[0][judged]))
    return replace(loans, rival=_column_as_rival(plain(against), marks, judged, y))


def identify(data: Any, loans: LaterLoans) -> tuple[str, str]:
    """The loans' name, without a folder, and a fingerprint of their scores and outcomes."""
    digest = hashlib.sha256(loans.margin.tobytes() + (b"" if loans.y is None else loans.y.tobytes()))
    return Path(data).name if isinstance(data, str | Path) else DATA_FRAME, digest.hexdigest()[:16]


def _outcomes(model: Model, options: LaterOptions, column: Column) -> Target:
    """Read the target by the user's statuses, or else by the model's own if the column uses them."""
    name, known = column.name, model.card.statuses
    value_labels = column.codebook.labels or model.card.status_labels
    present = {label.casefold() for label in to_labels(column.cells, name, value_labels=value_labels)[1]}
    if options.bad or options.good or present.isdisjoint([*known.bad, *known.good]):
        return read_target(column.cells, name, options.bad, options.good, value_labels)
    return read_target(column.cells, name, known.bad, known.good, value_labels, known=True)


def _model_as_rival(intake: Intake, margin: Array) -> Rival:
    name, pd = intake.model.card.title, intake.model.calibrator(margin)
    broken = [finding for finding in intake.findings() if finding.broken]
    note = f"The feed of {name} looks broken, which may flatter this model: {describe(broken)}."
    return Rival(name, pd, pd, note if broken else "")


def _column_as_rival(column: Column, marks: Marks, judged: Array, y: Array) -> Rival:
    """A score or a grade is read as an experiment's incumbent is: only its direction and its blanks are learnt."""
    from ..config.settings import Boosting
    from ..learners.base import Recipe
    from ..learners.incumbent import Incumbent
    from ..learners.prepared import Preparer

    feature, values = read_score(column._replace(cells=column.cells.take(judged)), marks)
    if len(np.unique(values[~np.isnan(values)])) < 2:
        raise WorkbenchError(
            f"--against: {column.name!r} has fewer than two values. Give a column of scores or grades."
        )
    dataset, rows = Dataset(values[:, None], [feature], y), np.arange(len(values))
    recipe = Recipe(Boosting.of())
    prepared = Preparer(dataset, dataset.features_learnt_on(rows), Incumbent, recipe, 0).prepare(
        Fit(0, rows, rows)
    )
    pd = as_probability(feature, values, y)
    complete = pd is not None and not np.isnan(pd).any()
    note = (
        f"{column.name!r} is taken for a PD."
        if complete
        else f"Only the ranking of {column.name!r} is compared, in the direction that fits the outcomes."
    )
    return Rival(
        column.name, prepared.learner.start(recipe).validation_margin(), pd if complete else None, note
    )
