"""From a caller's request to a checked Workspace, before anything is written."""

from typing import Any

import numpy as np

from ..config.settings import Boosting, Experiment
from ..config.sources import Request, resolve
from ..data.dataset import Dataset
from ..data.load import load_dataset
from ..data.splits import make_splits, with_split_settings
from ..errors import WorkbenchError
from ..evaluation.judges import judge_of
from ..learners.layouts import require_filled
from ..learners.prepared import monotone_directions
from ..learners.registry import booster_named
from ..losses.foreign import ForeignLoss
from ..scoring.names import Columns, folded
from .plan import constraints_of, make_plan, require_features
from .workspace import Workspace


def prepare(source: Any, **options: Any) -> Workspace:
    """Read the data and plan a new experiment. It takes the arguments of `run`."""
    return prepare_request(resolve(source, options))


def prepare_request(request: Request) -> Workspace:
    """Read the data and plan the experiment."""
    experiment = _with_dependent_defaults(request.experiment)
    arms = make_plan(experiment, request.losses)  # A bad range is reported before a large file is read.
    dataset = load_dataset(request.data, experiment, request.test)
    _require_none_dropped(experiment)
    layouts = booster_named(experiment.booster).layouts(dataset, arms[0].shared)
    monotone_directions(dataset.features, experiment.boosting.monotone, layouts)
    for name in experiment.require or ():
        Columns(feature.name for feature in dataset.features).require(name, "require, among the features")
    require_features(experiment.reasons, [feature.name for feature in dataset.features])
    trials = max([experiment.trials, *(arm.space.fewest_trials for arm in arms if arm.space)])
    min_gain = _usual_gain(experiment, dataset) if experiment.min_gain is None else experiment.min_gain
    experiment = with_split_settings(experiment, dataset).model_copy(
        update={"trials": trials, "min_gain": min_gain}
    )
    workspace = Workspace(dataset, make_splits(dataset, experiment), experiment, arms)
    _require_weights_to_count(workspace)
    if layouts:
        require_filled(layouts, workspace.features, dataset, workspace.splits[-1].development)
    return workspace


def _require_none_dropped(experiment: Experiment) -> None:
    named = (
        *(experiment.require or ()),
        *experiment.boosting.monotone,
        *experiment.booster_options.get("bins", ()),
    )
    if dropped := [name for name in experiment.drop if folded(name) in map(folded, named)]:
        raise WorkbenchError(
            f"{dropped[0]!r} is dropped, so remove it from require, the directions and the bins too."
        )


def _require_weights_to_count(workspace: Workspace) -> None:
    """Another library's loss takes no weights, so they can be applied only if it is a sum over the rows."""
    if workspace.dataset.weight is None and workspace.splits[-1].sample is None:
        return
    for loss in (arm.loss for arm in workspace.arms):
        if isinstance(loss, ForeignLoss) and not loss.is_sum_over_rows:
            cure = "Leave out --weight"
            if workspace.dataset.weight is None:
                cure = f"A large table's search is weighted, so give search_rows={len(workspace.dataset.y)}"
            raise WorkbenchError(
                f"{type(loss).__name__} compares rows with each other and takes no weights, so it cannot train on "
                f"weighted rows. {cure}."
            )


def _usual_gain(experiment: Experiment, dataset: Dataset) -> float:
    """The judge's smallest worthwhile gain, in its unit."""
    judge, unit = judge_of(experiment.judge), 1.0
    if judge.kind == "bad_rate":
        unit = float(np.average(dataset.y, weights=dataset.weight))
    elif "margin_on_good" in dataset.prices and judge.kind == "profit":
        unit = float(dataset.prices["margin_on_good"].values[~dataset.y].mean())
    elif judge.kind == "profit":
        unit = float(experiment.margin_on_good or 0)
    return float(f"{judge.usual_gain * unit:.2g}")


def _with_dependent_defaults(experiment: Experiment) -> Experiment:
    """Spell out what follows from other settings, so that the stored ones give the same experiment again."""
    booster = booster_named(experiment.booster)
    usual, boosting = Boosting.of(), experiment.boosting
    if constraints_of(
        experiment, booster
    ):  # Each fold chooses for itself, so their average would break them.
        experiment = experiment.model_copy(update={"refit": True})
    # A refit is one booster, so the folds that choose its rounds and calibrate it must be of its kind.
    if experiment.refit:
        usual = Boosting.of(extra_trees=False)
        if boosting.extra_trees == "alternate":
            boosting = boosting.model_copy(update={"extra_trees": False})
    given = experiment.boosting.model_fields_set
    # Stored settings list every default, and fix none.
    if given >= usual.model_dump(exclude_none=True).keys():
        given = {name for name in given if getattr(boosting, name) != getattr(usual, name)}
    if not experiment.has_studies and experiment.control_ranges:
        raise WorkbenchError("control_ranges would do nothing with --loss none. Remove one of the settings.")
    fixed = {
        name: getattr(boosting, name) for name in booster.ranges if name in given and experiment.has_studies
    }
    options = booster.Options.of(**experiment.booster_options).model_dump(exclude_unset=True)
    return experiment.model_copy(
        update={
            "boosting": boosting,
            "booster_options": options,
            "control_ranges": fixed | experiment.control_ranges,
        }
    )
