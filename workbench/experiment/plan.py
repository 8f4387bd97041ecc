"""The arms of an experiment. Everything else iterates over this plan, and spells no arm's name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..config.settings import Boosting, Experiment
from ..errors import WorkbenchError, suggest
from ..learners.base import Recipe
from ..learners.registry import LEARNERS, booster_named, learners_with, require_used
from ..losses.base import Loss
from ..losses.registry import as_loss, name_of
from ..search.space import Space, control_space, loss_spaces, make_recipe
from ..store.manifest import ArmInfo, Role


@dataclass(frozen=True)
class Arm:
    """One model of the comparison."""

    name: str
    role: Role
    learner: str
    description: str
    loss: Loss | None = None
    """None is plain BCE."""
    loss_name: str | None = None
    space: Space | None = None
    """What its study searches. An arm without one trains at `params`."""
    params: Mapping[str, Any] = field(default_factory=dict)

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

    def recipe(self, boosting: Boosting, params: Mapping[str, Any]) -> Recipe:
        """What these parameters train. The studies' reference trials are the baseline itself, trained only once."""
        if self.space is None or self.space.is_fixed or params not in self.space.first_trials:
            return make_recipe(boosting, self.loss, params)
        reference = self.role == "control" or self.space.is_plain_bce(params)
        return Recipe(boosting) if reference else make_recipe(boosting, self.loss, params)


def make_plan(experiment: Experiment, given: Sequence[Any]) -> list[Arm]:
    """The arms, in the order that reports show them. Every setting that concerns them is checked here.

    Args:
        experiment: the settings.
        given: the losses, as names or objects.
    """
    booster, losses = experiment.booster, [as_loss(one) for one in given]
    require_used(experiment.boosting, booster_named(booster))
    names = [name_of(loss) for loss in losses]
    kind = LEARNERS[booster].kind
    control = control_space(experiment, LEARNERS[booster])
    arms = [
        Arm("bce", "baseline", booster, f"{kind} on BCE"),
        Arm("bce_tuned", "control", booster, f"{kind} on BCE, with tuned settings", space=control),
    ]
    others: dict[Role, bool] = {"challenger": True, "incumbent": experiment.incumbent is not None}
    for role in (role for role, wanted in others.items() if wanted):
        arms += [Arm(name, role, name, LEARNERS[name].description) for name in learners_with(role)]
    for name, loss, space in zip(names, losses, loss_spaces(experiment, losses, control), strict=True):
        defaults = {key: getattr(loss, key) for key in (*space.ranges, *loss.plain_bce) if hasattr(loss, key)}
        arms += [
            Arm(
                f"{name}_default",
                "default",
                booster,
                f"{kind} on the {name} proxy, at its default weights",
                loss,
                name,
                params=defaults,
            ),
            Arm(
                f"{name}_tuned",
                "tuned",
                booster,
                f"{kind} on the {name} proxy, at its best weights",
                loss,
                name,
                space,
            ),
        ]
    titles = [arm.name.casefold() for arm in arms]
    if not losses:
        raise WorkbenchError("loss: give at least one, such as ks.")
    if twice := [title for title in titles if titles.count(title) > 1]:
        raise WorkbenchError(
            f"Two arms would be called {twice[0]!r}. Give each loss once, and each a `name` of its own."
        )
    require_arm_to_ship(experiment.ship, [arm.name for arm in arms])
    return arms


def require_arm_to_ship(name: str | None, arms: Sequence[str]) -> None:
    """Refuse a `ship` that names no arm."""
    if name is not None and name not in arms:
        raise WorkbenchError(f"--ship: there is no arm {name!r}. {suggest(name, arms)}")
