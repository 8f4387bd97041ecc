"""Starting a ledger, or checking that a later command means the same experiment."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from ..arrays import take
from ..config.settings import Reading, check_name
from ..errors import WorkbenchError
from ..store.ledger import Ledger
from ..store.manifest import Manifest
from ..tables.dates import period_names
from ..version import __version__
from .description import decisive, with_identity
from .workspace import Workspace


def begin(ledger: Ledger, workspace: Workspace, manifest: Manifest) -> Manifest:
    """Start the ledger, or check that it holds this same experiment. Returns the manifest that stands."""
    stored = ledger.manifest
    if stored is not None and next(ledger.records(), None) is not None:
        _require_same(stored, manifest)
        _add_repeats(ledger, workspace)
        return adopt_name(ledger, stored, manifest.settings.name)
    dataset = workspace.dataset
    periods = None if dataset.time is None else period_names(dataset.time)
    for split in workspace.splits:
        rows = split.held_out
        columns = {
            "row": take(dataset.source_rows, rows),
            "y": dataset.y[rows].astype(np.int8),
            "weight": take(dataset.weight, rows),
            "group": take(dataset.group, rows),
            "period": None if periods is None else periods[rows].tolist(),
            "incumbent_pd": take(dataset.incumbent_pd, rows),
        }
        columns |= {role: labels[rows].tolist() for role, labels in dataset.slices.items()}
        columns |= {f"protected {name}": labels[rows].tolist() for name, labels in dataset.protected.items()}
        ledger.put(split.name, columns)
    _add_repeats(ledger, workspace)
    ledger.put_manifest(manifest)
    return manifest


def _add_repeats(ledger: Ledger, workspace: Workspace) -> None:
    """A later repeat tests the first one's rows, so it needs only their order."""
    first = np.concatenate([split.held_out for split in workspace.splits])
    order = first.argsort()
    for split in chain(*workspace.repeats[1:]):
        ledger.put(split.name, {"place": order[first[order].searchsorted(split.held_out)].astype(np.int32)})


def adopt_name(ledger: Ledger, stored: Manifest, name: str) -> Manifest:
    """Make a copied or renamed experiment one of its own, so that it never writes into the original's runs."""
    if stored.settings.name == name:
        return stored
    renamed = stored.model_copy(
        update={"settings": stored.settings.model_copy(update={"name": check_name(name)})}
    )
    ledger.put_manifest(renamed := with_identity(renamed))
    return renamed


def note_upgrades(ledger: Ledger, versions: Mapping[str, str]) -> dict[str, str]:
    """Keep each version that trains part of an experiment begun under another. Returns the new ones."""
    stored = ledger.manifest
    assert stored is not None
    known = {name: listed.split(" then ") for name, listed in stored.versions.items()}
    new = {name: version for name, version in versions.items() if version not in known.get(name, [])}
    if new:
        listed = {name: " then ".join([*known.get(name, []), new[name]]) for name in new}
        ledger.put_manifest(stored.model_copy(update={"versions": stored.versions | listed}))
    return new


def _require_same(stored: Manifest, current: Manifest) -> None:
    name = current.settings.name
    if (stored.own_study, stored.sweep is None) != (current.own_study, current.sweep is None):
        made_by = "a study of your own" if stored.own_study else "`sweep`" if stored.sweep else "`run`"
        raise WorkbenchError(f"The experiment {name!r} exists, and came from {made_by}. Use another --name.")
    for before_loss, loss in zip(stored.losses, current.losses, strict=False):
        # Other ranges are probed at other points, and get a message of their own below.
        if stored.settings.ranges == current.settings.ranges and before_loss.was_edited(loss):
            raise WorkbenchError(
                f"You edited {loss.class_name} after the experiment {name!r} was trained on it. Give a new name=, or "
                "undo the edit."
            )
    if current.selection and not stored.selection and stored.versions["ks-workbench"] != __version__:
        raise WorkbenchError(
            f"The experiment {name!r} was begun by an earlier version, which chose features by other rules. It still "
            "opens, reports and scores. To train, use a new --name."
        )
    before, now = decisive(stored), decisive(current)
    changed = [key for key in {**before, **now} if before.get(key) != now.get(key)]
    if not changed and _layout(stored) == _layout(current):
        return
    began = stored.versions["ks-workbench"].partition(" ")[0]
    if not changed or (began != __version__ and ("data" in changed or _layout(stored) != _layout(current))):
        raise WorkbenchError(
            f"The experiment {name!r} was begun by version {began} with other data, arms or splits than this "
            f"command gives. It still opens, reports and scores. To train, use a new --name."
        )
    if "data" in changed:
        for values, manifest in ((before, stored), (now, current)):
            settings = manifest.settings.stored()
            values.update({key: settings.get(key) for key in Reading.model_fields}, rows=manifest.data.rows)
        if reasons := [key for key in ("rows", *Reading.model_fields) if before[key] != now[key]]:
            changed = [*(key for key in changed if key != "data"), *reasons]
    shown = (
        ["losses"]
        if "losses" in changed
        else [key for key in changed if not key.startswith("searched.")] or changed
    )
    titles = {"data": "the data's fingerprint", "incumbent": "the incumbent's fingerprint"}
    differences = "; ".join(
        f"{titles.get(key, key)} was {before.get(key)} and is now {now.get(key)}"
        for key in dict.fromkeys(shown)
    )
    raise WorkbenchError(
        f"The experiment {name!r} exists with other data or settings: {differences}. "
        f"Use --name to start a new one, or restore the old values to resume."
    )


def _layout(manifest: Manifest) -> tuple[Any, ...]:
    """What a release makes of the data and the settings. Another release may make something else of them."""
    splits = [
        split.model_dump(exclude={"bad_rates", "outcomes", "development_period", "held_out_period"})
        for split in manifest.splits
    ]
    return [arm.name for arm in manifest.arms], manifest.sweep, splits, manifest.data.special_codes
