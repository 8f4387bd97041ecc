"""A document as a list of blocks, written out as HTML and as Markdown. Text in a block is always plain text."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from ..plots.style import ARM_COLOURS, Plot, png
from ..store.files import replacing, write_text
from .tables import markdown_table, markdown_text, short


@dataclass
class Heading:
    text: str
    level: int = 2


@dataclass
class Lead:
    text: str


@dataclass
class Facts:
    items: Sequence[tuple[str, str, str]]
    """A label, a figure and a note each."""


@dataclass
class Table:
    frame: Any
    caption: str = ""


@dataclass
class Picture:
    name: str
    figure: Plot
    description: str

    @cached_property
    def content(self) -> bytes:
        return png(self.figure)


@dataclass
class Code:
    text: str


Block = Heading | Lead | Facts | Table | Picture | Code | str


def to_html(blocks: Sequence[Block], title: str | None = None) -> str:
    """A whole page, or without a title a fragment for a notebook."""
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "short": short,
        "base64": lambda content: base64.b64encode(content).decode(),
        "numeric": lambda column: all(re.match(r"[-+<]?\d|–|too few", short(cell)) for cell in column),
    }
    template = environment.get_template("blocks.html" if title is None else "page.html")
    sections = [block for block in blocks if isinstance(block, Heading) and block.level == 2]
    return template.render(
        blocks=blocks, title=title, colours=ARM_COLOURS, sections=sections if title else []
    )


def to_markdown(blocks: Sequence[Block], title: str) -> str:
    return "\n\n".join(map(_markdown, [Heading(title, 1), *blocks])) + "\n"


def write(blocks: Sequence[Block], title: str, folder: Path) -> None:
    with replacing(folder / "figures") as draft:
        draft.mkdir()
        for block in blocks:
            if isinstance(block, Picture):
                (draft / f"{block.name}.png").write_bytes(block.content)
    write_text(folder / "report.md", to_markdown(blocks, title))
    write_text(folder / "report.html", to_html(blocks, title))


def _markdown(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {markdown_text(text)}"
        case Lead(text):
            return f"**{markdown_text(text)}**"
        case Facts(items):
            return "\n".join("- {}: **{}**. {}".format(*map(markdown_text, item)) for item in items)
        case Table(frame, caption):
            return (f"*{markdown_text(caption)}*\n\n" if caption else "") + markdown_table(frame)
        case Picture(name, _, description):
            return f"![{markdown_text(description)}](figures/{name}.png)"
        case Code(text):
            return "\n".join(f"    {line}".rstrip() for line in text.splitlines())
        case _:
            return markdown_text(block)
