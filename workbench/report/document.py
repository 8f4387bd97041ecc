"""Sections written out as HTML, Markdown and a workbook."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader

from ..store.files import replacing, write_text
from .blocks import Aside, Block, Code, Facts, Flags, Heading, Lead, Picture, Section, Table
from .cells import NONE, TOO_FEW, markdown_table, markdown_text
from .workbook import write_workbook

FILES = ("report.html", "report.md", "report.xlsx", "figures")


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
        "numeric": lambda name, rows: all(
            not isinstance(r[name], str) or r[name] in (NONE, TOO_FEW) for r in rows
        ),
    }
    template = environment.get_template("blocks.html" if title is None else "page.html")
    return template.render(sections=sections, title=title, colours=colours or {})


def to_markdown(sections: Sequence[Section], title: str | None = None) -> str:
    """The sections one after another. Pictures point into the folder `figures`."""
    parts = [f"# {markdown_text(title)}"] if title else []
    for number, section in enumerate(sections):
        parts += [f"## {markdown_text(section.title)}"] * (number > 0) + [*map(_markdown, section.blocks)]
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


def _markdown(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {markdown_text(text)}"
        case Lead(text):
            return f"**{markdown_text(text)}**"
        case Aside(text):
            return markdown_text(text)
        case Facts(items):
            return "\n".join("- {}: **{}**. {}".format(*map(markdown_text, item)) for item in items)
        case Flags(messages):
            return "\n".join(f"- **Red flag.** {markdown_text(message)}" for message in messages)
        case Table(rows, caption):
            return f"*{markdown_text(caption)}*\n\n{markdown_table(rows)}"
        case Picture(name, _, description):
            return f"![{markdown_text(description)}](figures/{name}.png)"
        case Code(text):
            return "\n".join(f"    {line}".rstrip() for line in text.splitlines())
        case _:
            return markdown_text(block)
