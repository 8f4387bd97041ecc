"""Reports rebuilt from stored results."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..config.settings import check_name
from ..errors import WorkbenchError
from ..report.combined import write_combined
from ..store.folder import locked
from ..store.ledger import Ledger
from ..tracking.relocation import relocate
from .publishing import publish, set_prices
from .results import Results


def rebuild(folder: Path, loss_on_bad: float | None = None, margin_on_good: float | None = None) -> Results:
    """Write an experiment's report and model again, with these prices if any are given."""
    summary = Results(folder).summary
    with locked(folder), closing(Ledger(folder, writing=True)) as ledger:
        with suppress(WorkbenchError, sqlite3.Error, OSError):  # The report does not need MLflow's store.
            relocate(folder.parent)
        set_prices(ledger, loss_on_bad, margin_on_good)
        publish(ledger, folder, summary, write=True)
        return Results(folder)


def combine(folders: Sequence[Path], out: Path, name: str) -> dict[str, Any]:
    """Write one report on several experiments into `out/name`. Returns its summary."""
    experiments = [Results(folder).findings for folder in dict.fromkeys(folders)]
    target = out / check_name(name)
    require_own_kind(target, "experiments", "a combined report")
    with locked(target):
        return write_combined(experiments, target)


def require_own_kind(folder: Path, key: str, kind: str) -> None:
    """Refuse a folder that has files, unless its summary.json has the `key` that marks this kind of output."""
    with suppress(OSError, ValueError):
        if key in json.loads((folder / "summary.json").read_bytes()):
            return
    if any(folder.glob("[!.]*")):
        raise WorkbenchError(f"{folder} holds something other than {kind}. Use another --name.")
