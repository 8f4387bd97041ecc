"""An experiment whose held-out rows have been scored, read back from its ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Array, take
from ..errors import WorkbenchError
from .appraisal import Appraisal
from .ledger import EXPERIMENT, Ledger
from .manifest import Look, Manifest
from .records import EVERY_TERM, ArmDetails, Kind, Record, ablated_part

UNFINISHED = "The experiment has not finished. Run its command again to resume it."
OPTIONAL_COLUMNS = ("weight", "group", "period", "segment")


@dataclass(frozen=True)
class HeldOut:
    """The held-out rows of every tested split, one split after another. No feature is among the columns."""

    row: Array
    y: Array
    fold: Array
    """The position of each row's split."""
    weight: Array | None
    group: Array | None
    period: Array | None
    segment: Array | None

    @cached_property
    def borrower(self) -> Array | None:
        """`group`, numbered from 0."""
        return None if self.group is None else np.unique(self.group, return_inverse=True)[1]

    def by_fold(self, margin: Array) -> Array:
        """Each row's rank within its fold. Uncalibrated margins have a scale of their own in each."""
        return np.asarray(pd.Series(margin).groupby(self.fold).rank(pct=True))

    @property
    def rows_per_borrower(self) -> float:
        """How many rows a typical row's borrower has. If those are alike, so many rows are worth one."""
        if self.group is None:
            return 1.0
        sizes = np.unique(self.group, return_counts=True)[1]
        return float(np.sum(sizes**2) / np.sum(sizes))


@dataclass(frozen=True)
class Scores:
    """One arm's scores of the held-out rows."""

    margin: Array
    pd: Array
    order: Array
    """What ranks the rows: the PD, or for an existing score, which is the same in every fold, its margin."""
    above_cutoff: Array
    stated: bool = False
    """Whether `pd` is an existing PD as it stands, with no calibrator of ours."""


@dataclass(frozen=True)
class Evaluation:
    """The experiment as it stood the last time that its held-out rows were scored."""

    manifest: Manifest
    looks: list[Look]
    records: list[Record]
    rows: HeldOut
    scores: dict[str, Scores]
    ablations: dict[tuple[str, str], Array]
    """The held-out margins of an arm without each of its terms."""
    protected: dict[str, Array] = field(default_factory=dict)
    """Each held-out row's group, by column."""
    appraisal: Appraisal | None = None

    @classmethod
    def read(cls, ledger: Ledger) -> "Evaluation":
        """Read the latest look. It raises `WorkbenchError` if there is none yet."""
        manifest, looks = ledger.manifest, ledger.looks
        if manifest is None or not looks:
            raise WorkbenchError(UNFINISHED)
        trials, finals = looks[-1].trials, set(looks[-1].finals)
        manifest = manifest.model_copy(
            update={"settings": manifest.settings.model_copy(update={"trials": trials})}
        )
        splits, tested = [split.name for split in manifest.splits], [split.name for split in manifest.tested]
        records = [
            r for r in ledger.records() if r.key in finals or (r.kind == "trial" and r.number < trials)
        ]
        records.sort(
            key=lambda record: (splits.index(record.split), record.arm, record.number, record.term or "")
        )
        scored: dict[tuple[str, str | None], list[tuple[Record, Array]]] = {}
        for record in records:
            if record.split in tested and record.state != "failed" and (record.kind == "arm" or record.term):
                scored.setdefault((record.arm, record.term), []).append(
                    (record, ledger.require(record.key, "margin"))
                )
        scores = {arm.name: _scores(scored[arm.name, None], arm.role == "incumbent") for arm in manifest.arms}
        for today in manifest.named("incumbent"):
            if (stated := _column(ledger, tested, "incumbent_pd")) is not None:
                as_it_stands = np.where(np.isnan(stated), scores[today].pd, stated.clip(1e-6, 1 - 1e-6))
                scores[today] = replace(scores[today], pd=as_it_stands, stated=True)
        return cls(
            manifest,
            looks,
            records,
            _held_out(ledger, tested),
            scores,
            {
                (arm, term): np.concatenate([margin for _, margin in parts])
                for (arm, term), parts in scored.items()
                if term and len(parts) == len(tested)
            },
            {name: _labels(ledger, tested, f"protected {name}") for name in manifest.data.stand_ins},
            Appraisal.read(ledger) if manifest.settings.price_columns else None,
        )

    def select(self, kind: Kind, arm: str | None = None, split: str | None = None) -> list[Record]:
        """The records of one kind, and optionally of one arm and split."""
        return [
            r for r in self.records if r.kind == kind and arm in (None, r.arm) and split in (None, r.split)
        ]

    def final(self, arm: str, split: str | None = None) -> Record:
        """An arm's record, on the shipping split unless another is named."""
        return self.select("arm", arm, split or self.manifest.shipping)[0]

    def tested(self, arm: str) -> list[Record]:
        """An arm's records on the splits that have held-out rows."""
        return [self.final(arm, split.name) for split in self.manifest.tested]

    def ablated(self, arm: str) -> tuple[HeldOut, Array, dict[str, Array]]:
        """The rows that an arm's ablations scored; their ranks with every term; and without each."""
        without = {term: margin for (own, term), margin in self.ablations.items() if own == arm}
        if (whole := without.pop(EVERY_TERM, None)) is None:
            rows, whole = self.rows, self.scores[arm].margin
        else:
            places = np.concatenate(
                [
                    np.flatnonzero(self.rows.fold == at)[ablated_part(split.held_out, sampled=True)]
                    for at, split in enumerate(self.manifest.tested)
                ]
            )
            rows = HeldOut(*(take(getattr(self.rows, own.name), places) for own in fields(HeldOut)))  # type: ignore[arg-type]
        return rows, rows.by_fold(whole), {term: rows.by_fold(margin) for term, margin in without.items()}

    def tables(self) -> Iterator[Any]:
        """The scores as scores.parquet holds them: an Arrow table for each arm, with a row for each held-out row."""
        rows, names = self.rows, pa.array([split.name for split in self.manifest.tested])
        optional = {
            name: pa.array(column) for name in OPTIONAL_COLUMNS if (column := getattr(rows, name)) is not None
        }
        shared = {"row": rows.row, "split": names.take(rows.fold)}
        for arm, own in self.scores.items():
            scores = {
                "arm": pa.repeat(arm, len(rows.y)),
                "y": rows.y.astype(np.int8),
                "margin": own.margin,
                "pd": own.pd,
            }
            yield pa.table(shared | scores | optional)


