"""The learners, by name. Each imports its library only when it trains."""

from ..config.settings import Boosting
from ..errors import WorkbenchError
from .base import Learner
from .incumbent import Incumbent
from .lightgbm import LightGBM
from .logistic import Logistic
from .scorecard import Scorecard
from .xgboost import XGBoost

LEARNERS: dict[str, type[Learner]] = {
    "lightgbm": LightGBM,
    "xgboost": XGBoost,
    "scorecard": Scorecard,
    "logistic": Logistic,
    "incumbent": Incumbent,
}


def learners_with(role: str) -> list[str]:
    """The names of the learners that have this role."""
    return [name for name, learner in LEARNERS.items() if learner.role == role]


def booster_named(name: str) -> type[Learner]:
    """The booster that --booster names."""
    if name not in learners_with("booster"):
        raise WorkbenchError(
            f"booster: it must be {' or '.join(map(repr, learners_with('booster')))}, not {name!r}."
        )
    return LEARNERS[name]


def require_used(boosting: Boosting, booster: type[Learner]) -> None:
    """Refuse a setting that this booster would ignore."""
    for name in booster.ignored:
        if boosting.changed(name) and getattr(boosting, name) is not False:
            raise WorkbenchError(
                f"{name} would do nothing with {booster.description}. Remove it, or use another booster."
            )
