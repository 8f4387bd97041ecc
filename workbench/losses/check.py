"""A finite-difference check for anyone's loss."""

import numpy as np

from ..errors import WorkbenchError
from .base import Loss

_STEP = 1e-6


def check_derivatives(
    loss: Loss, *, rows: int = 24, seed: int = 0, tolerance: float = 1e-4
) -> dict[str, float]:
    """Compare the gradient and Hessian with central differences, with and without sample weights.

    One probability moves at a time, since a loss may couple its rows.

    Args:
        loss: the loss to check.
        rows: how many random rows it is checked on.
        seed: picks those rows.
        tolerance: a relative error above this raises `WorkbenchError`.

    Returns:
        The largest relative error of the "gradient" and of the "hessian".
    """
    rng = np.random.default_rng(seed)
    y, p = np.arange(rows) % 3 == 0, rng.uniform(0.03, 0.97, rows)
    worst = {"gradient": 0.0, "hessian": 0.0}
    for case, w in (("without", np.ones(rows)), ("with", rng.uniform(0.5, 3, rows))):
        steps = list(enumerate(np.eye(rows) * _STEP))
        differences = {
            "gradient": [w.sum() * (loss(y, p + d, w) - loss(y, p - d, w)) for _, d in steps],
            "hessian": [loss.gradient(y, p + d, w)[i] - loss.gradient(y, p - d, w)[i] for i, d in steps],
        }
        for name, difference in differences.items():
            claimed, numeric = getattr(loss, name)(y, p, w), np.array(difference) / (2 * _STEP)
            error = np.nan_to_num(np.abs(claimed - numeric) / (1 + np.abs(numeric)), nan=np.inf)
            row = error.argmax()
            if error[row] > tolerance:
                raise WorkbenchError(
                    f"The {name} of {loss!r} is wrong {case} sample weights: at y={y[row]:d}, p={p[row]:.3f} it "
                    f"gives {claimed[row]:.6g}, and finite differences give {numeric[row]:.6g}. "
                    "Derivatives are taken in p and multiplied by the sum of the weights."
                )
            worst[name] = max(worst[name], float(error[row]))
    return worst
