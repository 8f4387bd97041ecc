"""The arms of an experiment. Everything else iterates over this plan, and spells no arm's name."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..config.settings import USUAL_CORRELATION, Boosting, Experiment, ReasonSettings
from ..errors import WorkbenchError, suggest
from ..learners.base import Constraints, Learner, Recipe
from ..learners.registry import LEARNERS, booster_named, learners_with, require_used
from ..losses.base import Loss, parameters
from ..losses.registry import as_loss, name_of
from ..scoring.names import Columns
from ..search.space import Space, control_space, loss_spaces, make_recipe
from ..store.manifest import ArmInfo, Role


@dataclass(frozen=True)
class Arm:
    """One model of the comparison."""

    name: str
    role: Role
    learner: str
    description: str
    shared: Recipe
    """The settings that it starts from, with its loss."""
    refit: bool
    """Whether one member on all the development rows scores, in place of the folds' average."""
    loss_name: str | None = None
    space: Space | None = None
    """What its study searches. An arm without one trains at `params`."""
    params: Mapping[str, Any] = field(default_factory=dict)

    @property
    def loss(self) -> Loss | None:
        """None is plain BCE."""
        return self.shared.loss

    @property
    def on_shared_booster(self) -> bool:
        """Whether it trains on the booster and bins that the verdict's arms share."""
        return self.role in ("baseline", "control", "default", "tuned")

    @property
    def info(self) -> ArmInfo:
        """What is stored about it."""
        ranges = dict(self.space.ranges) if self.space else {}
        return ArmInfo(
            name=self.name,
            role=self.role,
            learner=self.learner,
            description=self.description,
            loss=self.loss_name,
            ranges=ranges,
        )

    def recipe(self, params: Mapping[str, Any]) -> Recipe:
        """What these parameters train. The studies' reference trials are the baseline itself, trained only once."""
        first = self.space is not None and not self.space.is_fixed and params in self.space.first_trials
        if first and self.space is not None and (self.role == "control" or self.space.is_plain_bce(params)):
            return replace(self.shared, loss=None)
        return make_recipe(self.shared, params)

    def training_key(self, params: Mapping[str, Any]) -> str:
        """Equal for two arms' parameters only if they train the same members."""
        recipe = self.recipe(params)
        loss = None
        if recipe.loss is not None:  # Its other fields are the same wherever its name is.
            numbers = {
                name: own for name, own in parameters(recipe.loss).items() if isinstance(own, int | float)
            }
            loss = self.loss_name, numbers
        settings = recipe.boosting.model_dump(), recipe.options.model_dump(), recipe.class_weight
        return json.dumps([self.learner, self.on_shared_booster, loss, *settings])


