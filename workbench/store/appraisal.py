"""What the price columns say of one look's rows. It is stored, since a report is rebuilt without the table."""

from typing import Any, NamedTuple

from ..arrays import Array
from .ledger import Ledger
from .records import Approvals

_OWNER = "appraisal"


class Appraisal(NamedTuple):
    """By price, such as "loss_on_bad", for those that are columns."""

    about: dict[str, Any]
    """The `columns`, a `digest` of their values, which of them are `known` at the decision, and the `look`."""
    actual: dict[str, Array]
    expected: dict[str, Array]
    """For each held-out row: its price, and what could be expected of that when the loan was decided."""
    approvals: dict[str, Approvals]
    """By an arm's key. Its sums are of amounts for a price that is a column, and of rows for any other."""

    def save(self, ledger: Ledger) -> None:
        """Store it, in place of any other."""
        arrays = {
            f"{kind} {role}": own
            for kind in ("actual", "expected")
            for role, own in getattr(self, kind).items()
        }
        approvals = {key: own.model_dump() for key, own in self.approvals.items()}
        ledger.put(_OWNER, {"about": self.about, "approvals": approvals, **arrays})

    @classmethod
    def read(cls, ledger: Ledger) -> "Appraisal | None":
        """The stored one, if there is one."""
        if (about := appraised(ledger)) is None:
            return None
        actual, expected = (
            {role: ledger.require(_OWNER, f"{kind} {role}") for role in about["columns"]}
            for kind in ("actual", "expected")
        )
        approvals = {key: Approvals(**own) for key, own in ledger.require(_OWNER, "approvals").items()}
        return cls(about, actual, expected, approvals)


def appraised(ledger: Ledger) -> dict[str, Any] | None:
    """The stored appraisal's `about`."""
    about: dict[str, Any] | None = ledger.get(_OWNER, "about")
    return about
