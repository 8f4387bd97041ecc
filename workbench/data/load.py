"""From a user's table to a Dataset, in two steps: decide how it is read, then apply that to any test file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Array
from ..config.settings import Reading
from ..errors import Question, WorkbenchError, counted
from ..evaluation.slices import FEWEST_BORROWERS
from ..hashing import row_hashes
from ..scoring.card import Roles
from ..scoring.encoder import Dialect, Encoder
from ..scoring.features import is_code
from ..scoring.names import is_reserved
from ..scoring.text import Codebook
from ..tables.source import Source
from .borrowers import Clues, Grouping, find_groups
from .columns import Column, decide
from .dataset import Dataset
from .features import UNREAD, Chosen, ColumnSettings, choose_features
from .groups import read_groups_of, stand_ins, without_rare_groups
from .incumbent import as_probability, read_score
from .leaks import leak_questions
from .prices import read_price
from .questions import Questions
from .roles import Labelled, read_groups, read_identifiers, read_time, read_weight, require_groups


def load_dataset(data: Any, reading: Reading, test: Any = None) -> Dataset:
    """Read, screen and encode a table.

    Args:
        data: a path or a DataFrame.
        reading: the columns' roles and the file's format.
        test: a second table. Its rows go last, and have no say in how columns are read.

    Raises:
        WorkbenchError: with every question that the table leaves open.
    """
    dataset, questions = inspect_table(data, reading, test)
    questions.require_none()
    return dataset


def inspect_table(data: Any, reading: Reading, test: Any = None) -> tuple[Dataset, Questions]:
    """The same, without stopping on a question. The Dataset is fit to train on only if there is none."""
    source, test_source = (
        Source(table, reading, [*filter(None, [reading.target])]) for table in (data, test)
    )
    source.check_format_applies(test_source)
    questions = Questions()
    training = Labelled.read(source, reading, questions)
    questions.reword, settings = training.in_file_terms, ColumnSettings(training, reading)
    chosen, parts, notes = choose_features(training, settings, questions), [training], training.notes
    if test is not None and not questions:
        with _about_test_file():
            parts.append(Labelled.read(test_source, reading, questions, training.target))
            questions.require_none()
        with _about_test_file(parts[1]):
            if reading.group:
                require_groups(parts[1].role("group"), reading.group)
            if reading.time:
                read_time([parts[1].role("time")], reading.time, reading.date_order)
            encoded = Encoder(chosen.features, parts[1].dialect).encode(parts[1].table)
            _require_new_rows(chosen.matrix, encoded)
        chosen.matrix = np.concatenate([chosen.matrix, encoded])
        notes += [f"In the test file: {note}" for note in parts[1].notes]

    dataset = _with_roles(Dataset(chosen.matrix, chosen.features, np.zeros(len(chosen.matrix), bool)), parts)
    if reading.time:
        with questions.about(reading.time):
            times = read_time([part.role("time") for part in parts], reading.time, reading.date_order)
            dataset = replace(dataset, time=times)
    if reading.weight:
        with questions.about(reading.weight):
            dataset = replace(dataset, weight=_weights(parts, settings, chosen))
    grouping = Grouping(None, [], [], [])
    with questions.about(reading.group):
        grouping = _grouping(dataset, chosen, parts, reading)
    chosen.leave_out(dict.fromkeys(grouping.identifiers, "identifies the borrower"))
    dataset = _with_features(replace(dataset, group=grouping.group, borrower=grouping.borrower), chosen)
    dataset = replace(dataset, knows_borrowers=bool(reading.group or grouping.borrower))
    chosen.leave_out(_unshared_categories(dataset, chosen))
    dataset = replace(_with_features(dataset, chosen), notes=[*notes, *grouping.notes])
    if training.y is not None:
        for question in leak_questions(dataset, chosen.kept):
            questions.ask(question)
    if not chosen.features and UNREAD not in chosen.dropped.values():
        why = "; ".join(f"{name}: {reason}" for name, reason in list(chosen.dropped.items())[:6])
        questions.ask(
            Question(f"No feature is left in {source.title} ({why}). Add some, or use --keep NAME.")
        )
    dataset = _with_groups(dataset, parts, settings, chosen, reading, questions)
    for role, name in reading.price_columns.items() if training.y is not None else ():
        with questions.about(name):
            at = training.roles[role]
            price = read_price(role, settings.column(at), chosen.marks, parts, at in settings.keep)
            dataset = replace(dataset, prices={**dataset.prices, role: price})
    if reading.incumbent:
        with questions.about(reading.incumbent):
            dataset = _with_incumbent(dataset, parts, settings, chosen)
    questions.reword = str
    del training, settings, parts
    pa.default_memory_pool().release_unused()
    return replace(dataset, matrix=np.ascontiguousarray(dataset.matrix)), questions


def _with_roles(dataset: Dataset, parts: Sequence[Labelled]) -> Dataset:
    targets = [part.target for part in parts if part.target is not None]
    if not targets:
        return replace(dataset, good=(), bad=())
    return replace(
        dataset,
        y=np.concatenate([target.y for target in targets]),
        source_rows=np.concatenate([target.rows for target in targets]),
        test_rows=sum(len(target.y) for target in targets[1:]),
        good=targets[0].good,
        bad=targets[0].bad,
        status_labels=targets[0].value_labels,
    )


def _with_features(dataset: Dataset, chosen: Chosen) -> Dataset:
    return replace(
        dataset,
        matrix=chosen.matrix,
        features=chosen.features,
        dropped=chosen.dropped,
        ks_alone=chosen.ks_alone,
        orders={name: order for name, order in chosen.orders.items() if name not in chosen.dropped},
    )


def _weights(parts: Sequence[Labelled], settings: ColumnSettings, chosen: Chosen) -> Array:
    column = settings.column(parts[0].roles["weight"])._replace(categorical=False, missing=())
    feature, _ = decide(column, chosen.marks)
    weights = [read_weight(column.cells, feature)]
    for part in parts[1:]:
        with _about_test_file(part):
            has_weights = "weight" in part.roles
            weights.append(
                read_weight(part.role("weight"), feature, part.dialect)
                if has_weights
                else np.ones(len(part.table))
            )
    return np.concatenate(weights)


def _grouping(dataset: Dataset, chosen: Chosen, parts: Sequence[Labelled], reading: Reading) -> Grouping:
    if reading.group:
        require_groups(parts[0].role("group"), reading.group)
        given = read_groups([part.role("group") for part in parts], reading.group)
        return find_groups(dataset.matrix, dataset.y, Clues({}, {}, {}), given)
    if reading.borrower or not reading.guess:
        columns = parts[0].columns
        borrower = [
            [columns.names[columns.require(name, "borrower")] for name in own] for own in reading.borrower
        ]
        features = dataset.columns(labels=True) | dataset.columns(labels=False)
        others = {name: _as_numbers(parts, name) for own in borrower for name in own if name not in features}
        return find_groups(dataset.matrix, dataset.y, Clues(others, {}, features), borrower=borrower)
    identifiers = {
        # A test file's row numbers start from 1 again.
        name: _as_numbers(parts, name, training_only=chosen.dropped.get(name) == "row number")
        for name in chosen.identifiers
    }
    labels, numbers = (
        {name: values for name, values in dataset.columns(labels=kind).items() if name not in chosen.kept}
        for kind in (True, False)
    )
    dates = (
        [_as_numbers(parts, name) for name in chosen.dates[:3]]
        if dataset.time is None
        else [dataset.time.values]
    )
    return find_groups(dataset.matrix, dataset.y, Clues(identifiers, labels, numbers, dates))


def _as_numbers(parts: Sequence[Labelled], name: str, training_only: bool = False) -> Array:
    """An identifier's cells, with equal numbers for equal cells and NaN for none."""
    values = np.full(sum(part.table.num_rows for part in parts), np.nan)
    found = [part.table.column(at) for part in parts if (at := part.columns.find(name)) is not None]
    numbers = read_identifiers(found[:1] if training_only else found, name)
    values[: len(numbers)] = numbers
    return values


