"""Training what an experiment lacks, and then bringing its report and the stores up to date."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..decision.findings import summary_of
from ..errors import WorkbenchError, counted
from ..execution.executors import Executor
from ..experiment.appraising import appraise, needs_appraisal
from ..experiment.conclusion import conclude
from ..experiment.coordinator import Coordinator
from ..experiment.description import describe
from ..experiment.resuming import begin, note_upgrades
from ..experiment.workspace import Workspace
from ..metrics.curves import Curves
from ..store.evaluation import published
from ..store.folder import evaluations_elsewhere, locked, require_experiment_or_empty
from ..store.ledger import EXPERIMENT, Ledger, Outcome
from ..store.manifest import Manifest
from ..store.records import Record
from ..tracking.receipt import has_receipt, write_receipt
from ..tracking.schema import set_aside_in
from .helpers import Helpers
from .progress import Progress
from .publishing import current_summary, has_outputs, note_models, publish, set_policy
from .revisions import note_files, origins_of_choices

if TYPE_CHECKING:
    from ..search.search import Search
    from ..tracking.optuna_store import StudyMirror


class OwnStudy(NamedTuple):
    """What an objective brings to its verdict."""

    trials: Sequence[Record]
    references: Sequence[Curves]
    """What set the axes of their plots."""


def run_workspace(
    workspace: Workspace,
    helpers: Helpers,
    on_progress: Callable[[Progress], None],
    notify: Callable[[str], None],
    own_study: OwnStudy | None = None,
) -> None:
    """Bring the experiment's folder, Optuna and MLflow up to date with the workspace.

    Args:
        workspace: from `prepare`.
        helpers: the processes to work with.
        on_progress: called after each trial.
        notify: called with each message that does not stop the run.
        own_study: the trials that a user's study ran, in place of the loss's own search.
    """
    experiment = workspace.experiment
    folder, local = experiment.out / experiment.name, not (helpers.uri or experiment.storage)
    require_experiment_or_empty(folder)
    with locked(folder), closing(Ledger(folder)) as ledger:
        current = describe(workspace, own_study is not None)
        manifest = begin(ledger, workspace, current)
        if own_study:
            _add_own_trials(ledger, own_study, experiment.name)
        workspace = _keep_earlier_work(workspace, ledger, notify)
        set_policy(ledger, folder, experiment.model_dump(), has_table=True)
        note_files(ledger, folder, experiment)
        manifest = ledger.manifest or manifest
        coordinator = Coordinator(workspace, ledger)
        if not coordinator.finished and (new := note_upgrades(ledger, current.versions)):
            notify(
                f"This experiment began under other versions of {', '.join(new)}. It goes on, and its report "
                "lists both; use --name for one that a rerun would repeat exactly."
            )
        looks = ledger.looks
        finished = bool(looks) and looks[-1].is_of(workspace.experiment)
        up_to_date = finished and current_summary(ledger) and not needs_appraisal(ledger, workspace)
        if up_to_date and has_outputs(folder) and local and has_receipt(folder):
            return
        set_aside = set_aside_in(experiment.out)
        if _work(coordinator, manifest, folder, helpers, on_progress, notify) and local:
            write_receipt(folder)
        for store in sorted(set_aside_in(experiment.out) - set_aside):
            notify(
                f"A store from another release could not be upgraded, and is kept as {store}. A new one holds this "
                "experiment. Run the other experiments' commands again to add theirs, with no training."
            )


def train_missing(
    coordinator: Coordinator,
    executor: Executor,
    mirror: "StudyMirror",
    on_progress: Callable[[Progress], None],
) -> None:
    """Run the coordinator, and keep Optuna's store and the caller informed."""
    searches = coordinator.searches.values()
    done, total, best = 0, sum(search.trials for search in searches), None

    def advance(records: Sequence[Record]) -> None:
        nonlocal done, best
        done += len(records)
        complete = [record.metrics["val_ks"] for record in records if record.state == "complete"]
        best = max([*complete, *filter(None, [best])], default=None)
        mirror.catch_up()
        on_progress(Progress(done, total, best))

    advance([record for search in searches for record in search.records.values()])
    coordinator.run(executor, lambda record: advance([record]) if record.kind == "trial" else None)


