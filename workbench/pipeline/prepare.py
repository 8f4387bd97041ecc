"""From a caller's arguments to a checked Workspace, before anything is written."""

from typing import Any

from ..data.load import load_dataset
from ..data.splits import make_splits
from ..errors import WorkbenchError
from ..losses.base import Loss
from ..losses.ks_focused import KSFocusedLoss
from ..models.training import monotone_directions
from ..tuning.space import make_spaces
from .settings import resolve
from .tasks import Workspace


def prepare(source: Any, loss: Loss | None = None, **options: Any) -> Workspace:
    experiment, data, test = resolve(source, options)
    loss = KSFocusedLoss() if loss is None else loss
    if not isinstance(loss, Loss) or "__dataclass_fields__" not in vars(type(loss)):
        raise WorkbenchError(
            "loss must be an instance of a @dataclass(frozen=True) subclass of workbench.Loss."
        )
    make_spaces(experiment, loss)  # A bad range is reported before a large file is read.
    dataset = load_dataset(data, experiment, test)
    monotone_directions(dataset.features, experiment.boosting.monotone)
    return Workspace(dataset, make_splits(dataset, experiment), experiment, loss)
