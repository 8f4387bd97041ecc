"""The verdict as a few lines of Markdown, for an MLflow run's description."""

from collections.abc import Sequence

from ..decision.findings import Findings
from ..decision.summary import Flag
from ..monitoring.backtest import BacktestFindings
from . import backtest_wording
from .blocks import Block, Flags, Section, Table
from .cells import markdown_table, markdown_text
from .document import to_markdown
from .opening import opening
from .wording import arms_table, causes, verdict_lines, winners


def description(findings: Findings) -> str:
    """The report's opening, the flags, the arms' table and the winners."""
    summary = findings.summary
    scope = f"This run's plots, val_ and heldout_ metrics are those of the recommended arm, {summary.recommended}."
    for tuned in [*summary.verdicts][:1]:
        scope += (
            f" Its gain_ and delta_ks_ metrics are of {tuned} over {summary.baseline}, and its best_ metrics are the "
            f"weights of {tuned}."
        )
    sentences = [*verdict_lines(summary), *winners(summary), *causes(summary), scope]
    return _markdown(opening(findings), summary.flags, arms_table(summary), sentences)


def backtest_description(findings: BacktestFindings) -> str:
    """The same for a back-test."""
    summary = findings.summary
    return _markdown(
        backtest_wording.opening(findings),
        summary.flags,
        backtest_wording.backtest_table(summary),
        summary.notes,
    )


def _markdown(first: Sequence[Block], flags: Sequence[Flag], table: Table, sentences: Sequence[str]) -> str:
    flagged = [Flags([flag.message for flag in flags])] if flags else []
    parts = [
        to_markdown([Section("", "", [*first, *flagged])]).strip(),
        markdown_table(table.rows).replace(" |", "&emsp; |"),  # MLflow puts no room between columns.
        markdown_text(" ".join(sentences)),
    ]
    return "\n\n".join(filter(None, parts))
