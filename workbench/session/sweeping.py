"""Training what a sweep lacks, and then writing its page and its MLflow runs."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ..decision.sweep import SweepFindings
from ..errors import WorkbenchError
from ..experiment.description import describe
from ..experiment.resuming import begin
from ..experiment.sweeping import for_sweep, jobs_of, train_points
from ..experiment.workspace import Workspace
from ..search.sweep import plan_sweep
from ..store.folder import locked, require_experiment_or_empty
from ..store.ledger import Ledger
from ..store.records import Record
from ..tracking.publication import Note
from ..tracking.tracker import Tracker
from .helpers import Helpers
from .progress import Progress


def sweep_workspace(
    whole: Workspace, helpers: Helpers, on_progress: Callable[[Progress], None], notify: Callable[[str], None]
) -> tuple[SweepFindings, Path]:
    """Sweep an experiment's loss. It takes `run_workspace`'s arguments, and returns the findings and their folder."""
    workspace = for_sweep(whole)
    experiment, tuned = workspace.experiment, workspace.arms[-1]
    assert tuned.loss is not None and tuned.space is not None
    plan, folder = plan_sweep(tuned.loss, tuned.space), experiment.out / experiment.name
    if not plan.lines:
        raise WorkbenchError("The ranges fix every parameter, so there is nothing to sweep. Widen one.")
    require_experiment_or_empty(folder)
    with locked(folder), closing(Ledger(folder)) as ledger:
        manifest = begin(ledger, workspace, describe(workspace).model_copy(update={"sweep": plan}))
        jobs, records = jobs_of(manifest), list(ledger.records())
        tracker = Tracker(
            helpers.sender, experiment.out, helpers.uri, manifest, len(records) < len(jobs), notify
        )

        def advance(record: Record) -> None:
            records.append(record)
            on_progress(
                Progress(len(records), len(jobs), max(one.metrics.get("val_ks", 0) for one in records))
            )

        try:
            if len(records) < len(jobs):
                train_points(workspace, ledger, jobs, helpers.executor(workspace), advance)
            helpers.stop_workers()
            findings = SweepFindings.read(ledger)
            tracker.finish(_published(findings, folder))
        except BaseException as error:
            tracker.abandon("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
    return findings, folder


def _published(findings: SweepFindings, folder: Path) -> Note:
    from ..report.cells import markdown_text
    from ..report.sweep import headline, sentences, write_sweep

    write_sweep(findings, folder)
    text = "\n\n".join([f"**{markdown_text(headline(findings))}**", *map(markdown_text, sentences(findings))])
    return Note(text, [folder / "report.html", folder / "sweep.csv", *sorted(folder.glob("figures/*.png"))])
