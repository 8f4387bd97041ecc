"""What differs between databases: quoting, a few functions, and how a row's steps are joined to the row."""

import math
import re
from collections.abc import Mapping, Sequence

import sqlglot
from sqlglot import exp

from ..errors import WorkbenchError, suggest
from ..scoring.names import PREFIX

TESTED = ("sqlite", "duckdb", "postgres")
_CAN_EXCLUDE = ("duckdb", "snowflake", "bigquery", "databricks")
_LONGEST_NAMES = {"postgres": 63, "mysql": 64, "redshift": 127, "oracle": 128, "tsql": 128, "snowflake": 255}
"""In bytes. PostgreSQL cuts a longer one short in silence."""
_MOST_COLUMNS = {"postgres": 1664, "sqlite": 2000, "redshift": 1600, "oracle": 1000}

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
        if len(name.encode()) > (longest := _LONGEST_NAMES.get(self.name, math.inf)):
            raise WorkbenchError(
                f"{self.name} allows a name of {longest} bytes, and {name!r} has {len(name.encode())}. Shorten it; if "
                "it is a feature's, train again."
            )
        return exp.to_identifier(name, quoted=True).sql(self.base)

    def text(self, value: str) -> str:
        """A string. Control characters are spelled out, since editors and clients change them."""
        if "\0" in value:
            raise WorkbenchError(
                f"SQL cannot hold the character NUL in {value!r}. Remove it, and train again."
            )
        character = "CHAR" if self.base == "sqlite" else "CHR"
        parts = [
            f"{character}({ord(part)})" if at % 2 else exp.Literal.string(part).sql(self.base)
            for at, part in enumerate(re.split(r"([\x01-\x1f])", value))
            if part
        ]
        return " || ".join(parts) or "''"

    def greatest(self, values: Sequence[str]) -> str:
        """The largest of several values."""
        return f"{'MAX' if self.base == 'sqlite' else 'GREATEST'}({', '.join(values)})"

    def number(self, header: str, words: Mapping[str, int | None], through_text: bool) -> str:
        """A column of the table as a double, with NULL for a blank. Any other text that is no number is an error.

        Args:
            header: its name.
            words: the texts that stand for a blank or a boolean.
            through_text: whether its type may be one whose own cast is inexact, as DuckDB's of a DECIMAL is.
        """
        column, text = f"t.{self.identifier(header)}", self.label(header)
        whens = "".join(
            f" WHEN {self.text(word)} THEN {'NULL' if value is None else value}"
            for word, value in {"": None, **words}.items()
        )
        if self.base == "sqlite":
            # SQLite reads any text as a number, and a query can fail only in a function.
            failure = f"json_extract('{{}}', {self.text(f'no number in {header}: ')} || {column})"
            return (
                f"CASE WHEN {column} IS NULL OR CAST({column} AS NUMERIC) = {column} THEN CAST({column} AS REAL) "
                f"ELSE CASE {column}{whens} ELSE {failure} END END"
            )
        double = f"CAST({text if through_text or words else column} AS DOUBLE PRECISION)"
        if words:
            double = f"CASE {text}{whens} ELSE {double} END"
        if words and self.name == "duckdb" and not through_text:  # A column of numbers need not become text.
            double = f"COALESCE(TRY_CAST({column} AS DOUBLE), {double})"
        return f"NULLIF({double}, 'NaN')" if self.name in TESTED else double

    def label(self, header: str) -> str:
        """A column of the table as text."""
        return f"CAST(t.{self.identifier(header)} AS TEXT)"

    def select(self, table: str, steps: Sequence[tuple[str, Step]], results: Step) -> str:
        """One statement that gives the table's columns and the `results`, and none of the steps' columns."""
        if (width := sum(len(step) for _, step in steps)) > (most := _MOST_COLUMNS.get(self.name, math.inf)):
            raise WorkbenchError(
                f"This model needs {width:,} columns in one step, and {self.name} allows {most:,}. Train with "
                "--max-features, or export it for DuckDB or as PMML."
            )
        source = ".".join(map(self.identifier, table.split("."))) + " AS t"
        steps = [(f"{PREFIX}step_{title}", step) for title, step in steps]
        last = steps[-1][0]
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
        return (statement if self.name == self.base else self._translated(statement)) + ";\n"

    def _translated(self, statement: str) -> str:
        try:
            return sqlglot.transpile(
                statement, self.base, self.name, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE
            )[0]
        except sqlglot.errors.SqlglotError as error:
            raise WorkbenchError(
                f"--dialect: {self.name} cannot express this model ({str(error).splitlines()[0].rstrip('.')}). Export "
                "it for another database, or as PMML."
            ) from None


def _chain(steps: Sequence[tuple[str, Step]], first: str, fence: str) -> str:
    parts = []
    for at, (title, step) in enumerate(steps):
        body = f"SELECT *,\n{_listed(step)}\n  FROM {steps[at - 1][0]}" if at else first.format(_listed(step))
        parts.append(f"{title} AS (\n  {body}{fence}\n)")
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
