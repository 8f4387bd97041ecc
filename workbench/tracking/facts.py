"""A run's name, tags, parameters and metrics. Each is true of that very run."""

import json
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import Any

from ..config.settings import POLICY
from ..learners.registry import LEARNERS
from ..scoring.model import Model
from ..store.manifest import Manifest, digest_of
from ..store.records import Record
from ..version import __version__

IDENTITY, KEY, FRAME, MODEL = "workbench.identity", "workbench.key", "workbench.axes", "workbench.model"


def mark_of(model: Model) -> str:
    """Tells a model from one with other PDs or another policy, so that a later run can find the run that made it."""
    card = model.card
    parts = (
        card.arm,
        asdict(model.calibrator),
        model.cutoff,
        card.cutoff_by,
        card.grades,
        asdict(card.reasons),
    )
    return digest_of(json.dumps(parts, default=list).encode())


def common_tags(manifest: Manifest) -> dict[str, str]:
    """What every run of the experiment has."""
    ours = {IDENTITY: manifest.identity, "fingerprint": manifest.data.fingerprint}
    return (manifest.settings.tags or {}) | ours | code_tags()


@cache
def code_tags() -> dict[str, str]:
    """This release, and the commit of the working folder if that is in a git repository."""
    tags = {"version": __version__}
    with suppress(OSError, subprocess.SubprocessError):
        found = subprocess.run(
            ["git", "rev-parse", "HEAD"], capture_output=True, text=True, check=True, timeout=10
        )
        tags["mlflow.source.git.commit"] = found.stdout.strip()
    return tags


def parent_params(manifest: Manifest) -> dict[str, str]:
    """The experiment's settings, without those that may change later, as a parameter cannot."""
    settings = {
        name: value
        for name, value in manifest.settings.stored().items()
        if name not in ("trials", "repeats", *POLICY)
    }
    # Column names stay out of the keys, which MLflow restricts to a few characters.
    shared = {f"shared.{name}": value for name, value in settings.pop("boosting").items()}
    return _texts(settings | shared | {"loss": [loss.name for loss in manifest.losses]})


def run_key(manifest: Manifest, record: Record, word: str = "trial") -> str:
    """What a trial's run is found by. A user's own trials go by their start, as two studies may share numbers."""
    if manifest.own_study and manifest.arm(record.arm).role == "tuned":
        return f"{record.split}/{word}/{record.arm}/{record.started}"
    return record.key


def metrics(record: Record) -> dict[str, float]:
    """A trial's metrics. A pruned one's have other names, since it might have ended far higher."""
    if record.state != "pruned":
        return record.metrics
    return {re.sub("^val_", "cut_short_", name): value for name, value in record.metrics.items()}


def title(manifest: Manifest, record: Record, word: str = "trial") -> str:
    """Such as "ks trial 7" or "fold-2 bce trial 3 (pruned)", or an arm's own name."""
    if record.kind == "arm":
        return record.arm
    arm = manifest.arm(record.arm)
    name = f"{arm.loss or manifest.named('baseline')[0]} {word} {record.number}"
    if manifest.sweep:
        off = manifest.losses[0].plain_bce
        weights = [f"{key} {value:g}" for key, value in record.params.items() if value != off.get(key)]
        name = ", ".join(weights) or arm.name
    elif word == "trial" and (reason := manifest.why_it_cannot_win(record)):
        name += f" ({reason})"
    if record.state != "complete":
        name += f" ({record.state})"
    return name if record.split == manifest.shipping else f"{record.split} {name}"


def tags(manifest: Manifest, record: Record) -> dict[str, str]:
    """A trial's or an arm's tags."""
    arm = manifest.arm(record.arm)
    own = {
        "kind": record.kind,
        "arm": arm.name,
        "split": record.split,
        "state": record.state,
        "learner": arm.learner,
    }
    own |= {"booster": arm.learner} if LEARNERS[arm.learner].role == "booster" else {}
    own |= {"loss": arm.loss or "BCE"} if arm.role != "incumbent" else {}
    own |= {"trial": str(record.number)} if arm.ranges else {}
    if record.reason:
        reason = " ".join(record.reason[:2000].split())
        own |= {"reason": reason, "mlflow.note.content": f"It failed because:\n\n    {reason}"}
    return common_tags(manifest) | own


def params(manifest: Manifest, record: Record) -> dict[str, str]:
    """A trial's searched values. A boosted arm also has the settings that it shares with the others."""
    arm = manifest.arm(record.arm)
    learner = LEARNERS[arm.learner]
    if record.kind == "trial" or learner.role != "booster":
        return _texts(record.params)
    if arm.role == "yardstick":
        return {}
    shared = manifest.settings.boosting.model_dump(exclude_none=True, exclude=set(learner.ignored))
    loss = (
        {name: value for name, value in manifest.loss_of(arm.name).params.items() if name != "name"}
        if arm.loss
        else {}
    )
    return _texts(shared | loss | record.params)


def by_round(record: Record) -> list[tuple[str, float, int]]:
    """The learning curves, as a name, a value and a step for each point."""
    points = (
        (name, getattr(check, name), check.rounds) for check in record.history for name in ("ks", "auc")
    )
    return [(f"val_{name}_by_round", value, rounds) for name, value, rounds in points if value is not None]


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(map(text, value))
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return {name[:250]: text(value)[:6000] for name, value in values.items() if value not in ([], {})}
