"""Scoring later loans and reading their outcomes, for a back-test or a recalibration."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..arrays import Array
from ..config.settings import FileFormat, ReportedBy
from ..config.sources import DATA_FRAME
from ..config.values import Text, Texts
from ..data.columns import Column
from ..data.dataset import Dataset
from ..data.decimals import Marks
from ..data.groups import read_groups_of
from ..data.incumbent import as_probability, read_score
from ..data.roles import require_groups
from ..data.splits import Fit
from ..data.target import Target, read_target
from ..errors import Question, WorkbenchError, counted, listing
from ..evaluation.sample import Population, Score
from ..hashing import fingerprints
from ..monitoring.later_loans import LaterLoans
from ..scoring.card import Roles
from ..scoring.feed import describe
from ..scoring.labels import to_labels
from ..scoring.model import Model
from ..scoring.names import folded
from ..store.manifest import digest_of
from ..tables.dates import period_names, read_times
from ..tables.source import source_for
from .intake import Intake, WatchedIntake, encoded_batches
from .later_columns import LaterColumns
from .models import load_model


class LaterOptions(FileFormat):
    """The settings that both commands have."""

    target: Text | None = None
    bad: Texts = ()
    good: Texts = ()
    group: Text | None = None
    weight: Text | None = None
    out: Path = Path("runs")
    tracking_uri: str | None = Field(None, repr=False)

    def opened(self, model: Model | str | Path) -> Model:
        """The model itself, from its folder or its address if need be."""
        if isinstance(model, Model):
            return model
        return load_model(model, out=self.out, tracking_uri=self.tracking_uri)


class BacktestOptions(LaterOptions, ReportedBy):
    """A back-test's."""

    time: Text | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    protected: Texts = ()
    name: Text | None = None


def score_later(
    model: Model, data: Any, options: LaterOptions, against: Model | str | None = None
) -> LaterLoans:
    """Score a table a batch at a time, and keep only the margins and the columns that play a role.

    `against` is another model, or a column that holds another score.
    """
    roles, source = _roles(model.card.roles, options), source_for(model.features, data, options)
    optional = [roles.weight, roles.time, roles.incumbent, *roles.slices.values(), *roles.protected]
    optional += [name for names in roles.borrower for name in names]
    required = _named_columns(options) | ({against: "--against"} if isinstance(against, str) else {})
    columns = LaterColumns(source.dialect, required, [name for name in optional if name])
    intake = WatchedIntake(model, columns, every_row=True)
    intakes = [intake, *([Intake(against, source.dialect)] if isinstance(against, Model) else [])]
    margins = []
    rivals_fingerprints: list[Array] = []
    for _, matrices in encoded_batches(source, *intakes):
        margins.append([one.model.margin_of(matrix) for one, matrix in zip(intakes, matrices, strict=True)])
        rivals_fingerprints += map(fingerprints, matrices[1:])
    margin, *of_rival = np.concatenate(margins, axis=1)

    judged, y, is_bad, notes = np.arange(len(margin)), None, np.zeros(len(margin), bool), list(source.notes)
    if options.target and to_labels(columns[options.target].cells, options.target)[1]:
        target = _outcomes(model, options, columns[options.target])
        judged, y, notes = target.rows, target.y, notes + target.notes
        is_bad[judged] = y
    elif against is not None:
        raise WorkbenchError("--against needs outcomes, and no loan has one. Give --target, or remove it.")
    if options.group:
        require_groups(columns[options.group].cells, options.group)
    everyone, times = _with_groups(
        columns.population(roles, intake.fingerprints, is_bad), columns, roles, model
    )
    notes += _on_counting(everyone, roles, columns)

    rivals: dict[str, Score] = {}
    if isinstance(against, Model):
        rivals[against.card.title] = Score.of_pd(against.calibrator(of_rival[0][judged]))
        if broken := [finding for finding in intakes[1].findings() if finding.broken]:
            notes.append(
                f"The feed of {against.card.title} looks broken, which may flatter this model: {describe(broken)}."
            )
    today = None if model.card.arm == "incumbent" else roles.incumbent
    for name in _distinct([against if isinstance(against, str) else None, today]):
        if y is not None and name in columns:
            with columns.if_readable(name):
                rivals[name], note = _column_as_rival(columns[name], columns.marks, judged, y)
                notes.append(note)
    loans = LaterLoans(
        model=model,
        everyone=everyone,
        margin=margin,
        fingerprints=intake.fingerprints,
        feature_drift=intake.drifts(everyone.take(intake.sampled)),
        feed=intake.findings(),
        notes=[*notes, *columns.notes],
        judged=judged,
        y=y,
        rivals=rivals,
        times=times,
    )
    if loans.sample is not None and not loans.sample.rarer_class:
        raise WorkbenchError(f"Only one class has any weight in {roles.weight!r}. Check that column.")
    if isinstance(against, Model):
        to_rival = replace(loans, model=against, fingerprints=np.concatenate(rivals_fingerprints), times=None)
        if cause := to_rival.why_not_new:
            return replace(
                loans, notes=[*loans.notes, f"The comparison flatters {against.card.title}. {cause}"]
            )
    return loans


def identify(data: Any, loans: LaterLoans) -> tuple[str, str]:
    """The loans' name, without a folder, and a fingerprint of their scores and outcomes."""
    digest = digest_of(loans.margin.tobytes() + (b"" if loans.y is None else loans.y.tobytes()))
    return Path(data).name if isinstance(data, str | Path) else DATA_FRAME, digest


