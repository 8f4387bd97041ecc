"""From a caller's request to a checked Workspace, before anything is written."""

from typing import Any

from ..config.settings import Experiment
from ..config.sources import Request, resolve
from ..data.load import load_dataset
from ..data.splits import make_splits, with_split_settings
from ..learners.prepared import monotone_directions
from .plan import make_plan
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
    trials = max(experiment.trials, *(arm.space.fewest_trials for arm in arms if arm.space))
    experiment = with_split_settings(experiment, dataset).model_copy(update={"trials": trials})
    return Workspace(dataset, make_splits(dataset, experiment), experiment, arms)


def _with_dependent_defaults(experiment: Experiment) -> Experiment:
    """A refit is one booster, so the folds that choose its rounds and calibrate it must be of its kind."""
    boosting = experiment.boosting
    if not experiment.refit or boosting.extra_trees != "alternate":
        return experiment
    return experiment.model_copy(update={"boosting": boosting.model_copy(update={"extra_trees": False})})
