"""Scoring later loans and reading their outcomes, for a back-test or a recalibration."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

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
from ..scoring.labels import to_labels
from ..scoring.model import Model
from ..scoring.names import Columns
from ..scoring.text import Codebook, with_plain_text
from ..tables.dates import period_names, read_times
from .predict import Batches


class LaterOptions(FileFormat):
    """The settings that both commands have."""

    target: Text | None = None
    bad: Texts = ()
    good: Texts = ()
    weight: Text | None = None
    out: Path = Path("runs")
    tracking_uri: str | None = Field(None, repr=False)


class BacktestOptions(LaterOptions):
    """A back-test's."""

    time: Text | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    segment: Text | None = None
    protected: Texts = ()
    name: Text | None = None


def score_later(model: Model, data: Any, options: BacktestOptions, against: str | None = None) -> LaterLoans:
    """Score a table a batch at a time, and keep only the margins and the columns that the options name.

    `against` is a column that holds another score.
    """
    named = [(role, getattr(options, role)) for role in ("target", "time", "segment", "weight")]
    named += [("against", against), *(("protected", name) for name in options.protected)]
    batches, margins, parts = Batches(model, data, options), [], []
    for batch, matrix in batches:
        margins.append(model.margin_of(matrix))
        headers = Columns(batch.column_names)
        places = {name: headers.require(name, f"--{role}") for role, name in named if name is not None}
        parts.append(batch.select(list(places.values())))
    table, dialect = pa.concat_tables(parts), batches.source.dialect
    columns = {
        name: Column(name, table.column(at), Codebook.of(table.field(at))) for at, name in enumerate(places)
    }
    marks = Marks.of([column.cells for column in columns.values()], dialect)

    def plain(name: str) -> Column:
        return columns[name]._replace(cells=with_plain_text(columns[name].cells, name))

    judged, y, notes = np.arange(batches.encoder.rows), None, batches.source.notes
    if options.target and to_labels(columns[options.target].cells, options.target)[1]:
        target = _outcomes(model, options, columns[options.target])
        judged, y, notes = target.rows, target.y, notes + target.notes
    loans = LaterLoans(np.concatenate(margins), judged, y, batches.drift.drifts(), batches.findings(), notes)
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
    return replace(loans, rival=_column_as_rival(plain(against), marks, loans)) if against else loans


def identify(data: Any, loans: LaterLoans) -> tuple[str, str]:
    """The loans' name, without a folder, and a fingerprint of their scores and outcomes."""
    digest = hashlib.sha256(loans.margin.tobytes() + (b"" if loans.y is None else loans.y.tobytes()))
    return Path(data).name if isinstance(data, str | Path) else DATA_FRAME, digest.hexdigest()[:16]


def _outcomes(model: Model, options: LaterOptions, column: Column) -> Target:
    """Read the target by the user's statuses, or else by the model's own if the column uses them."""
    name, value_labels = column.name, column.codebook.labels or model.about.get("status_labels", {})
    known = model.about.get("statuses") or {
        side: [status] for side, status in model.about.get("labels", {}).items()
    }
    present = {label.casefold() for label in to_labels(column.cells, name, value_labels=value_labels)[1]}
    if options.bad or options.good or not known or present.isdisjoint([*known["bad"], *known["good"]]):
        return read_target(column.cells, name, options.bad, options.good, value_labels)
    return read_target(column.cells, name, known["bad"], known["good"], value_labels, known=True)


def _column_as_rival(column: Column, marks: Marks, loans: LaterLoans) -> Rival:
    """A score or a grade is read as an experiment's incumbent is: only its direction and its blanks are learnt."""
    from ..config.settings import Boosting
    from ..learners.base import Recipe
    from ..learners.incumbent import Incumbent
    from ..learners.prepared import Preparer

    if loans.y is None:
        raise WorkbenchError("--against needs outcomes, and no loan has one. Give --target, or remove it.")
    feature, values = read_score(column._replace(cells=column.cells.take(loans.judged)), marks, loans.y)
    if len(np.unique(values[~np.isnan(values)])) < 2:
        raise WorkbenchError(
            f"--against: {column.name!r} has fewer than two values. Give a column of scores or grades."
        )
    dataset, rows = Dataset(values[:, None], [feature], loans.y), np.arange(len(values))
    recipe = Recipe(Boosting.of())
    prepared = Preparer(dataset, dataset.features_learnt_on(rows), Incumbent, recipe, 0).prepare(
        Fit(0, rows, rows)
    )
    pd = as_probability(feature, values, loans.y)
    complete = pd is not None and not np.isnan(pd).any()
    note = (
        f"{column.name!r} is taken for a PD."
        if complete
        else f"Only the ranking of {column.name!r} is compared, in the direction that fits the outcomes."
    )
    return Rival(
        column.name, prepared.learner.start(recipe).validation_margin(), pd if complete else None, note
    )
