"""What each study searches, and the recipe that a point in it stands for."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from ..config import LIGHTGBM_ONLY, Boosting, Experiment
from ..errors import WorkbenchError, suggest
from ..losses.base import Loss
from ..losses.ks_focused import KSFocusedLoss
from ..models.boosters import Recipe

_BOOSTER_RANGES: dict[str, Any] = {
    "learning_rate": (0.04, 0.2, "log"),
    "num_leaves": (3, 40, "log"),
    "lambda_l2": (0.1, 100.0, "log"),
    "feature_fraction": (0.15, 1.0, "log"),
}
_OWN_RANGES: dict[str, dict[str, Any]] = {
    "lightgbm": {"min_data_in_leaf": (5, 200, "log"), "extra_trees": (False, True)},
    "xgboost": {"min_child_weight": (0.1, 30.0, "log")},
}
_CLASS_WEIGHT = {"class_weight": (1.0, 4.0, "log")}
_WHOLE = ("num_leaves", "max_depth", "min_data_in_leaf")
_SEARCHABLE = {*_BOOSTER_RANGES, *_WHOLE, "min_child_weight", "bagging_fraction", "extra_trees"}


@dataclass(frozen=True)
class Range:
    """Its type follows `low`: a float, a whole number, or a switch."""

    low: float
    high: float
    log: bool = False

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Space:
    ranges: Mapping[str, Range]
    first_trials: list[dict[str, Any]]
    """Points that are always tried, inside the ranges or not."""

    def holds(self, params: Mapping[str, Any]) -> bool:
        return all(params[name] in bounds for name, bounds in self.ranges.items())


def make_spaces(experiment: Experiment, loss: Loss) -> dict[str, Space]:
    """The two studies' spaces, by the arm that each feeds. Every range is checked here, before training."""
    booster_ranges = _BOOSTER_RANGES | _OWN_RANGES[experiment.booster]
    searchable = _SEARCHABLE - set(LIGHTGBM_ONLY if experiment.booster == "xgboost" else ())
    control = _ranges(
        booster_ranges | _CLASS_WEIGHT,
        experiment.control_ranges,
        searchable | {"class_weight"},
        "control_ranges",
    )
    own = {name for name, value in parameters(loss).items() if isinstance(value, int | float)}
    proxy = _ranges(loss.ranges, experiment.ranges, own, "ranges")
    if not proxy:
        raise WorkbenchError(f"{type(loss).__name__} has nothing to tune. Give it `ranges`.")
    if (
        isinstance(loss, KSFocusedLoss)
        and "bandwidth" in experiment.ranges
        and not proxy["focus_weight"].high
    ):
        raise WorkbenchError("ranges.bandwidth would do nothing while focus_weight is 0. Remove it.")
    if experiment.joint:
        proxy |= {name: bounds for name, bounds in control.items() if name != "class_weight"}

    start = experiment.boosting.model_dump() | {"class_weight": 1.0} | parameters(loss)
    start["min_child_weight"] = _or(
        start["min_child_weight"], 1.0 if experiment.booster == "xgboost" else 1e-3
    )
    depth = (
        math.ceil(math.log2(start["num_leaves"])) if experiment.booster == "xgboost" else start["num_leaves"]
    )
    start["max_depth"] = _or(start["max_depth"], depth)
    default = {name: start[name] for name in (*proxy, *loss.plain_bce)}
    spaces = {
        "ks_tuned": Space(proxy, [default, default | dict(loss.plain_bce)] if loss.plain_bce else [default]),
        "bce_tuned": Space(control, [{name: start[name] for name in control}]),
    }
    for arm, space in spaces.items():
        for name, bounds in space.ranges.items():
            for end in (bounds.low, bounds.high):
                try:
                    make_recipe(experiment.boosting, loss if arm == "ks_tuned" else None, {name: end})
                except WorkbenchError as error:
                    raise WorkbenchError(f"The range of {name} reaches {end}, but {error}") from None
    return spaces


def make_recipe(boosting: Boosting, loss: Loss | None, params: Mapping[str, Any]) -> Recipe:
    own = {name: params[name] for name in (parameters(loss) if loss else ()) if name in params}
    rest = {name: value for name, value in params.items() if name not in own}
    if (class_weight := rest.pop("class_weight", 1.0)) <= 0:
        raise WorkbenchError("class_weight must be above 0.")
    tuned = Boosting.of(**boosting.model_dump() | rest)
    return Recipe(tuned, dataclasses.replace(loss, **own) if loss else None, class_weight)


def parameters(loss: Loss) -> dict[str, Any]:
    return {field.name: getattr(loss, field.name) for field in dataclasses.fields(loss)}


def _fits(value: Any, kind: type) -> bool:
    if kind is bool or isinstance(value, bool):
        return type(value) is kind
    return isinstance(value, Integral if kind is int else Real) and math.isfinite(value)


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


def _ranges(
    defaults: Mapping[str, Any], given: Mapping[str, Any], known: set[str], table: str
) -> dict[str, Range]:
    ranges = {}
    for name, written in {**defaults, **given}.items():
        if name not in known:
            raise WorkbenchError(f"{table}: {name!r} cannot be searched. {suggest(name, sorted(known))}")
        parts = list(written) if isinstance(written, list | tuple) else [written, written]
        log = parts[2:] == ["log"]
        kind: type = bool if name == "extra_trees" else int if name in _WHOLE else float
        if len(parts) != 2 + log or not all(_fits(end, kind) for end in parts[:2]):
            raise WorkbenchError(
                f'{table}.{name} must be [low, high], [low, high, "log"] or one fixed value, '
                f"all of type {kind.__name__}, not {written!r}."
            )
        if parts[0] > parts[1] or (log and parts[0] <= 0):
            raise WorkbenchError(
                f"{table}.{name} needs low ≤ high, and low above 0 on a log scale. Correct it."
            )
        ranges[name] = Range(kind(parts[0]), kind(parts[1]), log)
    return ranges
