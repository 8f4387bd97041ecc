"""Tables for a notebook."""

import html
from collections.abc import Iterable, Sequence


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Every cell is shown as text. A notebook would otherwise read dollar signs as a formula."""

    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (html.escape(str(cell)) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    head = line("th", header)
    return f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'
