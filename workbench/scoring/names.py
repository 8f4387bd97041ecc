"""Finding a column by a name that may be typed a little differently."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from ..errors import WorkbenchError, listing, suggest

PREFIX = "ksw_"
"""Starts the name of all that an export works out on the way to its results."""


def is_reserved(header: str) -> bool:
    """Whether scoring or an export may give a column this name."""
    return bool(re.fullmatch(rf"pd|points|decision|grade|reason_\d+|{PREFIX}.*", tidy(header).casefold()))


def tidy(name: object) -> str:
    """A header with its whitespace made regular."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("\ufeff", "").split())


def folded(name: object) -> str:
    """The same for names that differ only in case, spaces or underscores."""
    return re.sub(r"[ _]+", "_", tidy(name).casefold())


class Columns:
    """A table's headers. Case, outer spaces, and spaces for underscores do not matter in a search."""

    def __init__(self, names: Iterable[object]) -> None:
        self.names = [tidy(name) or f"Unnamed: {position}" for position, name in enumerate(names)]
        self._exact: dict[str, int] = {}
        for position, name in enumerate(self.names):
            if (first := self._exact.setdefault(name.casefold(), position)) != position:
                raise WorkbenchError(
                    f"Duplicate header: columns {first + 1} and {position + 1} are both called {name!r}. "
                    "Rename or remove one."
                )
        self._loose = {folded(name): position for position, name in enumerate(self.names)}

    def find(self, name: str) -> int | None:
        """The column's position, or None if there is no such column."""
        return self._exact.get(tidy(name).casefold(), self._loose.get(folded(name)))

    def require(self, name: str, setting: str) -> int:
        """The column's position. If it is absent, the error names the `setting` that asked for it."""
        position = self.find(name)
        if position is None:
            raise WorkbenchError(f"{setting}: there is no column {name!r}. {suggest(name, self.names)}")
        return position

    def require_all(self, names: Sequence[str]) -> list[int]:
        """The positions of a model's features."""
        positions = [self.find(name) for name in names]
        # One column must not stand in for two features whose names differ only by an underscore.
        owners = {self._exact.get(name.casefold()): name for name in names}
        pairs = zip(names, positions, strict=True)
        if absent := [name for name, at in pairs if at is None or owners.get(at, name) != name]:
            raise WorkbenchError(
                f"The data has no column {listing(absent)}, which the model needs. "
                "Add it. If it has no values, add it empty and give --force, which "
                "makes the PDs less accurate."
            )
        return [position for position in positions if position is not None]
