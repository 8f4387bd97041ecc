"""Reports rebuilt from stored results."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..config.settings import check_name
from ..decision.change import Change
from ..decision.findings import Findings, summary_of
from ..errors import WorkbenchError
from ..report.change import write_change
from ..report.combined import write_combined
from ..session.publishing import republish
from ..store.folder import locked
from ..store.ledger import FORMAT_VERSION, Ledger
from .results import Results, load_results


def rebuild(folder: Path, on_notice: Callable[[str], None] = print, **policy: Any) -> Results:
    """Write an experiment's report and model again, with those of the `POLICY` settings that are given."""
    Results(folder)  # It refuses an experiment that is absent or unfinished, before anything is written.
    republish(folder, policy, on_notice)
    return Results(folder)


def combine(folders: Sequence[Path], out: Path, name: str) -> dict[str, Any]:
    """Write one report on several experiments into `out/name`. Returns its summary."""
    experiments = [_by_todays_method(folder) for folder in dict.fromkeys(folders)]
    target = out / check_name(name)
    require_own_kind(target, "experiments", "a combined report")
    with locked(target):
        return write_combined(experiments, target)


def set_against(folder: Path, other: Path, name: str | None) -> tuple[Change, Path]:
    """Write the report on one experiment's model against another's, beside the first. Returns it and its folder."""
    change = Change(_by_todays_method(folder), _by_todays_method(other))
    target = folder.parent / check_name(name or "-against-".join(title[:45] for title in change.names))
    require_own_kind(target, "compared", "a comparison")
    with locked(target):
        write_change(change, target)
    return change, target


def _by_todays_method(folder: Path) -> Findings:
    stored = load_results(folder.absolute()).findings
    if stored.summary.format_version == FORMAT_VERSION:
        return stored
    with closing(Ledger(folder)) as ledger:
        return Findings.read(ledger, summary_of(ledger))


def require_own_kind(folder: Path, key: str, kind: str) -> None:
    """Refuse a folder that has files, unless its summary.json has the `key` that marks this kind of output."""
    with suppress(OSError, ValueError):
        if key in json.loads((folder / "summary.json").read_bytes()):
            return
    if any(folder.glob("[!.]*")):
        raise WorkbenchError(f"{folder} holds something other than {kind}. Use another --name.")
