"""An experiment whose held-out rows have been scored, read back from its ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..errors import WorkbenchError
from ..evaluation.sample import Sample, Score
from .appraisal import Appraisal
from .ledger import EXPERIMENT, Ledger
from .manifest import Look, Manifest
from .records import EVERY_TERM, ArmDetails, Kind, Record, ablated_part

UNFINISHED = "The experiment has not finished. Run its command again to resume it."


@dataclass(frozen=True)
class HeldOut:
    """The held-out rows of every tested split, one split after another. No feature is among the columns."""

    row: Array
    """Each row's place in its file."""
    fold: Array
    """The position of each row's split."""
    sample: Sample


@dataclass(frozen=True)
class Evaluation:
    """The experiment as it stood the last time that its held-out rows were scored."""

    manifest: Manifest
    looks: list[Look]
    records: list[Record]
    rows: HeldOut
    scores: dict[str, Score]
    ablations: dict[tuple[str, str], Array]
    """The held-out margins of an arm without each of its terms."""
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
        scores = {arm.name: _score(scored[arm.name, None]) for arm in manifest.arms}
        for today in manifest.named("incumbent"):
            scores[today] = _as_todays_score(scores[today], _column(ledger, tested, "incumbent_pd"))
        return cls(
            manifest,
            looks,
            records,
            _held_out(ledger, manifest, tested),
            scores,
            {
                (arm, term): np.concatenate([margin for _, margin in parts])
                for (arm, term), parts in scored.items()
                if term and len(parts) == len(tested)
            },
            Appraisal.read(ledger) if manifest.settings.price_columns else None,
        )

    @property
    def sample(self) -> Sample:
        """The held-out rows."""
        return self.rows.sample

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

    def ablated(self, arm: str) -> tuple[Sample, Score, dict[str, Score]]:
        """The rows that an arm's ablations scored; their ranks with every term; and without each."""
        without = {term: margin for (name, term), margin in self.ablations.items() if name == arm}
        sample, fold = self.sample, self.rows.fold
        if (whole := without.pop(EVERY_TERM, None)) is None:
            whole = self.scores[arm].margin
        else:
            parts = [
                np.flatnonzero(fold == at)[ablated_part(split.held_out, sampled=True)]
                for at, split in enumerate(self.manifest.tested)
            ]
            places = np.concatenate(parts)
            sample, fold = sample.take(places), fold[places]
        assert whole is not None
        ranks = {term: Score.within_folds(margin, fold) for term, margin in without.items()}
        return sample, Score.within_folds(whole, fold), ranks

    def tables(self) -> Iterator[Any]:
        """The scores as scores.parquet holds them: an Arrow table for each arm, with a row for each held-out row."""
        sample, names = self.sample, pa.array([split.name for split in self.manifest.tested])
        roles = {"weight": sample.weight, "group": sample.borrower, **sample.slices}
        optional = {name: pa.array(column) for name, column in roles.items() if column is not None}
        shared = {"row": self.rows.row, "split": names.take(self.rows.fold)}
        for arm, score in self.scores.items():
            columns = {
                "arm": pa.repeat(arm, sample.size),
                "y": sample.y.astype(np.int8),
                "margin": score.ranking if score.margin is None else score.margin,
                "pd": score.forecast,
            }
            yield pa.table(shared | columns | optional)


def held_out_scores(ledger: Ledger, arms: Sequence[Sequence[Record]]) -> tuple[Sample, list[Score]]:
    """The held-out rows and some boosted arms' scores, before a look is recorded. Each arm has a record a split."""
    assert ledger.manifest is not None
    rows = _held_out(ledger, ledger.manifest, [record.split for record in arms[0]])
    return rows.sample, [_score([(one, ledger.require(one.key, "margin")) for one in arm]) for arm in arms]


def details_of(record: Record) -> ArmDetails:
    """The details of a final arm's record."""
    assert record.details is not None
    return record.details


def published(ledger: Ledger) -> dict[str, Any] | None:
    """The summary of the latest look, once it has been decided."""
    summary: dict[str, Any] | None = ledger.get(EXPERIMENT, "published")
    return summary if summary and summary["evaluations"] == len(ledger.looks) else None


def _held_out(ledger: Ledger, manifest: Manifest, splits: list[str]) -> HeldOut:
    rows = [ledger.require(split, "row") for split in splits]
    slices = {role: _column(ledger, splits, role) for role in ("period", *manifest.settings.slice_columns)}
    sample = Sample(
        y=np.concatenate([ledger.require(split, "y") for split in splits]).astype(bool),
        weight=_column(ledger, splits, "weight"),
        borrower=_column(ledger, splits, "group"),
        slices={role: labels for role, labels in slices.items() if labels is not None},
        protected={name: _labels(ledger, splits, f"protected {name}") for name in manifest.data.stand_ins},
    )
    return HeldOut(np.concatenate(rows), np.repeat(np.arange(len(rows)), [*map(len, rows)]), sample)


def _column(ledger: Ledger, splits: list[str], name: str) -> Array | None:
    """A column that the experiment may not have. Labels are stored as lists."""
    parts = [ledger.get(split, name) for split in splits]
    if parts[0] is None:
        return None
    return np.concatenate([np.array(part, object) if isinstance(part, list) else part for part in parts])


def _labels(ledger: Ledger, splits: list[str], name: str) -> Array:
    return np.concatenate([np.array(ledger.require(split, name), object) for split in splits])


def _score(parts: list[tuple[Record, Array]]) -> Score:
    """From each split's record and margins. The cut-off is where KS peaked on that split's development rows."""
    pd = np.concatenate([details_of(record).calibrator(margin) for record, margin in parts])
    cutoff = np.concatenate([np.full(len(margin), details_of(record).cutoff) for record, margin in parts])
    return Score(pd, pd, cutoff, np.concatenate([margin for _, margin in parts]))


def _as_todays_score(score: Score, stated: Array | None) -> Score:
    """Its margin is no log-odds, but ranks alike in every fold. It is rounded, since rows that tie must tie in all."""
    assert score.margin is not None
    if stated is not None:
        stated = np.where(np.isnan(stated), score.forecast, stated.clip(1e-6, 1 - 1e-6))
    return replace(score, ranking=score.margin.round(9), margin=None, stated=stated)
