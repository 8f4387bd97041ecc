"""Pickling for workers, which includes losses defined in a script or notebook."""

import io
import pkgutil
from typing import IO, Any

import cloudpickle
import numpy as np
import scipy.special


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # SciPy's ufuncs name no module, so pickle may place `expit` in the script that imported it.
        name = value.__name__ if isinstance(value, np.ufunc) else None
        if name and getattr(scipy.special, name, None) is value:
            return pkgutil.resolve_name, (f"scipy.special:{name}",)
        return super().reducer_override(value)


def dump(value: Any, stream: IO[bytes]) -> None:
    _Pickler(stream).dump(value)
    stream.flush()


def dumps(value: Any) -> bytes:
    buffer = io.BytesIO()
    dump(value, buffer)
    return buffer.getvalue()
