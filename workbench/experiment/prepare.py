"""From a caller's request to a checked Workspace, before anything is written."""

from contextlib import closing
from typing import Any

from ..config.settings import Experiment
from ..config.sources import Request, resolve
from ..data.load import load_dataset
from ..data.splits import make_splits, with_split_settings
from ..learners.prepared import monotone_directions
from ..store import LEDGER_FILE_NAME
from ..store.ledger import Ledger
from ..store.manifest import Manifest
from ..store.migration import FORMAT_1_DEFAULTS
from .plan import make_plan
from .workspace import Workspace


def prepare(source: Any, **options: Any) -> Workspace:
    """Read the data and plan a new experiment. It takes the arguments of `run`."""
    return prepare_request(resolve(source, options))


def prepare_request(request: Request, stored: Manifest | None = None) -> Workspace:
    """Read the data and plan the experiment. `stored` is its manifest, if it has begun."""
    format_1 = stored if stored is not None and stored.format_1 else None
    experiment = (
        _with_format_1_defaults(request.experiment)
        if format_1
        else _with_dependent_defaults(request.experiment)
    )
    # A bad range is reported before a large file is read.
    arms = make_plan(experiment, request.losses, format_1 is not None)
    dataset = load_dataset(request.data, experiment, request.test, format_1.data if format_1 else None)
    monotone_directions(dataset.features, experiment.boosting.monotone)
    trials = max(experiment.trials, *(arm.space.fewest_trials for arm in arms if arm.space))
    experiment = with_split_settings(experiment, dataset).model_copy(update={"trials": trials})
    splits = make_splits(dataset, experiment, format_1 is not None)
    return Workspace(dataset, splits, experiment, arms, format_1 is not None)


def stored_manifest(experiment: Experiment) -> Manifest | None:
    """The manifest in the experiment's folder, if anything has been trained there."""
    folder = experiment.out / experiment.name
    if not (folder / LEDGER_FILE_NAME).is_file():
        return None
    with closing(Ledger(folder)) as ledger:
        return ledger.manifest if next(ledger.records(), None) else None


def _with_dependent_defaults(experiment: Experiment) -> Experiment:
    """A refit is one booster, so the folds that choose its rounds and calibrate it must be of its kind."""
    boosting = experiment.boosting
    if not experiment.refit or boosting.extra_trees != "alternate":
        return experiment
    return experiment.model_copy(update={"boosting": boosting.model_copy(update={"extra_trees": False})})


def _with_format_1_defaults(experiment: Experiment) -> Experiment:
    given = experiment.boosting.model_dump(exclude_unset=True)
    boosting = experiment.boosting.model_copy(update=FORMAT_1_DEFAULTS["boosting"] | given)
    others = {key: getattr(experiment, key) or old for key, old in FORMAT_1_DEFAULTS.items()}
    return experiment.model_copy(update=others | {"boosting": boosting})
