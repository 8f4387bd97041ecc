"""The built-in losses, and the name that any loss's arms take."""

import re
from typing import Any

from ..errors import WorkbenchError, suggest
from .auc import AUCLoss
from .base import Loss
from .focal import FocalLoss
from .foreign import adopted
from .ks_focused import KSFocusedLoss
from .smooth_ks import SmoothKSLoss

BUILT_IN: dict[str, type[Loss]] = {
    "ks": KSFocusedLoss,
    "focal": FocalLoss,
    "smooth_ks": SmoothKSLoss,
    "auc": AUCLoss,
}


def as_loss(given: Any) -> Loss:
    """A built-in loss by its name, or the user's own after a check of its type."""
    if isinstance(given, str):
        if given.casefold() not in BUILT_IN:
            raise WorkbenchError(f"--loss: there is no loss {given!r}. {suggest(given, [*BUILT_IN, 'none'])}")
        return BUILT_IN[given.casefold()]()
    if not isinstance(given, Loss | type) and hasattr(given, "gradient") and hasattr(given, "hessian"):
        return adopted(given)
    if not isinstance(given, Loss) or "__dataclass_fields__" not in vars(type(given)):
        raise WorkbenchError(
            "loss must be a built-in loss's name, an instance of a @dataclass(frozen=True) subclass of "
            "workbench.Loss, or an object with gradient(y, p) and hessian(y, p)."
        )
    return given


def name_of(loss: Loss) -> str:
    """The name that a loss was given; or else its built-in name, or its class's."""
    name = getattr(loss, "name", None)
    if isinstance(name, str) and name and name != KSFocusedLoss.name:
        return re.sub(r"[^\w-]+", "_", name)[:40]
    return next((name for name, kind in BUILT_IN.items() if type(loss) is kind), type(loss).__name__)
