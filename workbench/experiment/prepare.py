"""From a caller's request to a checked Workspace, before anything is written."""

from typing import Any

from ..config.settings import Boosting, Experiment
from ..config.sources import Request, resolve
from ..data.load import load_dataset
from ..data.splits import make_splits, with_split_settings
from ..learners.prepared import monotone_directions
from ..learners.registry import booster_named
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
    monotone_directions(dataset.features, experiment.boosting.monotone)
    require_features(experiment.reasons, [feature.name for feature in dataset.features])
    trials = max(experiment.trials, *(arm.space.fewest_trials for arm in arms if arm.space))
    experiment = with_split_settings(experiment, dataset).model_copy(update={"trials": trials})
    return Workspace(dataset, make_splits(dataset, experiment), experiment, arms)


def _with_dependent_defaults(experiment: Experiment) -> Experiment:
    """Spell out what follows from other settings, so that the stored ones give the same experiment again."""
    booster = booster_named(experiment.booster)
    usual, boosting = Boosting.of(), experiment.boosting
    if any(
        constraints_of(experiment, booster)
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
    fixed = {name: getattr(boosting, name) for name in booster.ranges if name in given}
    return experiment.model_copy(
        update={"boosting": boosting, "control_ranges": fixed | experiment.control_ranges}
    )