def _unshared_categories(dataset: Dataset, chosen: Chosen) -> dict[str, str]:
    return {
        name: f"no label is shown to be shared by {FEWEST_BORROWERS} borrowers"
        for name, column in dataset.columns(labels=True).items()
        if name not in chosen.kept and not len(dataset.shared_levels(column))
    }


def _with_groups(
    dataset: Dataset,
    parts: Sequence[Labelled],
    settings: ColumnSettings,
    chosen: Chosen,
    reading: Reading,
    questions: Questions,
) -> Dataset:
    """Read the columns that results are reported by, and note every column that plays a role."""
    names, places = parts[0].columns.names, parts[0].roles
    slices = {role: names[places[role]] for role in reading.slice_columns}
    protected = [names[at] for at in sorted(settings.protected)]
    labels, bands = {}, {}
    # A segment may be a feature too, and so have been asked about already.
    for name in dict.fromkeys([*(() if questions else slices.values()), *protected]):
        with questions.about(name):
            groups, bands[name] = read_groups_of(
                _in_each(parts, settings.column(names.index(name))), chosen.marks
            )
            labels[name] = without_rare_groups(dataset, groups)
    header = {role: names[at] for role, at in places.items()}
    roles = Roles(
        weight=header.get("weight"),
        borrower=[[header["group"]]] if reading.group else dataset.borrower,
        time=header.get("time"),
        date_order=dataset.time.order if dataset.time else None,
        incumbent=header.get("incumbent"),
        slices=slices,
        protected=protected,
        bands=bands,
        reserved=[name for name in names if is_reserved(name)],
    )
    groups_by_column = {name: labels[name] for name in protected if name in labels}
    return replace(
        dataset,
        roles=roles,
        slices={role: labels[name] for role, name in slices.items() if name in labels},
        protected=groups_by_column,
        stand_ins={name: stand_ins(dataset, groups) for name, groups in groups_by_column.items()},
    )


