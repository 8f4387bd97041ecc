"""Trains the points of a sweep that its ledger lacks, and measures each against BCE."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import WorkbenchError
from ..evaluation.judges import judge_of
from ..evaluation.measuring import Measurer
from ..evaluation.sample import Score
from ..execution.executors import Executor
from ..store.ledger import Ledger, Outcome
from ..store.manifest import Manifest
from ..store.records import Job, Record
from .tasks import Step, perform
from .workspace import Workspace


def for_sweep(workspace: Workspace) -> Workspace:
    """The workspace cut down to the shipping split, BCE and the loss, under the sweep's own name."""
    arms = [arm for arm in workspace.arms if arm.role in ("baseline", "tuned")]
    if not workspace.experiment.has_studies:
        raise WorkbenchError("A sweep maps a loss, and --loss none has none. Give --loss ks, or another.")
    if len(arms) > 2:
        raise WorkbenchError("A sweep maps one loss. Give --loss once, and sweep each in turn.")
    changes: dict[str, Any] = {"name": f"{workspace.experiment.name}-sweep"}
    if workspace.experiment.judge != "ks":  # A sweep maps KS, whatever a verdict would be on.
        changes |= {"judge": "ks", "min_gain": judge_of("ks").usual_gain}
    experiment = workspace.experiment.model_copy(update=changes)
    return replace(workspace, experiment=experiment, arms=arms, splits=workspace.splits[-1:])


def jobs_of(manifest: Manifest) -> list[Job]:
    """BCE, and then each point."""
    assert manifest.sweep is not None
    (baseline,), (tuned,) = manifest.named("baseline"), manifest.named("tuned")
    return [
        Job(split=manifest.shipping, kind="trial", arm=baseline, number=0, params={}),
        *(
            Job(split=manifest.shipping, kind="trial", arm=tuned, number=number, params=point)
            for number, point in enumerate(manifest.sweep.points)
        ),
    ]


def train_points(
    workspace: Workspace,
    ledger: Ledger,
    jobs: list[Job],
    executor: Executor,
    on_record: Callable[[Record], None],
) -> None:
    """Train the `jobs` that are not stored yet. The first is BCE's, and the others are stored only after it."""
    stored, out_of_fold = {record.key for record in ledger.records()}, _OutOfFold(workspace)
    waiting, running, ended = [job for job in jobs if job.key not in stored], 0, list[Outcome]()
    against = out_of_fold.score(ledger.require(jobs[0].key, "margin")) if stored else None
    while waiting or running:
        while waiting and executor.has_room():
            job, running = waiting.pop(0), running + 1
            executor.submit(job.key, perform, [Step(job, export_above=np.inf, keep_margin=True)])
        if (done := executor.collect()) is None:
            continue
        running -= 1
        record, items = outcome = done[0][0]
        if record.key != jobs[0].key:
            ended.append(outcome)
        elif record.state == "failed":
            raise WorkbenchError(f"BCE could not be trained: {record.reason}. Check the features.")
        else:
            against = out_of_fold.score(items["margin"])
            ledger.add([outcome])
            on_record(record)
        while ended and against is not None:
            measured = out_of_fold.measured(ended.pop(0), against)
            ledger.add([measured])
            on_record(measured.record)


class _OutOfFold:
    """The development rows that the folds validate on."""

    def __init__(self, workspace: Workspace) -> None:
        dataset, folds = workspace.searched(workspace.splits[0])
        parts = [fold.validation for fold in folds]
        self._measurer = Measurer(dataset.sample(np.concatenate(parts)))
        self._fold = np.repeat(np.arange(len(parts)), [len(part) for part in parts])

    def score(self, margin: Array) -> Score:
        return Score.within_folds(margin, self._fold)

    def measured(self, outcome: Outcome, against: Score) -> Outcome:
        record, items = outcome
        if record.state == "failed":
            return outcome
        delta = self._measurer.difference(self.score(items["margin"]), against)
        metrics = record.metrics | {
            "delta_ks": delta.estimate,
            "delta_ks_low": delta.low,
            "delta_ks_high": delta.high,
        }
        return Outcome(record.model_copy(update={"metrics": metrics}), {"curves": items["curves"]})
