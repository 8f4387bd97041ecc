"""Finishing the outputs of an experiment whose last command was cut short."""

import warnings
from pathlib import Path

from ..store.folder import is_locked, unfinished_mark


def mend(folder: Path) -> None:
    """Write the report and the model again if a kill or a full disk left them part old and part new, and say so."""
    if unfinished_mark(folder).exists() and not is_locked(folder):
        from ..session.publishing import republish

        republish(folder, {})
        warnings.warn(
            f"The last command on {folder} was cut short. Its report and model have been written again, to agree.",
            stacklevel=2,
        )
