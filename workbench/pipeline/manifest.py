"""What an experiment was run on and with, and whether a later command means the same experiment."""

import hashlib
import json
import platform
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..compiled import Array
from ..config import Reading, flattened
from ..data.dataset import Dataset
from ..data.dates import period_names
from ..data.splits import Split
from ..errors import WorkbenchError
from ..losses.base import Loss
from ..losses.ks_focused import KSFocusedLoss
from ..metrics.inputs import take
from ..store.evaluation import EXPERIMENT
from ..store.ledger import Ledger
from ..tuning.space import parameters
from ..tuning.studies import importances
from ..version import __version__, installed_version
from .coordinator import Coordinator
from .tasks import Workspace

# How a file is read shows in the data's fingerprint, and more trials only extend a study.
# Missing codes also go into the model, even those that this data lacks.
_FREE_TO_CHANGE = {*Reading.model_fields, "data", "test", "name", "trials"} - {"missing"}


def describe(workspace: Workspace) -> dict[str, Any]:
    dataset, experiment, loss = workspace.dataset, workspace.experiment, workspace.loss
    packages = (experiment.booster, "numpy", "pandas", "scipy", "numba", "optuna", "mlflow")
    manifest: dict[str, Any] = {
        "settings": experiment.stored(),
        "data": dataset.describe(),
        "loss": {
            "class": type(loss).__name__,
            "params": parameters(loss),
            "standard": loss == KSFocusedLoss(),
            "plain_bce": dict(loss.plain_bce),
            "formula": _probe(loss),
        },
        "ranges": {
            arm: {name: asdict(bounds) for name, bounds in space.ranges.items()}
            for arm, space in workspace.spaces.items()
        },
        "splits": [_describe_split(dataset, split) for split in workspace.splits],
        "versions": {"ks-workbench": __version__, "python": platform.python_version()}
        | {package: installed_version(package) for package in packages},
    }
    manifest = dict(json.loads(json.dumps(manifest, default=str)))  # As it will be read back.
    return manifest | {"identity": _digest(json.dumps(_decisive(manifest), sort_keys=True).encode())}


def begin(ledger: Ledger, workspace: Workspace, manifest: dict[str, Any]) -> dict[str, Any]:
    """Start the ledger, or check that it holds this same experiment. Returns the manifest that stands."""
    stored: dict[str, Any] | None = ledger.get(EXPERIMENT, "manifest")
    if stored is not None and next(ledger.records(), None) is not None:
        _require_same(stored, manifest)
        return stored
    dataset = workspace.dataset
    periods = None if dataset.time is None else period_names(dataset.time)
    for split in workspace.splits:
        rows = split.held_out
        columns = {
            "row": rows - (len(dataset.y) - dataset.test_rows if dataset.test_rows else 0),
            "y": dataset.y[rows].astype(np.int8),
            "weight": take(dataset.weight, rows),
            "group": take(dataset.group, rows),
            "period": None if periods is None else periods[rows].tolist(),
            "segment": None if dataset.segment is None else dataset.segment[rows].tolist(),
        }
        ledger.put(split.name, columns)
    ledger.put(EXPERIMENT, {"manifest": manifest})
    return manifest


def note_upgrades(ledger: Ledger, versions: Mapping[str, str]) -> dict[str, str]:
    """Keep, for the report, each version that trains part of an experiment begun under another."""
    stored = ledger.get(EXPERIMENT, "manifest")
    known = {name: listed.split(" then ") for name, listed in stored["versions"].items()}
    new = {name: version for name, version in versions.items() if version not in known.get(name, [])}
    if new:
        stored["versions"] |= {name: " then ".join([*known.get(name, []), new[name]]) for name in new}
        ledger.put(EXPERIMENT, {"manifest": stored})
    return new


def record_evaluation(coordinator: Coordinator, elsewhere: dict[str, int] | None = None) -> None:
    """Note one look at the held-out rows, unless this one is noted already."""
    ledger, trials = coordinator.ledger, coordinator.workspace.experiment.trials
    looks = ledger.get(EXPERIMENT, "evaluations") or []
    if not looks or looks[-1]["trials"] != trials:
        look = {
            "trials": trials,
            "finals": [job.key for job in coordinator.final_jobs()],
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "elsewhere": elsewhere or {},
            "importances": {
                search.arm: importances(list(search.records.values()), search.space.ranges)
                for search in coordinator.searches.values()
                if search.split == coordinator.workspace.splits[-1].name
            },
        }
        ledger.put(EXPERIMENT, {"evaluations": [*looks, look]})


def _require_same(stored: dict[str, Any], current: dict[str, Any]) -> None:
    before, now = _decisive(stored), _decisive(current)
    changed = [key for key in {**before, **now} if before.get(key) != now.get(key)]
    if not changed:
        return
    if "data" in changed:
        before |= {key: stored["settings"].get(key) for key in Reading.model_fields} | {
            "rows": stored["data"]["rows"]
        }
        now |= {key: current["settings"].get(key) for key in Reading.model_fields} | {
            "rows": current["data"]["rows"]
        }
        changed += [key for key in ("rows", *Reading.model_fields) if before[key] != now[key]]
    shown = [key for key in dict.fromkeys(changed) if not key.startswith("searched.")] or changed
    titles = {"data": "the data's fingerprint"}
    differences = "; ".join(
        f"{titles.get(key, key)} was {before.get(key)} and is now {now.get(key)}" for key in shown
    )
    raise WorkbenchError(
        f"The experiment {current['settings']['name']!r} exists with other data or settings: {differences}. "
        "Use --name to start a new one, or restore the old values to resume."
    )


def _decisive(manifest: dict[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in manifest["settings"].items() if key not in _FREE_TO_CHANGE}
    rest = {"data": manifest["data"]["fingerprint"], "loss": manifest["loss"], "searched": manifest["ranges"]}
    return flattened(settings | rest)


def _describe_split(dataset: Dataset, split: Split) -> dict[str, Any]:
    time, held_out = dataset.time, split.held_out
    later = (
        time is not None
        and len(held_out)
        and time.values[held_out].min() > time.values[split.development].max()
    )
    return {
        "name": split.name,
        "development": len(split.development),
        "development_bad": int(dataset.y[split.development].sum()),
        "held_out": len(held_out),
        "held_out_bad": int(dataset.y[held_out].sum()),
        "inner_folds": len(split.folds),
        "purged": split.purged,
        "out_of_time": bool(later),
        "digest": _digest(_bytes(held_out) + _bytes(dataset.y[held_out])),
    }


def _probe(loss: Loss) -> str:
    """Changes when the loss's formula is edited, though its name and parameters stay."""
    y, p = np.arange(12) % 3 == 0, np.linspace(0.05, 0.9, 12)
    return _digest(" ".join(f"{value:.6g}" for value in (*loss.gradient(y, p), *loss.hessian(y, p))).encode())


def _bytes(column: Array) -> bytes:
    return column.astype("<i8").tobytes()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
