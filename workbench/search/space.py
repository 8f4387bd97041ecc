"""What a study searches, and the recipe that a point in it stands for."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from ..config.settings import Boosting, Experiment
from ..errors import WorkbenchError, listing, suggest
from ..learners.base import Learner, Recipe
from ..losses.base import Loss, parameters
from ..losses.ks_focused import KSFocusedLoss
from ..store.manifest import Range

_CLASS_WEIGHT = {"class_weight": (1.0, 4.0, "log")}
_NOT_SEARCHABLE = {"max_levels", "max_bin", "max_rounds", "patience", "monotone"}
"""The rows are prepared by these once, or they end a fit."""

CALIBRATION_OBJECTIVE = "val_raw_calibration_error"
"""The second objective of a Pareto study."""


@dataclass(frozen=True)
class Space:
    """A study's ranges, and the points that it always tries first, inside the ranges or not."""

    ranges: Mapping[str, Range]
    first_trials: list[dict[str, Any]]
    plain_bce: Mapping[str, float] = field(default_factory=dict)
    """The values that make the study's loss plain BCE. Such a trial is only a reference."""

    @property
    def is_fixed(self) -> bool:
        """Whether the ranges leave one point, so that there is nothing to search."""
        return all(bounds.low == bounds.high for bounds in self.ranges.values())

    @property
    def fewest_trials(self) -> int:
        """How many trials it takes to reach one that can win."""
        return 1 + next(
            (at for at, point in enumerate(self.first_trials) if self.can_win(point)), len(self.first_trials)
        )

    def holds(self, params: Mapping[str, Any]) -> bool:
        """Whether a point is inside the ranges."""
        return all(params[name] in bounds for name, bounds in self.ranges.items())

    def is_plain_bce(self, params: Mapping[str, Any]) -> bool:
        """Whether a point turns the loss into BCE."""
        return bool(self.plain_bce) and all(params.get(name) == off for name, off in self.plain_bce.items())

    def can_win(self, params: Mapping[str, Any]) -> bool:
        """Whether a trial at this point may become the tuned arm."""
        return self.holds(params) and not self.is_plain_bce(params)


def control_space(experiment: Experiment, booster: type[Learner], shared: Recipe) -> Space:
    """The booster settings that the control searches. Its first trial is the shared settings, unless all are fixed."""
    start = booster.defaults(shared.boosting) | shared.boosting.model_dump(exclude_none=True)
    start |= shared.options.model_dump(include=set(booster.ranges)) | {"class_weight": 1.0}
    kinds = {
        name: type(value) for name, value in start.items() if name not in (*_NOT_SEARCHABLE, *booster.ignored)
    }
    kinds |= {"extra_trees": bool} if "extra_trees" in kinds else {}
    written = {**booster.ranges, **_CLASS_WEIGHT, **experiment.control_ranges}
    if written.get("extra_trees") == "alternate" == experiment.boosting.extra_trees:
        del written["extra_trees"]  # It is fixed between off and on, which no range can say.
    ranges = _ranges(written, kinds, "control_ranges")
    for name, bounds in ranges.items():
        if isinstance(start[name], str) and bounds.low != bounds.high:
            ranges[name] = dataclasses.replace(bounds, between=str(start[name]))
    space = Space(ranges, [{name: start[name] for name in ranges}])
    return _checked(_only_point_first(space), shared)


def loss_spaces(
    experiment: Experiment, losses: Sequence[Loss], control: Space, shared: Recipe
) -> list[Space]:
    """Each loss's space. An entry of [ranges] applies to every loss that has that parameter."""
    _ranges(experiment.ranges, {name: float for loss in losses for name in _numbers_of(loss)}, "ranges")
    return [_loss_space(experiment, loss, control, shared) for loss in losses]


