"""How the hot loops are compiled.

Never with `fastmath`: it lets the order of a sum depend on the CPU, and even on whether the code came from
the cache, and trees turn a last-digit difference into another model.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Compile with Numba, and cache the result where a folder allows it."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the user's cache folder is writable.
        return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """Compile into each caller, whose loop can then be vectorised."""
    return compiled(function, inline="always")


def _fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    single = numba.float32
    return single(single, single, single), lambda _context, builder, _signature, terms: builder.fma(*terms)


fma = cast(Callable[[Any, Any, Any], Any], intrinsic(_fma))
"""a·b + c in float32, rounded once as IEEE 754 prescribes. For compiled code only."""
