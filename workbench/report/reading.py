"""How a table was read, for `inspect` and the report."""

from collections.abc import Iterator

from ..data.dataset import DataDescription
from ..scoring.features import code_name
from .blocks import Block, Table
from .cells import NONE, count, fixed


def reading(data: DataDescription, target: str) -> Iterator[Block]:
    """How a table was read."""
    outcomes = "."
    if data.bad is not None:
        outcomes = (
            f", {data.bad:,} of them bad ({data.bad / data.rows:.2%}). In {target}, “{data.labels['bad']}” marks bad "
            f"rows and “{data.labels['good']}” good ones."
        )
    yield (
        f"{data.rows:,} rows{outcomes} Features: "
        f"{len(data.features) - len(data.categories):,} numeric and {len(data.categories):,} categorical. "
        f"Fingerprint {data.fingerprint}."
    )
    yield from data.notes
    if data.dropped:
        yield Table(
            [{"Left out": name, "Why": why} for name, why in data.dropped.items()],
            "Columns that are no features",
        )
    rows = [
        {
            "Feature": name,
            "Read as": f"category, {data.categories[name]:,} levels" if name in data.categories else "number",
            "Blanks": count(data.missing.get(name, 0)),
            "Special codes": ", ".join(map(code_name, data.special_codes.get(name, ()))) or NONE,
            "KS alone, all rows": fixed(data.ks_alone.get(name), 3),
        }
        for name in data.features
    ]
    if rows:
        yield Table(rows, "Features")
