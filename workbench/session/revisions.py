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
    """The neighbour whose scorecard found most of the bins that this experiment fixes, if any did.

    Returns:
        Its name, and whether it learnt from this experiment's held-out rows.
    """
    settings, candidates = workspace.experiment, []
    if not (fixed := _fixed_bins(settings)):
        return {}
    assert workspace.dataset.source_rows is not None
    held_out = workspace.dataset.source_rows[np.concatenate([split.held_out for split in workspace.splits])]
    for name, earlier, bins in _scorecards_beside(folder, manifest):
        given = _fixed_bins(earlier.manifest.settings)
        found = sum(
            fixed.get(folded(feature)) == own for feature, own in bins.items() if folded(feature) not in given
        )
        same_file = bool(settings.test) == bool(earlier.manifest.settings.test)
        unseen = (
            same_file and earlier.manifest.splits[-1].held_out and np.isin(held_out, earlier.rows.row).all()
        )
        if 2 * found >= len(fixed):
            candidates.append((found, bool(unseen), name))
    return {name: not unseen for _, unseen, name in sorted(candidates)[-1:]}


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


def _fixed_bins(settings: Experiment) -> dict[str, object]:
    return {folded(name): bins for name, bins in settings.booster_options.get("bins", {}).items()}