def _in_each(parts: Sequence[Labelled], column: Column) -> list[tuple[Column, Dialect]]:
    """A column of the training table, and the same of any test file."""
    columns = [(column._replace(categorical=column.categorical or None), parts[0].dialect)]
    for part in parts[1:]:
        with _about_test_file():
            at = part.columns.require(column.name, "--segment or --protected")
        columns.append(
            (Column(column.name, part.table.column(at), Codebook.of(part.table.field(at))), part.dialect)
        )
    return columns


def _with_incumbent(
    dataset: Dataset, parts: Sequence[Labelled], settings: ColumnSettings, chosen: Chosen
) -> Dataset:
    feature, values = read_score(settings.column(parts[0].roles["incumbent"]), chosen.marks)
    for part in parts[1:]:
        with _about_test_file(part):
            values = np.r_[values, Encoder([feature], part.dialect).encode(part.table)[:, 0]]
    blank = np.isnan(values)
    ranked = (
        np.unique(values[~blank & ~is_code(values)])
        if feature.levels is None
        else dataset.shared_levels(values)
    )
    if len(ranked) < 2:
        raise WorkbenchError(
            f"--incumbent: {feature.name!r} does not rank the rows, as it has fewer than two common values. "
            "Give a column of scores or grades."
        )
    notes = list(dataset.notes)
    if unranked := int((blank | is_code(values)).sum()):
        notes.append(
            f"The incumbent {feature.name!r} is blank{' or a special code' if feature.codes else ''} in "
            f"{counted(unranked, 'row')}. Those are ranked by their own bad rate."
        )
    statuses = {"good": dataset.good, "bad": dataset.bad, "status_labels": dataset.status_labels}
    incumbent = Dataset(values[:, None], [feature], dataset.y, dataset.weight, dataset.group, **statuses)  # type: ignore[arg-type]
    incumbent = replace(incumbent, prices=dataset.prices)
    as_pd = as_probability(feature, values, dataset.y)
    if as_pd is not None:
        notes.append(
            f"The incumbent {feature.name!r} is taken for a PD, and its calibration is shown as it stands."
        )
    return replace(dataset, incumbent=incumbent, incumbent_pd=as_pd, notes=notes)


def _require_new_rows(training: Array, test: Array) -> None:
    """Refuse test rows that copy the training rows far more often than those copy each other."""
    seen = row_hashes(training)
    if np.isin(row_hashes(test), seen).mean() > 0.5 + pd.Series(seen).duplicated(keep=False).mean():
        raise WorkbenchError(
            "most of its rows are in the training data too, which would flatter the model that overfits most. "
            "Remove them from the training data, or leave out --test."
        )


@contextmanager
def _about_test_file(part: Labelled | None = None) -> Iterator[None]:
    try:
        yield
    except WorkbenchError as error:
        raise WorkbenchError(f"--test: {part.in_file_terms(str(error)) if part else error}") from None