def _roles(known: Roles, options: LaterOptions) -> Roles:
    """The model's roles, with the user's in their place. Only a back-test has any use for groups and rivals."""
    borrower = [[options.group]] if options.group else known.borrower
    roles = Roles(options.weight or known.weight, borrower, known.time, known.date_order)
    if not isinstance(options, BacktestOptions):
        return roles
    return replace(
        roles,
        time=options.time or known.time,
        date_order=options.date_order
        or (known.date_order if _is_same(options.time or known.time, known.time) else None),
        incumbent=known.incumbent,
        slices={**known.slices, **options.slice_columns},
        protected=_distinct([*options.protected, *known.protected]),
        bands=known.bands,
    )


def _named_columns(options: LaterOptions) -> dict[str, str]:
    """The option that names each column."""
    named = [(options.target, "target"), (options.group, "group"), (options.weight, "weight")]
    if isinstance(options, BacktestOptions):
        named += [(options.time, "time"), *((name, "protected") for name in options.protected)]
        named += [(name, role) for role, name in options.slice_columns.items()]
    return {name: f"--{role}" for name, role in named if name}


def _distinct(names: Iterable[str | None]) -> list[str]:
    """Without those that are another spelling of an earlier one."""
    first: dict[str, str] = {}
    for name in filter(None, names):
        first.setdefault(folded(name), name)
    return list(first.values())


def _is_same(name: str | None, other: str | None) -> bool:
    return bool(name and other and folded(name) == folded(other))


def _with_groups(
    everyone: Population, columns: LaterColumns, roles: Roles, model: Model
) -> tuple[Population, Array | None]:
    """The rows with their periods, segments and protected groups; and their times, if those are the model's kind."""
    slices, labels, times = {}, {}, None
    if roles.time and roles.time in columns:
        with columns.if_readable(roles.time):
            read = read_times(columns[roles.time].cells, roles.time, roles.date_order)
            slices["period"] = period_names(read)
            if _is_same(roles.time, model.card.roles.time) and read.are_dates == model.card.time_is_date:
                times = read.values
    known = {folded(name): bands for name, bands in roles.bands.items()}
    for name in filter(columns.__contains__, dict.fromkeys([*roles.slices.values(), *roles.protected])):
        with columns.if_readable(name):
            bands, as_in_training = known.get(folded(name)), folded(name) in known
            column = columns[name]._replace(categorical=True if as_in_training else None)
            labels[name], used = read_groups_of([(column, columns.dialect)], columns.marks, bands)
            if used and not as_in_training:
                columns.notes.append(f"The model has no bands for {name!r}, so they are this file's own.")
    protected = {name: labels[name] for name in roles.protected if name in labels}
    if protected and model.cutoff is None:
        raise WorkbenchError(
            "--protected needs a cut-off, which a model of version 0.1.0 lacks. Train it again."
        )
    slices |= {role: labels[name] for role, name in roles.slices.items() if name in labels}
    return replace(everyone, slices=slices, protected=protected), times


def _on_counting(everyone: Population, roles: Roles, columns: LaterColumns) -> Iterator[str]:
    """How the rows are counted, where that is not one by one."""
    if everyone.weight is not None:
        yield f"Every rate is weighted by {roles.weight!r}."
    if absent := [name for names in roles.borrower for name in names if name not in columns]:
        yield f"The model knew a borrower by {listing(absent)}, which this file lacks. --group names another column."
    if everyone.borrower is not None and (borrowers := int(everyone.borrower.max()) + 1) < everyone.size:
        yield f"A borrower's rows, and copies, count once: {everyone.size:,} rows of {counted(borrowers, 'borrower')}."


def _outcomes(model: Model, options: LaterOptions, column: Column) -> Target:
    """Read the target by the user's statuses, or else by the model's own if the column uses them."""
    name, known = column.name, model.card.statuses
    value_labels = column.codebook.labels or model.card.status_labels
    present = {label.casefold() for label in to_labels(column.cells, name, value_labels=value_labels)[1]}
    try:
        if options.bad or options.good or present.isdisjoint([*known.bad, *known.good]):
            return read_target(column.cells, name, options.bad, options.good, value_labels)
        return read_target(column.cells, name, known.bad, known.good, value_labels, known=True)
    except Question as question:
        if isinstance(options, BacktestOptions):
            raise WorkbenchError(
                f"{question} If outcomes are not in yet, leave out --target for the drift alone."
            ) from None
        raise


def _column_as_rival(column: Column, marks: Marks, judged: Array, y: Array) -> tuple[Score, str]:
    """A score or a grade, and a sentence on how it was read.

    It is read as an experiment's incumbent is: only its direction and the place of its blanks are learnt.
    """
    from ..config.settings import Boosting
    from ..learners.base import Recipe
    from ..learners.incumbent import Incumbent
    from ..learners.prepared import Preparer

    feature, values = read_score(column._replace(cells=column.cells.take(judged)), marks)
    if len(np.unique(values[~np.isnan(values)])) < 2:
        raise WorkbenchError(
            f"{column.name!r} has fewer than two values. Give --against a column of scores or grades."
        )
    dataset, rows = Dataset(values[:, None], [feature], y), np.arange(len(values))
    recipe = Recipe(Boosting.of())
    preparer = Preparer(dataset, dataset.features_learnt_on(rows), Incumbent, recipe, 0)
    ranking = preparer.prepare(Fit(0, rows, rows)).learner.start(recipe).validation_margin()
    pd = as_probability(feature, values, y)
    if pd is not None and not np.isnan(pd).any():
        return Score(ranking, pd.clip(1e-6, 1 - 1e-6)), f"{column.name!r} is taken for a PD."
    return Score(
        ranking
    ), f"Only the ranking of {column.name!r} is compared, in the direction that fits the outcomes."
