"""Sections written out as HTML, Markdown and a workbook."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader

from ..scoring.files import replacing
from ..store.files import write_text
from .blocks import Aside, Block, Code, Flags, Heading, Lead, Link, Picture, Point, Section, Table
from .cells import NONE, TOO_FEW, Number, Row, Span, markdown_table, markdown_text
from .workbook import write_workbook

FILES = ("report.html", "report.md", "report.xlsx", "figures")
_LETTERS_ACROSS, _LONGEST_WORD = 115, 60


def to_html(
    sections: Sequence[Section], title: str | None = None, colours: Mapping[str, str] | None = None
) -> str:
    """A whole page, or without a title a fragment for a notebook. `colours` marks the arms' names in tables."""
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "base64": lambda content: base64.b64encode(content).decode(),
        "numeric": _is_numeric,
        "parts_that_fit": _parts_that_fit,
    }
    template = environment.get_template("blocks.html" if title is None else "page.html")
    return template.render(sections=sections, title=title, colours=colours or {})


def to_markdown(sections: Sequence[Section], title: str | None = None) -> str:
    """The sections one after another. Pictures point into the folder `figures`."""
    parts = [f"# {markdown_text(title)}"] if title else []
    for number, section in enumerate(sections):
        if number:
            parts.append(f"## {markdown_text(section.title)}")
        parts += map(_markdown, section.blocks)
    return "\n\n".join(parts) + "\n"


def write(
    sections: Sequence[Section], title: str, folder: Path, colours: Mapping[str, str] | None = None
) -> None:
    """Write all the `FILES` into a folder."""
    sections = [section for section in sections if section.blocks]
    with replacing(folder / "figures") as draft:
        draft.mkdir()
        for picture in pictures(sections):
            (draft / f"{picture.name}.png").write_bytes(picture.content)
    write_text(folder / "report.md", to_markdown(sections, title))
    write_text(folder / "report.html", to_html(sections, title, colours))
    with replacing(folder / "report.xlsx") as draft:
        draft.write_bytes(write_workbook(sections, title))


def pictures(sections: Sequence[Section]) -> list[Picture]:
    """Every picture, in order."""
    return [block for section in sections for block in section.blocks if isinstance(block, Picture)]


def _is_numeric(name: str, rows: Sequence[Row]) -> bool:
    return all(isinstance(row[name], Number | Span) or row[name] in (NONE, TOO_FEW) for row in rows)


def _parts_that_fit(rows: Sequence[Row]) -> list[list[str]]:
    """A table's columns, in as many parts as it takes to fit a printed page. Each part repeats the first column."""
    widths = {}
    for name in rows[0]:
        cells = [str(row[name]) for row in rows[:200]]
        unbroken = cells if _is_numeric(name, rows) else " ".join(cells).split()
        widths[name] = 2 + min(_LONGEST_WORD, max(map(len, [*name.split(), *unbroken]), default=0))
    first, *others = widths
    parts = [[first]]
    for name in others:
        if len(parts[-1]) > 1 and sum(widths[own] for own in (*parts[-1], name)) > _LETTERS_ACROSS:
            parts.append([first])
        parts[-1].append(name)
    return parts


def _markdown(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {markdown_text(text)}"
        case Lead(text):
            return f"**{markdown_text(text)}**"
        case Aside(text):
            return markdown_text(text)
        case Point(conclusion, text):
            return f"**{markdown_text(conclusion)}** {markdown_text(text)}".strip()
        case Flags(messages):
            return "\n".join(f"- **Red flag.** {markdown_text(message)}" for message in messages)
        case Table(rows, caption):
            return f"*{markdown_text(caption)}*\n\n{markdown_table(rows)}"
        case Picture(name, _, description):
            return f"![{markdown_text(description)}](figures/{name}.png)"
        case Link(text, address):
            return f"[{markdown_text(text)}]({address})"
        case Code(text):
            return "\n".join(f"    {line}".rstrip() for line in text.splitlines())
        case _:
            return markdown_text(block)
