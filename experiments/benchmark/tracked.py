"""Our side of the study rows: what `run` does, for the loss's study alone."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from workbench.config.sources import resolve
from workbench.session.helpers import Helpers

TAIWAN = {"target": "default.payment.next.month", "holdout": 0.25}


def study(data: Path, settings: dict[str, Any], trials: int, out: Path) -> dict[str, float]:
    request = resolve(data, TAIWAN | settings | {"trials": trials, "out": out})
    with ExitStack() as stack:
        helpers = stack.enter_context(closing(Helpers(request.experiment, warnings.warn)))
        # As in `run`, the helpers start before these are imported.
        from workbench.experiment.coordinator import Coordinator
        from workbench.experiment.description import describe
        from workbench.experiment.prepare import prepare_request
        from workbench.experiment.resuming import begin
        from workbench.session.running import train_missing
        from workbench.store.ledger import Ledger
        from workbench.tracking.optuna_store import StudyMirror
        from workbench.tracking.publication import Note
        from workbench.tracking.tracker import Tracker

        class TrialsOnly(Coordinator):
            """The script trains and logs no final model, so neither does this."""

            def final_jobs(self, splits: Iterable[str] | None = None) -> Iterator[Any]:
                return iter(())

        workspace = prepare_request(request)
        workspace.arms = [workspace.arm("ks_tuned")]
        (out / request.experiment.name).mkdir()
        ledger = stack.enter_context(closing(Ledger(out / request.experiment.name)))
        manifest = begin(ledger, workspace, describe(workspace))
        coordinator, executor = TrialsOnly(workspace, ledger), helpers.executor(workspace)
        coordinator.start(executor)
        mirror = stack.enter_context(
            closing(StudyMirror(out, None, manifest, list(coordinator.searches.values())))
        )
        tracker = Tracker(helpers.sender, out, None, manifest, True, warnings.warn)
        train_missing(coordinator, executor, mirror, lambda progress: None)
        tracker.finish(Note("A benchmark.", []))

        assert len(list(out.glob("mlartifacts/**/*.png"))) == 3 * trials
        complete = [record for record in ledger.records() if record.state == "complete"]
        return {"ks": max(record.metrics["val_ks"] for record in complete), "pruned": trials - len(complete)}
