"""A scorecard's revision file, and the earlier experiments that a revision's choices came from."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from ..config.settings import PACKAGED, Experiment
from ..config.sources import DATA_FRAME
from ..decision.findings import Findings
from ..errors import WorkbenchError
from ..experiment.workspace import Workspace
from ..scoring.names import folded
from ..scoring.scorecard import bins_as_settings
from ..store import LEDGER_FILE_NAME, REVISION_FILE_NAME
from ..store.evaluation import Evaluation, published
from ..store.files import write_text
from ..store.ledger import EXPERIMENT, Ledger
from ..store.manifest import Manifest, digest_of


def note_files(ledger: Ledger, folder: Path, experiment: Experiment) -> None:
    """Keep the tables' paths from the experiment's folder. Only the revision file shows them."""
    given = {
        key: path for key in ("data", "test") if (path := getattr(experiment, key)) not in (None, DATA_FRAME)
    }
    files = {
        key: Path(os.path.relpath(Path(path).expanduser().resolve(), folder.resolve())).as_posix()
        for key, path in given.items()
        if not path.startswith(PACKAGED)
    }
    if files != (ledger.get(EXPERIMENT, "files") or {}):
        ledger.put(EXPERIMENT, {"files": files})


def write_revision(ledger: Ledger, folder: Path, findings: Findings) -> None:
    """Write a shipped scorecard's experiment file, unless the user has edited the one that is there."""
    from ..report.revision import revision_text

    file, written = folder / REVISION_FILE_NAME, ledger.get(EXPERIMENT, "revisions") or []
    if findings.scorecard is None or (file.exists() and digest_of(file.read_bytes()) not in written):
        return
    text = revision_text(findings, ledger.get(EXPERIMENT, "files") or {})
    ledger.put(EXPERIMENT, {"revisions": sorted({*written, digest_of(text.encode())})})
    write_text(file, text)


def origins_of_choices(folder: Path, workspace: Workspace, manifest: Manifest) -> dict[str, bool]:
    """The neighbours whose scorecards chose what this experiment fixes, and whether each learnt from its test rows."""
    settings, origins = workspace.experiment, {}
    if not (settings.require or settings.booster_options.get("bins")):
        return {}
    assert workspace.dataset.source_rows is not None
    held_out = workspace.dataset.source_rows[np.concatenate([split.held_out for split in workspace.splits])]
    for name, evaluation, chosen in _scorecards_beside(folder, manifest):
        if _carries_over(settings, chosen, evaluation.manifest.settings):
            same_file = bool(settings.test) == bool(evaluation.manifest.settings.test)
            unseen = evaluation.manifest.splits[-1].held_out and np.isin(held_out, evaluation.rows.row).all()
            origins[name] = not (same_file and unseen)
    return origins


def _scorecards_beside(
    folder: Path, manifest: Manifest
) -> Iterator[tuple[str, Evaluation, dict[str, object]]]:
    """Each finished scorecard experiment on the same table: its name, its look, and its shipped bins."""
    for file in sorted(folder.parent.glob(f"*/{LEDGER_FILE_NAME}")):
        if file.parent == folder:
            continue
        with suppress(WorkbenchError, sqlite3.Error), closing(Ledger(file.parent)) as ledger:
            if (summary := published(ledger)) and summary.get("outcomes") == manifest.outcomes:
                evaluation = Evaluation.read(ledger)
                if card := ledger.model(evaluation.final(summary["recommended"])).scorecard:
                    yield file.parent.name, evaluation, {**bins_as_settings(card)}


def _carries_over(settings: Experiment, chosen: dict[str, object], earlier: Experiment) -> bool:
    """Whether it fixes bins that the earlier one found, or requires most of the features that that one picked."""
    fixed, fixed_before = (
        {folded(name): bins for name, bins in one.booster_options.get("bins", {}).items()}
        for one in (settings, earlier)
    )
    found = {folded(name): bins for name, bins in chosen.items() if folded(name) not in fixed_before}
    picked = {*map(folded, chosen)} - {*map(folded, earlier.require or ())}
    kept = picked & {*map(folded, settings.require or ())}
    return any(bins and fixed.get(name) == bins for name, bins in found.items()) or 2 * len(kept) > len(
        picked
    )
