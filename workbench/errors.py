"""The error that users see, and helpers for its messages."""

import difflib
import re
import shlex
from collections.abc import Iterable, Sequence
from importlib import import_module
from types import ModuleType


class WorkbenchError(ValueError):
    """A problem that the user can fix. The message names the cause and the cure."""


class Question(WorkbenchError):
    """Something about a table that only its user can decide.

    Attributes:
        column: the column that it is about, if it is about one.
        flags: the options that would each answer it, as they are typed.
    """

    def __init__(self, message: str, column: str | None = None, flags: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.column, self.flags = column, list(flags)


def flag(option: str, value: str) -> str:
    """An option with its value, quoted if a shell needs that."""
    return f"{option} {shlex.quote(value)}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists some when none is near."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = list(by_folded.values())
    if len(names) <= 12:
        return f"Choose from {listing(names, most=12)}."
    # An outcome is most often among the first or the last columns.
    return f"Choose from {listing(names[:-4])}, or {listing(names[-4:])}."


def counted(number: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str], most: int = 8) -> str:
    """The first `most` names in quotes, and how many more there are."""
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def redact(text: str) -> str:
    """Hide the credentials of every URL in `text`. In models:/NAME@ALIAS there are none."""
    text = re.sub(r"(\w\w(?<!\bmodels):/+)\S*@", r"\1***@", text)
    return re.sub(r"(?i)(password|passwd|pwd|token)=[^&\s]+", r"\1=***", text)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError:
        raise WorkbenchError(
            f'This needs the package {module}. In the ks-workbench folder, run: pip install ".[{extra}]"'
        ) from None


def require_format(found: int, supported: int, what: str) -> None:
    """Refuse what a later release has stored."""
    if found > supported:
        raise WorkbenchError(
            f"{what} has format version {found}, and this ks-workbench reads up to version {supported}. "
            "Upgrade ks-workbench to open it."
        )
