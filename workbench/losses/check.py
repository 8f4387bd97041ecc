"""A finite-difference check for anyone's loss."""

import dataclasses

import numpy as np

from ..arrays import Array
from ..errors import WorkbenchError
from .base import Loss

_STEP = 1e-6


def check_derivatives(
    loss: Loss, *, rows: int = 24, seed: int = 0, tolerance: float = 1e-4
) -> dict[str, float]:
    """Compare the gradient and Hessian with central differences, with and without sample weights.

    They are checked at the loss's own parameters, at both ends of each of its `ranges`, and at a point inside them
    all. Its `plain_bce` must give BCE's value and BCE's gradient for boosting.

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
    weights = {"without": np.ones(rows), "with": rng.uniform(0.5, 3, rows)}
    ends = {
        name: bounds[:2] if isinstance(bounds, list | tuple) else (bounds, bounds)
        for name, bounds in loss.ranges.items()
    }
    inside = {name: rng.uniform(*both) for name, both in ends.items()}
    worst = {"gradient": 0.0, "hessian": 0.0}
    for point in ({}, inside, *({name: end} for name, both in ends.items() for end in both)):
        for case, w in weights.items():
            errors = _errors(dataclasses.replace(loss, **point), y, p, w, case, tolerance)
            worst = {name: max(worst[name], errors[name]) for name in worst}
    if loss.plain_bce:
        for point in ({}, inside):
            _require_bce(
                dataclasses.replace(loss, **point | dict(loss.plain_bce)), y, p, weights["with"], tolerance
            )
    return worst


def _errors(loss: Loss, y: Array, p: Array, w: Array, case: str, tolerance: float) -> dict[str, float]:
    """One probability moves at a time, since a loss may couple its rows."""
    steps = np.eye(len(y)) * _STEP
    differences = {
        "gradient": [w.sum() * (loss(y, p + step, w) - loss(y, p - step, w)) for step in steps],
        "hessian": [
            (loss.gradient(y, p + step, w) - loss.gradient(y, p - step, w))[at]
            for at, step in enumerate(steps)
        ],
    }
    worst = {}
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
        worst[name] = float(error[row])
    return worst


def _require_bce(loss: Loss, y: Array, p: Array, w: Array, tolerance: float) -> None:
    """A multiple of BCE passes, as it has the same best model."""
    scale = loss(y, p, w) / np.average(-np.log(np.where(y, p, 1 - p)), weights=w)
    gradient, _ = loss.boosting_terms(y.astype(np.float32), np.log(p / (1 - p)), w)
    if not (scale > 0 and np.allclose(gradient, scale * w * (p - y), rtol=tolerance, atol=tolerance)):
        raise WorkbenchError(
            f"plain_bce does not make {type(loss).__name__} BCE: {loss!r} has another value or gradient. The "
            "reference trial and the ablation rely on it, so correct it or remove it."
        )
