"""How a table was read, for `inspect` and the report."""

from collections.abc import Iterator

from ..data.dataset import DataDescription
from .blocks import Block, Table
from .cells import NONE, count, fixed


def reading(data: DataDescription, target: str) -> Iterator[Block]:
    """How a table was read."""
    yield (
        f"{data.rows:,} rows, {data.bad:,} of them bad ({data.bad / data.rows:.2%}). In {target}, "
        f"“{data.labels['bad']}” marks bad rows and “{data.labels['good']}” good ones. Features: "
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
            "Likely special codes": ", ".join(f"{code:g}" for code in data.special_codes.get(name, ()))
            or NONE,
            "KS alone": fixed(data.ks_alone.get(name), 3),
        }
        for name in data.features
    ]
    yield Table(rows, "Features")