def held_out_scores(ledger: Ledger, arms: Sequence[Sequence[Record]]) -> tuple[HeldOut, list[Scores]]:
    """The held-out rows and some boosted arms' scores, before a look is recorded. Each arm has a record a split."""
    rows = _held_out(ledger, [record.split for record in arms[0]])
    return rows, [_scores([(one, ledger.require(one.key, "margin")) for one in arm], False) for arm in arms]


def details_of(record: Record) -> ArmDetails:
    """The details of a final arm's record."""
    assert record.details is not None
    return record.details


def published(ledger: Ledger) -> dict[str, Any] | None:
    """The summary of the latest look, once its report and model have been written."""
    summary: dict[str, Any] | None = ledger.get(EXPERIMENT, "published")
    return summary if summary and summary["evaluations"] == len(ledger.looks) else None


def _held_out(ledger: Ledger, splits: list[str]) -> HeldOut:
    rows = [ledger.require(split, "row") for split in splits]
    optional = {name: _column(ledger, splits, name) for name in OPTIONAL_COLUMNS}
    y = np.concatenate([ledger.require(split, "y") for split in splits]).astype(bool)
    return HeldOut(np.concatenate(rows), y, np.repeat(np.arange(len(rows)), [*map(len, rows)]), **optional)


def _column(ledger: Ledger, splits: list[str], name: str) -> Array | None:
    """A column that the experiment may not have. Labels are stored as lists."""
    parts = [ledger.get(split, name) for split in splits]
    if parts[0] is None:
        return None
    return np.concatenate([np.array(part, object) if isinstance(part, list) else part for part in parts])


def _labels(ledger: Ledger, splits: list[str], name: str) -> Array:
    return np.concatenate([np.array(ledger.require(split, name), object) for split in splits])


def _scores(parts: list[tuple[Record, Array]], ranks_by_margin: bool) -> Scores:
    margin = np.concatenate([own for _, own in parts])
    pd = np.concatenate([details_of(record).calibrator(own) for record, own in parts])
    cutoff = np.concatenate([np.full(len(own), details_of(record).cutoff) for record, own in parts])
    # Rounded, since rows that tie must tie in every fold.
    return Scores(margin, pd, margin.round(9) if ranks_by_margin else pd, pd > cutoff)
