"""A document as a list of blocks. Text in a block is always plain text."""

import os
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from .cells import Row

if TYPE_CHECKING:
    from ..plots.style import Plot


@dataclass
class Heading:
    """A title within a section."""

    text: str


@dataclass
class Lead:
    """The sentence that says what to do."""

    text: str


@dataclass
class Aside:
    """Small print."""

    text: str


@dataclass
class Point:
    """A paragraph that opens with its conclusion."""

    conclusion: str
    text: str

    def __str__(self) -> str:
        return f"{self.conclusion} {self.text}".strip()


@dataclass
class Flags:
    """Red flags, a sentence or two each."""

    messages: Sequence[str]


@dataclass
class Table:
    """Rows with the same keys, which head the columns."""

    rows: Sequence[Row]
    caption: str
    folded: bool = False
    """Whether a page hides it until it is asked for."""


@dataclass
class Picture:
    """A plot, drawn when it is first needed."""

    name: str
    draw: Callable[[], "Plot"]
    description: str

    @cached_property
    def figure(self) -> "Plot":
        """In Matplotlib's default style, whatever the caller's own."""
        from matplotlib import style

        with style.context("default"):
            return self.draw()

    @cached_property
    def content(self) -> bytes:
        """As PNG."""
        from matplotlib import style

        from ..plots.style import png

        with style.context("default"):
            return png(self.figure)


@dataclass
class Code:
    """Text to copy as it stands."""

    text: str


@dataclass
class Link:
    """A link to a file, for a notebook."""

    text: str
    address: str


def link_to(report: Path) -> Link:
    """A link to a report as it is now, for a notebook.

    JupyterLab resolves a link from the folder in which its kernel began, and never reloads a tab that is open. So the
    link goes to a copy that is named by its content.
    """
    from ..store.files import write_text

    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    start, target = Path(getattr(shell, "starting_dir", None) or Path.cwd()), report
    if hasattr(shell, "kernel"):
        with suppress(OSError):
            content = report.read_bytes()
            copy = report.parent / "shown" / f"report-{zlib.crc32(content):08x}.html"
            if not copy.exists():
                copy.parent.mkdir(exist_ok=True)
                write_text(copy, content.decode())
            target = copy

    def from_start(path: Path) -> Path:
        return Path(os.path.relpath(path, start)) if path.anchor == start.anchor else path

    return Link(f"The full report: {from_start(report)}", quote(from_start(target).as_posix()))


Block = Heading | Link | Lead | Aside | Point | Flags | Table | Picture | Code | str


@dataclass
class Section:
    """A part of a document. On a page, every section but the first folds away; in a workbook, each has a sheet."""

    title: str
    sheet: str
    blocks: list[Block] = field(default_factory=list)