def make_recipe(shared: Recipe, params: Mapping[str, Any]) -> Recipe:
    """The shared recipe with `params` put in: each in the loss, the learner's own options, or else [boosting]."""
    rest = dict(params)

    def taken(names: Iterable[str]) -> dict[str, Any]:
        return {name: rest.pop(name) for name in names if name in rest}

    loss = dataclasses.replace(shared.loss, **taken(parameters(shared.loss))) if shared.loss else None
    options = type(shared.options).of(**dict(shared.options) | taken(type(shared.options).model_fields))
    if (class_weight := rest.pop("class_weight", 1.0)) <= 0:
        raise WorkbenchError("class_weight must be above 0.")
    boosting = Boosting.of(**shared.boosting.model_dump() | rest) if rest else shared.boosting
    return dataclasses.replace(
        shared, boosting=boosting, loss=loss, class_weight=class_weight, options=options
    )


def _numbers_of(loss: Loss) -> list[str]:
    return [name for name, value in parameters(loss).items() if isinstance(value, int | float)]


def _loss_space(experiment: Experiment, loss: Loss, control: Space, shared: Recipe) -> Space:
    given = {name: written for name, written in experiment.ranges.items() if name in _numbers_of(loss)}
    ranges = _ranges({**loss.ranges, **given}, dict.fromkeys(_numbers_of(loss), float), "ranges")
    if not ranges:
        raise WorkbenchError(
            f"{type(loss).__name__} has nothing to tune. Give `ranges` for any of {listing(_numbers_of(loss))}. One "
            "value there keeps it fixed."
            if _numbers_of(loss)
            else f"{type(loss).__name__} has nothing to tune. Give it a parameter, and `ranges` for that."
        )
    unfocused = isinstance(loss, KSFocusedLoss) and not ranges["focus_weight"].high
    if unfocused and "bandwidth" in given and ranges["bandwidth"].low < ranges["bandwidth"].high:
        raise WorkbenchError("ranges.bandwidth would do nothing while focus_weight is 0. Remove it.")
    if loss.plain_bce and all(ranges.get(name) == Range(off, off) for name, off in loss.plain_bce.items()):
        raise WorkbenchError(
            f"These ranges make {type(loss).__name__} plain BCE, which would be compared with itself. "
            f"Let one of {', '.join(loss.plain_bce)} differ."
        )
    if experiment.joint:
        ranges |= {name: bounds for name, bounds in control.ranges.items() if name not in _CLASS_WEIGHT}
    start = control.first_trials[0] | parameters(loss)
    default = {name: start[name] for name in (*ranges, *loss.plain_bce)}
    first_trials = [default, default | dict(loss.plain_bce)] if loss.plain_bce else [default]
    return _checked(
        _only_point_first(Space(ranges, first_trials, loss.plain_bce)), dataclasses.replace(shared, loss=loss)
    )


def _only_point_first(space: Space) -> Space:
    """If the ranges leave one point, that is the study's one trial."""
    if not space.is_fixed:
        return space
    return dataclasses.replace(space, first_trials=[{name: own.low for name, own in space.ranges.items()}])


def _checked(space: Space, shared: Recipe) -> Space:
    for name, bounds in space.ranges.items():
        for end in (bounds.low, bounds.high):
            try:
                make_recipe(shared, {name: end})
            except WorkbenchError as error:
                raise WorkbenchError(f"The range of {name} reaches {end}, but {error}") from None
    return space


def _fits(value: Any, kind: type) -> bool:
    if kind is bool or isinstance(value, bool):
        return type(value) is kind
    return isinstance(value, Integral if kind is int else Real) and math.isfinite(value)


def _ranges(given: Mapping[str, Any], kinds: Mapping[str, type], table: str) -> dict[str, Range]:
    """Ranges as they are written, checked against the type of each name that may be searched."""
    ranges = {}
    for name, written in given.items():
        if name not in kinds:
            raise WorkbenchError(f"{table}: {name!r} cannot be searched. {suggest(name, sorted(kinds))}")
        parts = list(written) if isinstance(written, list | tuple) else [written, written]
        log = parts[2:] == ["log"]
        kind = kinds[name]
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
