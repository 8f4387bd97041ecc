"""The columns of a later file that play a role: those that the user names, and those that the model was built with."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..data.borrowers import key_of_columns
from ..data.columns import Column, decide
from ..data.copies import find_copies
from ..data.decimals import Marks
from ..data.keys import joined
from ..data.roles import read_groups, read_identifiers, read_weight
from ..errors import WorkbenchError
from ..evaluation.sample import Population
from ..scoring.card import Roles
from ..scoring.encoder import Dialect
from ..scoring.names import Columns
from ..scoring.text import Codebook, with_plain_text


class LaterColumns:
    """Keeps some columns of a file that is read a batch at a time.

    Attributes:
        notes: sentences on the model's columns that could not be used.
    """

    def __init__(self, dialect: Dialect, required: Mapping[str, str], optional: Sequence[str]) -> None:
        """`required` has the option that named each column. Those that are `optional` may be absent or unreadable."""
        self.dialect, self._required, self._optional = dialect, required, optional
        self.notes: list[str] = []
        self._places: dict[str, int] = {}
        self._parts: list[Any] = []

    def add(self, batch: Any, rows: Array | None = None) -> None:
        """Keep the columns of the next batch, or of some of its rows."""
        if not self._parts:
            headers = Columns(batch.column_names)
            self._places = {name: at for name in self._optional if (at := headers.find(name)) is not None}
            self._places |= {name: headers.require(name, option) for name, option in self._required.items()}
        kept = batch.select(list(self._places.values()))
        self._parts.append(kept if rows is None or not self._places else kept.take(rows))

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Column:
        at = list(self._places).index(name)
        return Column(name, with_plain_text(self._table.column(at), name), Codebook.of(self._table.field(at)))

    @cached_property
    def marks(self) -> Marks:
        """The decimal marks that the kept columns show."""
        return Marks.of(self._table.columns, self.dialect)

    @contextmanager
    def if_readable(self, name: str) -> Iterator[None]:
        """A column that the user did not name must not stop the work."""
        try:
            yield
        except WorkbenchError as error:
            if name in self._required:
                raise
            cause = error.with_flags.partition(". ")[0].rstrip(".")  # The cure that follows is for a run.
            self.notes.append(f"The column {name!r}, which the model was built with, is not used. {cause}.")

    def population(self, roles: Roles, fingerprints: Array, y: Array | None = None) -> Population:
        """The kept rows, with their weights and borrowers. Copied rows count as one borrower's, as in training."""
        weight, keys = None, []
        if roles.weight and roles.weight in self:
            with self.if_readable(roles.weight):
                weight = self._weights(self[roles.weight])
        elif roles.weight:
            self.notes.append(
                f"The model was built with the weight {roles.weight!r}. This file has none, so each row weighs 1."
            )
        for names in roles.borrower:
            if self._required.get(names[0]) == "--group":  # However large its groups are, as in training.
                keys.append(read_groups([self[names[0]].cells], names[0]))
            elif all(name in self for name in names):
                keys.append(key_of_columns([read_identifiers([self[name].cells], name) for name in names]))
        copies = find_copies(fingerprints, np.zeros(len(fingerprints), bool) if y is None else y)
        keys += [] if copies is None else [copies]
        return Population(size=len(fingerprints), weight=weight, borrower=joined(keys) if keys else None)

    def _weights(self, column: Column) -> Array:
        feature, _ = decide(column._replace(categorical=False), self.marks)
        weight = read_weight(column.cells, feature)
        if not weight.any():
            raise WorkbenchError(
                f"The weight {column.name!r} is 0 in every row. Give the rows their weights."
            )
        return weight

    @cached_property
    def _table(self) -> Any:
        return pa.concat_tables(self._parts)
