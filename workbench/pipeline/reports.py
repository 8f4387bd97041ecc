"""Reports rebuilt from stored results."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..config import check_name
from ..errors import WorkbenchError
from ..report.combined import write_combined
from ..report.single import write_report
from ..store.evaluation import Evaluation, require_experiment
from ..tracking.relocation import relocate
from .folder import held


def rebuild(folder: Path) -> dict[str, Any]:
    require_experiment(folder)
    with held(folder):
        relocate(folder.parent)
        return write_report(Evaluation.open(folder), folder)


def combine(folders: Sequence[Path], out: Path, name: str) -> dict[str, Any]:
    evaluations = [Evaluation.open(folder) for folder in dict.fromkeys(folders)]
    target = out / check_name(name)
    if any(target.glob("[!.]*")) and not _is_combined(target):
        raise WorkbenchError(f"{target} holds something other than a combined report. Use another --name.")
    with held(target):
        return write_combined(evaluations, target)


def _is_combined(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return "experiments" in json.loads((folder / "summary.json").read_bytes())
    return False
