"""The verdict as a few lines of Markdown, for an MLflow run's description."""

from collections.abc import Sequence

from ..decision.summary import BacktestSummary, Flag, Summary
from .blocks import Table
from .cells import markdown_table, markdown_text
from .wording import (
    action,
    advice,
    arms_table,
    backtest_action,
    backtest_lead,
    backtest_table,
    causes,
    price_of_policy,
    verdict_lines,
    winners,
)


def description(summary: Summary) -> str:
    """The action, the arms' table, the winners and the flags."""
    scope = (
        f"This run's plots and its val_ and heldout_ metrics are those of the recommended arm, {summary.recommended}. "
        f"Its delta_ks_ metrics are {next(iter(summary.verdicts))} minus {summary.baseline}, and its best_ metrics are "
        f"the weights of {next(iter(summary.verdicts))}."
    )
    return _markdown(
        action(summary),
        arms_table(summary),
        [
            *verdict_lines(summary),
            *winners(summary),
            *causes(summary),
            *price_of_policy(summary),
            *advice(summary),
            scope,
        ],
        summary.flags,
    )


def backtest_description(summary: BacktestSummary) -> str:
    """The same for a back-test."""
    return _markdown(
        backtest_action(summary),
        backtest_table(summary),
        [*backtest_lead(summary), *summary.notes],
        summary.flags,
    )


def _markdown(lead: str, table: Table, sentences: Sequence[str], flags: Sequence[Flag]) -> str:
    flagged = "\n".join(f"- **Red flag.** {markdown_text(flag.message)}" for flag in flags)
    return "\n\n".join(
        filter(
            None,
            [
                f"**{markdown_text(lead)}**",
                markdown_table(table.rows).replace(" |", "&emsp; |"),  # MLflow puts no room between columns.
                flagged,
                markdown_text(" ".join(sentences)),
            ],
        )
    )
