"""What differs between databases: quoting, a few functions, and how a row's steps are joined to the row."""

from collections.abc import Sequence

import sqlglot
from sqlglot import exp

from ..errors import WorkbenchError, suggest

TESTED = ("sqlite", "duckdb", "postgres")
_CAN_EXCLUDE = ("duckdb", "snowflake", "bigquery", "databricks")

Step = dict[str, str]
"""New columns by name. Each is an expression of the earlier steps' columns, or in the first step of the table's."""


class Dialect:
    """An untested dialect is written as the nearest tested one, `base`, and then translated by sqlglot."""

    def __init__(self, name: str) -> None:
        self.name = "postgres" if name.lower() == "postgresql" else name.lower()
        known = [one.value for one in sqlglot.Dialects if one.value]
        if self.name not in known:
            raise WorkbenchError(f"--dialect: there is no dialect {name!r}. {suggest(name, known)}")
        self.base = (
            self.name if self.name in TESTED else "duckdb" if self.name in _CAN_EXCLUDE else "postgres"
        )

    def identifier(self, name: str) -> str:
        """A column's name, quoted."""
        return exp.to_identifier(name, quoted=True).sql(self.base)

    def text(self, value: str) -> str:
        """A string literal."""
        return exp.Literal.string(value).sql(self.base)

    def greatest(self, values: Sequence[str]) -> str:
        """The largest of several values."""
        return f"{'MAX' if self.base == 'sqlite' else 'GREATEST'}({', '.join(values)})"

    def number(self, header: str) -> str:
        """A column of the table as a double. NaN is a blank, and so is SQLite's empty text."""
        column = f"t.{self.identifier(header)}"
        if self.base == "sqlite":
            return f"CAST(NULLIF({column}, '') AS REAL)"
        double = f"CAST({column} AS DOUBLE PRECISION)"
        return f"NULLIF({double}, 'NaN')" if self.name in TESTED else double

    def label(self, header: str) -> str:
        """A column of the table as text."""
        return f"TRIM(CAST(t.{self.identifier(header)} AS TEXT))"

    def select(self, table: str, steps: Sequence[tuple[str, Step]], results: Step) -> str:
        """One statement that gives the table's columns and the `results`, and none of the steps' columns."""
        source = ".".join(map(self.identifier, table.split("."))) + " AS t"
        last = f"{steps[-1][0]}_"
        if self.base == "duckdb":
            helpers = ", ".join(name for _, step in steps for name in step)
            chain = _chain(
                steps, "SELECT t.*,\n{}\n  FROM " + source.replace("{", "{{").replace("}", "}}"), ""
            )
            statement = f"{chain}\nSELECT * EXCLUDE ({helpers}),\n{_listed(results)}\nFROM {last}"
        else:
            # The steps run once for each row. Without the limit, the planner would copy each into every use of it.
            chain = _chain(steps, "SELECT\n{}", " LIMIT 1 OFFSET 0" if self.name in TESTED else "")
            statement = _beside_each_row(self.base, source, chain, results, last)
        if self.name != self.base:
            statement = sqlglot.transpile(statement, self.base, self.name, pretty=True)[0]
        return statement + ";\n"


def _chain(steps: Sequence[tuple[str, Step]], first: str, fence: str) -> str:
    parts = []
    for at, (title, step) in enumerate(steps):
        body = (
            f"SELECT *,\n{_listed(step)}\n  FROM {steps[at - 1][0]}_" if at else first.format(_listed(step))
        )
        parts.append(f"{title}_ AS (\n  {body}{fence}\n)")
    return "WITH " + ", ".join(parts)


def _beside_each_row(base: str, source: str, chain: str, results: Step, last: str) -> str:
    if base == "postgres":
        return (
            f"SELECT t.*, s.*\nFROM {source} CROSS JOIN LATERAL (\n{chain}\nSELECT\n{_listed(results)}\nFROM "
            f"{last}\n) AS s"
        )
    if len(results) == 1:
        return (
            f"SELECT t.*, (\n{chain}\nSELECT\n{_listed(results)}\nFROM {last}\n) AS "
            f"{next(iter(results))}\nFROM {source}"
        )
    # SQLite has no lateral join, but a table-valued function may read the row.
    parts = ", ".join(f"json_extract(s.value, '$[{at}]') AS {name}" for at, name in enumerate(results))
    packed = ",\n    ".join(results.values())
    return (
        f"SELECT t.*, {parts}\nFROM {source}, json_each((\n{chain}\nSELECT json_array(json_array(\n    "
        f"{packed}\n)) FROM {last}\n)) AS s"
    )


def _listed(step: Step) -> str:
    return ",\n".join(f"    {expression} AS {name}" for name, expression in step.items())
