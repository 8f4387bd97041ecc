"""Any object with hscredit's `gradient(y, p)` and `hessian(y, p)`, as a `Loss`."""

import copy
import dataclasses
import inspect
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from ..arrays import Array
from ..errors import WorkbenchError
from .base import Loss, parameters

_Y, _P = (np.arange(48) % 4 == 0).astype(float), np.random.default_rng(0).uniform(0.02, 0.9, 48)


class ForeignLoss(Loss):
    """Its fields are the plain arguments of the object's constructor, which builds it again for other values."""

    original: ClassVar[Any]

    def __post_init__(self) -> None:
        self._built  # noqa: B018  # So that a value which the constructor refuses is found before any training.

    def value(self, y: Array, p: Array, w: Array) -> float:
        return float(self._built(y, p)) if callable(self._built) and not np.ptp(w) else np.nan

    def derivatives(self, y: Array, p: Array, w: Array) -> tuple[Array, Array]:
        return w * self._built.gradient(y, p), w * self._built.hessian(y, p)

    @property
    def is_sum_over_rows(self) -> bool:
        """Whether a row's gradient depends on that row alone. Only then is multiplying it by a weight right."""
        part = _P > 0.4
        return np.allclose(self._built.gradient(_Y, _P)[part], self._built.gradient(_Y[part], _P[part]))

    @cached_property
    def _built(self) -> Any:
        changes = {name: own for name, own in parameters(self).items() if own != getattr(self.original, name)}
        if not changes:
            return copy.deepcopy(self.original)
        return _rebuilt(self.original, changes)


def adopted(given: Any) -> ForeignLoss:
    """The object as a loss of a class that has its name. It raises `WorkbenchError` if it cannot be trained on."""
    original, title = copy.deepcopy(given), type(given).__name__
    gradient = _tried(copy.deepcopy(given))
    plain = {name: own for name, own in _arguments(original).items() if isinstance(own, Real | str)}
    if plain.get("name") == _default(original, "name"):
        plain.pop("name", None)
    if plain and not np.allclose(_rebuilt(original, {}).gradient(_Y, _P), gradient):
        raise WorkbenchError(
            f"{title} cannot be built again from its attributes, so it cannot be tuned. Keep each argument of its "
            "constructor as an attribute of the same name."
        )
    kind = dataclasses.make_dataclass(
        title,
        [(name, type(own), own) for name, own in plain.items()],
        bases=(ForeignLoss,),
        namespace={"original": original},
        frozen=True,
    )
    return kind()  # type: ignore[no-any-return]


def _tried(given: Any) -> Array:
    """Its gradient on some made-up rows."""
    title = type(given).__name__
    per_row = WorkbenchError(
        f"{title} needs a value for each row, such as an amount, and a loss gets only each fold's labels and "
        "probabilities. To weigh rows, use --weight; to judge by money, --judge profit with price columns."
    )
    if hasattr(given, "set_sample_params"):
        raise per_row
    try:
        terms = np.array([given.gradient(_Y, _P), given.hessian(_Y, _P)], float)
    except (TypeError, ValueError, IndexError) as error:
        if any(np.ndim(own) for own in getattr(given, "__dict__", {}).values()):
            raise per_row from None
        raise WorkbenchError(
            f"{title} failed on made-up rows: {error}. Check its gradient(y, p) and hessian(y, p)."
        ) from None
    if terms.shape != (2, len(_Y)):
        raise WorkbenchError(
            f"{title}'s gradient(y, p) and hessian(y, p) must each give a number for every row."
        )
    return np.asarray(terms[0])


def _arguments(given: Any) -> dict[str, Any]:
    return {
        name: getattr(given, name)
        for name in inspect.signature(type(given)).parameters
        if hasattr(given, name)
    }


def _default(given: Any, name: str) -> Any:
    parameter = inspect.signature(type(given)).parameters.get(name)
    return parameter and parameter.default


def _rebuilt(original: Any, changes: dict[str, Any]) -> Any:
    """A range gives fractions, so an argument that is declared a whole number is rounded."""
    declared = inspect.signature(type(original)).parameters
    rounded = {name: round(own) for name, own in changes.items() if declared[name].annotation in (int, "int")}
    try:
        return type(original)(**_arguments(original) | changes | rounded)
    except (TypeError, ValueError) as error:
        raise WorkbenchError(f"{type(original).__name__} refuses its arguments: {error}") from None
