"""One experiment, from start to end."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from ..losses.base import Loss
from ..store.evaluation import EXPERIMENT, Evaluation
from ..store.ledger import Ledger
from ..store.records import Record
from ..tuning.storage import StudyMirror
from .coordinator import Coordinator
from .executors import Executor, InProcess, make_executor
from .folder import held, looks_by_neighbours, require_ours, sigterm_interrupts
from .manifest import begin, describe, note_upgrades, record_evaluation
from .prepare import prepare
from .results import Results
from .tasks import Workspace
from .tracker import Tracker

_OUTPUTS = ("report.html", "report.md", "summary.json", "scores.parquet", "figures", "model/MLmodel")


class Progress(NamedTuple):
    done: int
    total: int
    best_ks: float | None
    """The highest validation KS among the complete trials."""


def run(
    source: Any,
    *,
    loss: Loss | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    on_notice: Callable[[str], None] = warnings.warn,
    **settings: Any,
) -> Results:
    """Tune the loss, track every run, and weigh it against BCE. Calling it again resumes or extends.

    Args:
        source: a DataFrame, or the path of a table or of a TOML experiment file.
        loss: a loss of your own in place of `KSFocusedLoss()`.
        on_progress: called after each trial.
        on_notice: called with each message that does not stop the run.
        settings: the command line's options and the experiment file's keys, such as
            `target="bad", trials=40, booster="xgboost", outer_folds=5, name="cards"`.
    """
    with sigterm_interrupts():
        return run_prepared(prepare(source, loss, **settings), on_progress, on_notice)


def run_prepared(
    workspace: Workspace, on_progress: Callable[[Progress], None], notify: Callable[[str], None]
) -> Results:
    experiment = workspace.experiment
    folder = experiment.out / experiment.name
    require_ours(folder)
    with held(folder), closing(Ledger(folder)) as ledger, ExitStack() as stack:
        current = describe(workspace)
        manifest = begin(ledger, workspace, current)
        _keep_earlier_trials(workspace, ledger, notify)
        coordinator = Coordinator(workspace, ledger)
        if not coordinator.finished and (new := note_upgrades(ledger, current["versions"])):
            notify(
                f"This experiment began under other versions of {', '.join(new)}. It goes on, and its report "
                "lists both; use --name for one that a rerun would repeat exactly."
            )
        mirror = stack.enter_context(closing(StudyMirror(experiment.out, experiment.storage)))
        mirror.attach(list(coordinator.searches.values()), experiment.name, manifest["identity"])
        tracker = stack.enter_context(
            closing(Tracker(experiment, manifest, not coordinator.finished, notify))
        )
        try:
            executor = InProcess(workspace) if coordinator.finished else make_executor(workspace, notify)
            with closing(executor):
                train_missing(coordinator, executor, mirror, on_progress)
            record_evaluation(coordinator, looks_by_neighbours(folder, manifest))
            _publish(ledger, folder, tracker)
            tracker.finish()
        except BaseException as error:
            tracker.abandon("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        return Results(folder)


def train_missing(
    coordinator: Coordinator, executor: Executor, mirror: StudyMirror, on_progress: Callable[[Progress], None]
) -> None:
    searches = coordinator.searches.values()
    done, best = 0, None

    def count(record: Record) -> None:
        nonlocal done, best
        done += 1
        if record.state == "complete":
            best = max(best or 0.0, record.metrics["val_ks"])

    def advance(record: Record | None = None) -> None:
        if record is not None and record.kind == "trial":
            count(record)
        for search in searches:
            mirror.catch_up(search)
        on_progress(Progress(done, len(searches) * coordinator.workspace.experiment.trials, best))

    for search in searches:
        for record in search.records.values():
            count(record)
    advance()
    coordinator.run(executor, advance)


def _keep_earlier_trials(workspace: Workspace, ledger: Ledger, notify: Callable[[str], None]) -> None:
    reached = max((record.number + 1 for record in ledger.records() if record.kind == "trial"), default=0)
    if reached > workspace.experiment.trials:
        notify(f"The study has already reached {reached} trials, and keeps them all.")
        workspace.experiment = workspace.experiment.model_copy(update={"trials": reached})


def _publish(ledger: Ledger, folder: Path, tracker: Tracker) -> None:
    evaluation = Evaluation.read(ledger)
    if evaluation.published and all((folder / name).exists() for name in _OUTPUTS):
        return
    from ..report.single import write_report  # Not needed until now, and slow to import.

    summary = write_report(evaluation, folder)
    tracker.export(evaluation.final(summary["recommended"]))
    ledger.put(EXPERIMENT, {"published": summary})
