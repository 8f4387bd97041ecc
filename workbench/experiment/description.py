"""Describing what an experiment is run on and with."""

import json
import platform
from dataclasses import asdict
from typing import Any

import numpy as np

from ..arrays import Array
from ..config.settings import POLICY, PRICING, Reading, flattened
from ..data.dataset import Dataset
from ..data.splits import Split
from ..learners.registry import LEARNERS
from ..losses.base import Loss, parameters
from ..losses.identity import behaviour_of
from ..losses.registry import BUILT_IN
from ..search.sampling import spread_out
from ..store.manifest import LossInfo, Manifest, SplitInfo, digest_of, digest_of_outcomes
from ..version import __version__, installed_version
from .plan import Arm
from .workspace import Workspace

# How a file is read shows in the data's fingerprint, the losses are compared whole, and more trials or repeats only
# extend a study. Missing codes also go into the model, even those that this data lacks.
_FREE_TO_CHANGE = {*Reading.model_fields, *POLICY, "data", "test", "name", "trials", "repeats", "loss"} - {
    "missing"
}


def describe(workspace: Workspace, own_study: bool = False) -> Manifest:
    """The manifest of the experiment as it is asked for now."""
    dataset, experiment = workspace.dataset, workspace.experiment
    losses = {arm.loss_name: arm for arm in workspace.arms if arm.loss_name}  # A tuned arm comes last.
    packages = (
        *(name for arm in workspace.arms for name in LEARNERS[arm.learner].packages),
        "numpy",
        "pandas",
        "scipy",
        "numba",
        "optuna",
        "mlflow",
    )
    manifest = Manifest(
        settings=type(experiment).of(**experiment.stored()),
        data=dataset.describe(),
        incumbent=dataset.incumbent.fingerprint if dataset.incumbent else None,
        outcomes=digest_of_outcomes(dataset.y),
        arms=[arm.info for arm in workspace.arms],
        losses=[describe_loss(arm) for arm in losses.values()],
        splits=[_describe_split(dataset, split) for split in workspace.splits],
        versions={"ks-workbench": __version__, "python": platform.python_version()}
        | {package: installed_version(package) for package in packages},
        own_study=own_study,
        selection=digest_of(json.dumps(dataset.orders).encode())
        if workspace.arms[0].shared.constraints
        else "",
    )
    return with_identity(manifest)


def origin_of(manifest: Manifest) -> str:
    """A digest of the rows and the settings that an experiment's trials are trained on."""
    return digest_of(json.dumps(decisive(manifest), sort_keys=True).encode())


def with_identity(manifest: Manifest) -> Manifest:
    """The manifest with the mark of its runs and studies. Another name, or an edited loss, gets another."""
    parts = (
        origin_of(manifest),
        manifest.settings.name,
        manifest.own_study,
        [own.behaviour for own in manifest.losses],
    )
    return manifest.model_copy(update={"identity": digest_of(json.dumps(parts).encode())})


def decisive(manifest: Manifest) -> dict[str, Any]:
    """What must not change while an experiment goes on, as flat keys."""
    free = _FREE_TO_CHANGE - set(PRICING if manifest.settings.aims_at_profit else ())
    # The usual judge is left out, so that a user's study from before there were others keeps its digest.
    free |= {"judge"} if manifest.settings.judge == "ks" else set()
    settings = {key: value for key, value in manifest.settings.stored().items() if key not in free}
    rest = {
        "data": manifest.data.fingerprint,
        "incumbent": manifest.incumbent,
        "losses": [loss.name for loss in manifest.losses],
        "loss": {loss.name: loss.model_dump(exclude={"built_in", "behaviour"}) for loss in manifest.losses},
        "searched": {
            arm.name: {key: asdict(bounds) for key, bounds in arm.ranges.items()} for arm in manifest.arms
        },
    }
    return flattened(
        settings | rest | ({"the labels' order": manifest.selection} if manifest.selection else {})
    )


def describe_loss(arm: Arm) -> LossInfo:
    """An arm's loss as it behaves now."""
    name, loss, behaviour = arm.loss_name, arm.loss, ""
    assert name is not None and loss is not None
    if type(loss) not in BUILT_IN.values():
        ranges = {
            key: own
            for key, own in (arm.space.ranges if arm.space else {}).items()
            if key in parameters(loss)
        }
        ends = [{key: end} for key, own in ranges.items() for end in (own.low, own.high)]
        behaviour = behaviour_of(loss, [*ends, *spread_out(ranges, 8)])
    return LossInfo(
        name=name,
        class_name=type(loss).__name__,
        params=json.loads(json.dumps(parameters(loss), default=str)),  # As they will be read back.
        built_in=name in BUILT_IN and loss == BUILT_IN[name](),
        plain_bce=dict(loss.plain_bce),
        formula=_probe(loss),
        behaviour=behaviour,
    )


def _describe_split(dataset: Dataset, split: Split) -> SplitInfo:
    time, held_out = dataset.time, split.held_out
    later = (
        time is not None
        and len(held_out)
        and time.values[held_out].min() > time.values[split.development].max()
    )
    rates = None
    if dataset.weight is not None and len(held_out):
        before, after = (
            np.average(dataset.y[rows], weights=dataset.weight[rows])
            for rows in (split.development, held_out)
        )
        rates = float(before), float(after)
    return SplitInfo(
        bad_rates=rates,
        name=split.name,
        development=len(split.development),
        development_bad=int(dataset.y[split.development].sum()),
        held_out=len(held_out),
        held_out_bad=int(dataset.y[held_out].sum()),
        inner_folds=len((split.sample or split).folds),
        searched=len(split.sample.rows) if split.sample else 0,
        purged=split.purged,
        untested=split.untested,
        left_out_of_folds=sum(fold.left_out for fold in split.folds),
        out_of_time=bool(later),
        development_period=time._replace(values=time.values[split.development]).span if time else None,
        held_out_period=time._replace(values=time.values[held_out]).span if time and len(held_out) else None,
        outcomes=digest_of_outcomes(dataset.y[held_out]),
        digest=digest_of(_bytes(held_out) + _bytes(dataset.y[held_out])),
    )


def _probe(loss: Loss) -> str:
    """Changes when the loss's formula is edited, though its name and parameters stay."""
    y, p = np.arange(12) % 3 == 0, np.linspace(0.05, 0.9, 12)
    return digest_of(
        " ".join(f"{value:.6g}" for value in (*loss.gradient(y, p), *loss.hessian(y, p))).encode()
    )


def _bytes(column: Array) -> bytes:
    return column.astype("<i8").tobytes()
