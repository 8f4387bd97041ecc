"""The error that users see, and helpers for its messages."""

import difflib
import functools
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from types import ModuleType
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
# The words that follow a flag in our sentences, and so are not its value.
_NO_VALUE = "a and answers both for gave it makes must names needs once or takes the to with would".replace(
    " ", "|"
)
_FLAG = re.compile(
    r"(?<!\w)'[^']*'|`[^`]*`"  # Users' text and whole commands stay as they are.
    rf"|(?<![^\s(])--(?P<name>[a-z][a-z-]*)(?: (?!(?:{_NO_VALUE})\b(?![=.-]\w))"
    r"""(?P<value>(?:'[^']*'|"'")+|[\w@%+=:,./-]*[\w%]|[.,](?=[ ),]|$)))?"""
)


class WorkbenchError(ValueError):
    """A problem that the user can fix. The message names the cause and the cure.

    Messages are written for the command line. One that reaches a Python caller names keywords in place of flags.
    """

    _with_flags: str | None = None

    @property
    def with_flags(self) -> str:
        """The message as the command line gives it."""
        return self._with_flags or str(self)


class Question(WorkbenchError):
    """Something about a table that only its user can decide.

    Attributes:
        column: the column that it is about, if it is about one.
        flags: the options that would each answer it, as they are typed.
    """

    def __init__(self, message: str, column: str | None = None, flags: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.column, self.flags = column, list(flags)


def in_python_terms(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Have a public function's errors name its keywords."""

    @functools.wraps(function)
    def reworded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **keywords)
        except WorkbenchError as error:
            error._with_flags = error.with_flags
            error.args = (_FLAG.sub(_as_keyword, error.with_flags).replace("-o: ", "", 1),)
            raise

    return reworded


def _as_keyword(found: re.Match[str]) -> str:
    if found["name"] is None:
        return found[0]
    keyword, value = found["name"].replace("-", "_"), found["value"]
    if keyword == "force":
        return "force=True" + found[0].removeprefix("--force")
    if value is None:
        return keyword if found.string.startswith(":", found.end()) else f"{keyword}="
    if value in ("VALUE", "COL", "NAME", "URL") or (keyword == "outer_folds" and value.isdecimal()):
        return f"{keyword}={value}"
    return f"{keyword}={shlex.split(value)[0]!r}"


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
