"""An experiment whose held-out rows have been scored, read back from its ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..data.splits import in_repeat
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
class Repeat:
    """One training of every arm. Its rows are in the order of the first repeat's."""

    splits: list[str]
    fold: Array
    """The position of each row's split."""
    scores: dict[str, Score]


@dataclass(frozen=True)
class Evaluation:
    """The experiment as it stood the last time that its held-out rows were scored."""

    manifest: Manifest
    looks: list[Look]
    records: list[Record]
    rows: HeldOut
    repeats: list[Repeat]
    ablations: dict[tuple[str, str], Array]
    """The held-out margins of an arm without each of its terms."""
    appraisal: Appraisal | None = None

    @classmethod
    def read(cls, ledger: Ledger) -> "Evaluation":
        """Read the latest look. It raises `WorkbenchError` if there is none yet."""
        manifest, looks = ledger.manifest, ledger.looks
        if manifest is None or not looks:
            raise WorkbenchError(UNFINISHED)
        look, finals = looks[-1], set(looks[-1].finals)
        settings = manifest.settings.model_copy(update={"trials": look.trials, "repeats": look.repeats})
        manifest = manifest.model_copy(update={"settings": settings})
        tested = [[in_repeat(split.name, n + 1) for split in manifest.tested] for n in range(look.repeats)]
        splits = [*(split.name for split in manifest.splits), *chain(*tested[1:])]
        users = manifest.named("tuned") if manifest.own_study else []
        records = [
            r
            for r in ledger.records()
            if r.key in finals
            or (r.kind == "trial" and r.split in splits and (r.number < look.trials or r.arm in users))
        ]
        records.sort(
            key=lambda record: (splits.index(record.split), record.arm, record.number, record.term or "")
        )
        ablated: dict[tuple[str, str], list[Array]] = {}
        for record in records:
            if record.split in tested[0] and record.state != "failed" and record.term:
                ablated.setdefault((record.arm, record.term), []).append(ledger.require(record.key, "margin"))
        rows, stated = _held_out(ledger, manifest, tested[0]), _column(ledger, tested[0], "incumbent_pd")
        return cls(
            manifest,
            looks,
            records,
            rows,
            [_repeat(ledger, manifest, records, own, stated) for own in tested],
            {key: np.concatenate(parts) for key, parts in ablated.items() if len(parts) == len(tested[0])},
            Appraisal.read(ledger) if manifest.settings.price_columns else None,
        )

    @property
    def sample(self) -> Sample:
        """The held-out rows."""
        return self.rows.sample

    @property
    def scores(self) -> dict[str, Score]:
        """Each arm's in the first repeat, which gave the models that ship."""
        return self.repeats[0].scores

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


def _repeat(
    ledger: Ledger, manifest: Manifest, records: Sequence[Record], splits: list[str], stated: Array | None
) -> Repeat:
    place = _column(ledger, splits, "place")
    order, scores = slice(None) if place is None else place.argsort(), {}
    for arm in manifest.arms:
        finals = [r for r in records if (r.kind, r.arm) == ("arm", arm.name) and r.split in splits]
        parts = [(record, ledger.require(record.key, "margin")) for record in finals]
        score = _score(parts, order)
        scores[arm.name] = _as_todays_score(score, stated) if arm.role == "incumbent" else score
    fold = np.repeat(np.arange(len(splits)), [len(margin) for _, margin in parts])
    return Repeat(splits, fold[order], scores)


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


def _score(parts: list[tuple[Record, Array]], order: Array | slice = slice(None)) -> Score:
    """From each split's record and margins. The cut-off is where KS peaked on that split's development rows."""
    pd = np.concatenate([details_of(record).calibrator(margin) for record, margin in parts])
    cutoff = np.concatenate([np.full(len(margin), details_of(record).cutoff) for record, margin in parts])
    pd, margin = pd[order], np.concatenate([margin for _, margin in parts])[order]
    return Score(pd, pd, cutoff[order], margin)


def _as_todays_score(score: Score, stated: Array | None) -> Score:
    """Its margin is no log-odds, but ranks alike in every fold. It is rounded, since rows that tie must tie in all."""
    assert score.margin is not None
    if stated is not None:
        stated = np.where(np.isnan(stated), score.forecast, stated.clip(1e-6, 1 - 1e-6))
    return replace(score, ranking=score.margin.round(9), margin=None, stated=stated)