def _work(
    coordinator: Coordinator,
    manifest: Manifest,
    folder: Path,
    helpers: Helpers,
    on_progress: Callable[[Progress], None],
    notify: Callable[[str], None],
) -> bool:
    """Returns whether MLflow has it all."""
    from ..execution.executors import InProcess
    from ..tracking.tracker import Tracker

    workspace, ledger, working = coordinator.workspace, coordinator.ledger, not coordinator.finished
    experiment = workspace.experiment
    # A user's own study is in their own storage already.
    searches = [
        s
        for s in coordinator.searches.values()
        if not (manifest.own_study and manifest.arm(s.arm).role == "tuned")
    ]
    with ExitStack() as stack:
        executor = helpers.executor(workspace) if working else InProcess(workspace)
        coordinator.start(executor)
        if searches:
            from ..tracking.optuna_store import StudyMirror

            mirror = stack.enter_context(
                closing(StudyMirror(experiment.out, experiment.storage, manifest, searches, notify))
            )
        tracker = Tracker(helpers.sender, experiment.out, helpers.uri, manifest, working, notify)
        try:
            # The report's libraries load now, while the workers load theirs. Later the other cores would be idle.
            for module in ("workbench.report.single", "scipy.optimize") if working else ():
                import_module(module)
            if searches:
                train_missing(coordinator, executor, mirror, on_progress)
            else:
                coordinator.run(executor)
            if working:
                _report_failures(searches, notify)
            coordinator.record_look(
                evaluations_elsewhere(folder, manifest), origins_of_choices(folder, workspace, manifest)
            )
            summary = current_summary(ledger)
            if needs_appraisal(ledger, workspace):
                appraise(ledger, workspace, executor)
                summary = None
            write = summary is None or not has_outputs(folder)
            if summary is None:
                summary = summary_of(ledger) if published(ledger) else conclude(ledger, executor)
            helpers.stop_workers()
            publication = publish(ledger, folder, summary, write, tracker.begin_arms)
            return tracker.finish(publication, partial(note_models, ledger, folder, publication))
        except BaseException as error:
            helpers.stop_workers()
            tracker.abandon("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise


def _report_failures(searches: Sequence["Search"], notify: Callable[[str], None]) -> None:
    failed = Counter(
        (one.arm, one.reason) for search in searches for one in search.records.values() if one.reason
    )
    for (arm, reason), times in failed.most_common(1):
        others = (
            f" So did {failed.total() - times} more, and MLflow has each cause."
            if failed.total() > times
            else ""
        )
        notify(f"{counted(times, 'trial')} for {arm} failed because {reason}.{others}")


def _add_own_trials(ledger: Ledger, study: OwnStudy, name: str) -> None:
    (tuned,), trials = {trial.arm for trial in study.trials}, study.trials
    stored = {
        record.key: record for record in ledger.records() if (record.kind, record.arm) == ("trial", tuned)
    }
    given = {trial.key: (trial.params, trial.state, trial.score, trial.feasible) for trial in trials}
    if any(
        given.get(key) != (record.params, record.state, record.score, record.feasible)
        for key, record in stored.items()
    ):
        raise WorkbenchError(
            f"The experiment {name!r} holds the trials of another study. Give this verdict a new name=."
        )
    ledger.put(EXPERIMENT, {"references": study.references})
    ledger.add(Outcome(trial, {}) for trial in trials if trial.key not in stored)


def _keep_earlier_work(workspace: Workspace, ledger: Ledger, notify: Callable[[str], None]) -> Workspace:
    """An experiment never shrinks, since its look at the held-out rows cannot be undone."""
    manifest, experiment = ledger.manifest, workspace.experiment
    assert manifest is not None
    users = manifest.named("tuned") if manifest.own_study else []
    numbers = [r.number for r in ledger.records() if r.kind == "trial" and r.arm not in users]
    reached = {
        "trials": max(numbers, default=-1) + 1,
        "repeats": max((look.repeats for look in ledger.looks), default=1),
    }
    for name, count in reached.items():
        if count > getattr(experiment, name):
            notify(f"The study has already reached {count} {name}, and keeps them all.")
            experiment = experiment.model_copy(update={name: count})
    return workspace if experiment is workspace.experiment else replace(workspace, experiment=experiment)