def make_plan(experiment: Experiment, given: Sequence[Any]) -> list[Arm]:
    """The arms, in the order that reports show them. Every setting that concerns them is checked here.

    Args:
        experiment: the settings.
        given: the losses, as names or objects.
    """
    if not given or (len(given) > 1 and not experiment.has_studies):
        raise WorkbenchError("loss: give one or more, such as ks, or else none alone.")
    losses, booster = (
        [as_loss(one) for one in given if experiment.has_studies],
        booster_named(experiment.booster),
    )
    require_used(experiment.boosting, booster)
    shared = Recipe(
        experiment.boosting,
        options=booster.Options.of(**experiment.booster_options),
        constraints=constraints_of(experiment, booster),
    )
    control = control_space(experiment, booster, shared)

    def boosted(name: str, role: Role, on: str, loss: Loss | None = None, **rest: Any) -> Arm:
        description = f"{booster.kind} on {on}"
        return Arm(
            name, role, experiment.booster, description, replace(shared, loss=loss), experiment.refit, **rest
        )

    arms = [boosted("bce", "baseline", "BCE")]
    if experiment.has_studies:
        arms.append(boosted("bce_tuned", "control", "BCE, with tuned settings", space=control))
    # No challenger could ship in a table's place.
    for name in () if booster.is_table else learners_with("challenger"):
        own = replace(shared, options=LEARNERS[name].Options.of())
        arms.append(Arm(name, "challenger", name, LEARNERS[name].description, own, experiment.refit))
    if shared.constraints or experiment.boosting.monotone:
        arms.append(_yardstick(experiment, booster))
    for name in learners_with("incumbent") if experiment.incumbent else ():
        arms.append(
            Arm(name, "incumbent", name, LEARNERS[name].description, Recipe(Boosting.of()), refit=False)
        )
    for loss, space in zip(losses, loss_spaces(experiment, losses, control, shared), strict=True):
        name, proxy = name_of(loss), f"the {name_of(loss)} proxy"
        defaults = {key: getattr(loss, key) for key in (*space.ranges, *loss.plain_bce) if hasattr(loss, key)}
        arms += [
            boosted(
                f"{name}_default",
                "default",
                f"{proxy}, at its default weights",
                loss,
                loss_name=name,
                params=defaults,
            ),
            boosted(
                f"{name}_tuned", "tuned", f"{proxy}, at its best weights", loss, loss_name=name, space=space
            ),
        ]
    titles = [arm.name.casefold() for arm in arms]
    if twice := [title for title in titles if titles.count(title) > 1]:
        raise WorkbenchError(
            f"Two arms would be called {twice[0]!r}. Give each loss once, and each a `name` of its own."
        )
    require_policy_to_fit(experiment, [arm.name for arm in arms])
    return arms


def constraints_of(experiment: Experiment, booster: type[Learner]) -> Constraints:
    """Those that the user has given, or else the booster's own. Chosen features follow their trends by default."""
    most, required = experiment.max_features or booster.constraints.max_features, experiment.require or ()
    for name in ("require", "max_correlation"):
        if getattr(experiment, name) and not most:
            raise WorkbenchError(
                f"{name} would do nothing, since every feature is used. Give --max-features or --booster scorecard."
            )
    if most and len(required) > most:
        raise WorkbenchError(
            f"require lists {len(required)} features, and the model may have {most}. Raise max_features."
        )
    find_directions = experiment.monotone == "auto" if experiment.monotone else bool(most)
    return Constraints(most, find_directions, experiment.max_correlation or USUAL_CORRELATION, required)


def _yardstick(experiment: Experiment, booster: type[Learner]) -> Arm:
    """What `bce` would be with no constraint, to measure the price of the policy."""
    learner, boosting, refit = experiment.booster, experiment.boosting, experiment.time is not None
    if booster.is_table:
        learner, boosting = Experiment.model_fields["booster"].default, Boosting.of()
    free = boosting.model_copy(update={"monotone": {}, "extra_trees": False if refit else "alternate"})
    recipe = Recipe(
        free, options=LEARNERS[learner].Options.of(**{} if booster.is_table else experiment.booster_options)
    )
    return Arm(
        "unconstrained",
        "yardstick",
        learner,
        f"{LEARNERS[learner].kind} on BCE, with no constraint",
        recipe,
        refit,
    )


def require_policy_to_fit(experiment: Experiment, arms: Sequence[str]) -> None:
    """Refuse a `ship` that names no arm, and points where there are none."""
    if experiment.ship is not None and experiment.ship not in arms:
        raise WorkbenchError(f"--ship: there is no arm {experiment.ship!r}. {suggest(experiment.ship, arms)}")
    if experiment.cutoff_points is not None and not booster_named(experiment.booster).is_table:
        raise WorkbenchError(
            "--cutoff-points needs a scorecard, as only that has points. Give --cutoff a PD."
        )


def require_features(reasons: ReasonSettings | None, features: Sequence[str]) -> None:
    """Refuse [reasons] that name something other than a feature."""
    columns = Columns(features)
    for name in (*reasons.wording, *reasons.exclude) if reasons else ():
        columns.require(name, "reasons, among the features")
