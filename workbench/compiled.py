"""How the hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, but NaN and infinity keep their meaning.
_VECTOR_MATH = {"reassoc", "contract", "arcp", "nsz"}


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the user's cache folder is writable.
        return cast(Function, numba.njit(**options)(function))


def exact(function: Function) -> Function:
    """Compile with IEEE arithmetic."""
    return _compile(function)


def vectorised(function: Function) -> Function:
    """Compile with leave to reorder arithmetic."""
    return _compile(function, fastmath=_VECTOR_MATH)


def inlined(function: Function) -> Function:
    """Compile into each caller, whose loop can then be vectorised."""
    return _compile(function, inline="always")
