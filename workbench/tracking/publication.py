"""What MLflow is told of a finished look. It is put together here, and the sender only passes it on."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..config.settings import POLICY
from ..decision.summary import Summary
from ..metrics.curves import Curves
from ..scoring.model import Model
from ..store.records import Record

if TYPE_CHECKING:
    from ..decision.findings import Findings


class ArmRun(NamedTuple):
    """An arm's run. It has the shipping model, and the held-out results of all the tested splits together."""

    key: str
    record: Record
    metrics: dict[str, float]
    curves: Curves
    model: Model


class OwnRuns(NamedTuple):
    """The trials of a user's own study, or a try, which have no ledger."""

    records: Sequence[Record]
    curves: Mapping[float, Curves | None]
    """Of those that have just ended, by their start."""
    references: Sequence[Curves]
    """What sets the axes of their plots."""
    word: str = "trial"
    pending: float | None = None
    """The start of a trial whose constraints are not known yet."""


class LaterRun(NamedTuple):
    """A run about a shipped model, such as a back-test."""

    kind: str
    name: str
    origin: Model
    """The model that it is about."""
    data: tuple[str, str]
    """The name and the fingerprint of the loans."""
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    description: str
    curves: Curves | None = None
    files: Mapping[str, bytes] = {}
    model: Model | None = None
    """A new model that the run has made."""


class Note(NamedTuple):
    """What a sweep's parent run shows."""

    description: str
    attachments: list[Path]


class Publication(NamedTuple):
    """One look at the held-out rows."""

    stamp: str
    """Tells this look and its report from any other."""
    summary: Summary
    arms: list[ArmRun]
    winners: list[Record]
    """The trials that won their study."""
    description: str
    """The verdict in words, as Markdown."""
    attachments: list[Path]


def publication_of(
    findings: "Findings", models: Mapping[str, Model], description: str, attachments: list[Path]
) -> Publication:
    """Gather it from the findings."""
    evaluation, manifest, arms = findings.evaluation, findings.manifest, []
    for arm in (arm.name for arm in manifest.arms):
        record, finals = (
            evaluation.final(arm),
            [evaluation.final(arm, split.name) for split in manifest.splits],
        )
        # A longer study may change another fold's winner, and with it the held-out results.
        others = hashlib.sha256(" ".join(final.key for final in finals).encode()).hexdigest()[:8]
        metrics = record.metrics | {
            f"heldout_{name}": value for name, value in findings.summary.arms[arm].items()
        }
        key = f"{record.key}/{others}" if len(finals) > 1 else record.key
        # A logged model is never changed, so one with another cut-off or other reasons gets a run of its own.
        card = models[arm].card
        terms: list[Any] = [card.cutoff_by] if card.decides else []
        terms += [vars(card.reasons)] if card.reasons.wording or card.reasons.exclude else []
        terms += [card.grades] if card.grades else []
        if terms:
            key += "/" + hashlib.sha256(json.dumps([models[arm].cutoff, terms]).encode()).hexdigest()[:8]
        arms.append(ArmRun(key, record, metrics, findings.curves[arm], models[arm]))
    winners = [
        trial
        for arm in manifest.studied
        for trial in evaluation.select("trial", arm.name)
        if trial.number == evaluation.final(arm.name, trial.split).number
    ]
    look, policy = evaluation.looks[-1], manifest.settings.model_dump(include=set(POLICY), exclude_none=True)
    # A count would not do: an experiment whose folder was deleted counts from 1 again.
    stamp = f"{look.trials} trials, {look.time}, format {findings.summary.format_version}, {sorted(policy.items())}"
    stamp += f" {look.repeats} repeats" if look.repeats > 1 else ""
    stamp += f" {evaluation.appraisal.about['digest'][:8]}" if evaluation.appraisal else ""
    return Publication(stamp, findings.summary, arms, winners, description, attachments)
