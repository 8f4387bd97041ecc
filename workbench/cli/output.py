"""What the terminal shows. Users' text is never read as markup."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..errors import counted
from ..report import blocks
from ..session.progress import Progress, Stopwatch
from ..store import REVISION_FILE_NAME as REVISION

if TYPE_CHECKING:
    from ..data.dataset import DataDescription
    from ..decision.change import Change
    from ..decision.findings import Findings
    from ..decision.summary import Flag
    from ..experiment.workspace import Workspace
    from ..monitoring.backtest import BacktestFindings

_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
_out, _err = Console(**_PLAIN), Console(stderr=True, **_PLAIN)
_HOW_TO_SETTLE = {
    "repeats": "To repeat it, give the same command with --repeats 5. What is trained is kept.",
    "cross_fit": "To test every loan, give --outer-folds 4 and a new --name.",
}
_SECONDS_BETWEEN_LINES, _MOST_ROWS_TO_FIT = 10, 100


def show_lines(lines: Iterable[str], style: str | None = None) -> None:
    """Sentences, on standard output."""
    for line in lines:
        _out.print(_printable(line), style=style, soft_wrap=True)


def notice(message: str) -> None:
    """A message, on standard error."""
    _err.print(_printable(message), soft_wrap=True)


def show_start(workspace: "Workspace", searching: bool = True) -> None:
    """What is about to be trained on."""
    from ..scoring.features import code_name

    dataset, experiment = workspace.dataset, workspace.experiment
    notice(
        f"{experiment.name}: {len(dataset.y):,} rows, {dataset.y.sum():,} bad, {len(dataset.features):,} features, "
        f"{experiment.booster}"
    )
    studies = sum(arm.space is not None for arm in workspace.arms)
    if searching and studies and (splits := len(workspace.splits)) > 1:
        notice(
            f"{studies} studies of up to {counted(experiment.trials, 'trial')}, for each of {splits - 1} test folds "
            "and for the model that ships"
        )
    if searching and experiment.repeats > 1:
        notice(f"The test is run {experiment.repeats} times, with fresh folds and seeds")
    by_reason: dict[str, list[str]] = {}
    for name, reason in dataset.dropped.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        notice(f"Left out {counted(len(names), 'column')}, {reason}: {', '.join(names)}")
    if coded := [f"{f.name} ({', '.join(map(code_name, f.codes))})" for f in dataset.features if f.codes]:
        notice(f"Special codes: {', '.join(coded)}")


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """A live bar on a terminal, and an occasional line in a log."""
    from rich import progress

    columns = progress.BarColumn(), progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal) as bar:
        task, stopwatch, printed = bar.add_task("Starting", total=None), Stopwatch(), 0.0

        def advance(state: Progress) -> None:
            nonlocal printed
            now, text = time.monotonic(), stopwatch.describe(state)
            finishing = state.done == state.total
            bar.update(
                task,
                completed=state.done,
                total=state.total,
                description=f"{text}, finishing" if finishing else text,
            )
            if (
                not _err.is_terminal
                and (now - printed > _SECONDS_BETWEEN_LINES or finishing)
                and printed < float("inf")
            ):
                printed = float("inf") if finishing else now
                notice(text)

        yield advance


def show_verdict(findings: "Findings", folder: Path) -> None:
    """What to do, the arms, the flags, and where the rest is."""
    from ..report.opening import opening
    from ..report.wording import RESTATED, advice, arms_table, causes, policy_lines, verdict_lines

    summary = findings.summary
    sentences = [*verdict_lines(summary), *causes(summary), *policy_lines(findings)]
    if advice(summary) and summary.advice and summary.advice.action in _HOW_TO_SETTLE:
        sentences.append(_HOW_TO_SETTLE[summary.advice.action])
    if summary.restated:
        sentences.append(RESTATED)
    _show_findings(opening(findings), arms_table(summary), sentences, summary.flags)
    use = "" if summary.action == "use_model" else " (not to be used)"
    show_lines([f"Model: {summary.recommended}{use}, in {folder / 'model'}"])
    if (revision := folder / REVISION).exists():
        show_lines([f"To revise the scorecard, edit and run: {revision}"])
    show_lines([f"Report: {folder / 'report.html'}"])


def show_backtest(findings: "BacktestFindings", folder: Path) -> None:
    """The same for a back-test."""
    from ..report.backtest_wording import backtest_table, opening

    summary = findings.summary
    _show_findings(
        opening(findings), backtest_table(summary, with_rivals=False), summary.notes, summary.flags
    )
    show_lines([f"Report: {folder / 'report.html'}"])


def show_change(change: "Change", folder: Path) -> None:
    """The same for one experiment's model against another's."""
    from ..report.change import models_table, opening

    _show_findings(opening(change), models_table(change), [], [])
    show_lines([f"Report: {folder / 'report.html'}"])


def show_reading(description: "DataDescription", target: str) -> None:
    """How a table is read."""
    from ..report.reading import reading

    for block in reading(description, target):
        if isinstance(block, blocks.Table):
            _show_table(block)
        else:
            show_lines([str(block)])


def _show_findings(
    opening: Iterable[blocks.Block], table: blocks.Table, sentences: Iterable[str], flags: Iterable["Flag"]
) -> None:
    for paragraph in opening:
        if isinstance(paragraph, blocks.Lead):
            show_lines(["", paragraph.text], style="bold")
        else:
            show_lines([str(paragraph)])
    _show_table(table)
    show_lines(sentences)
    for flag in flags:
        cure = f" See {flag.option}, with a new --name." if flag.option else ""
        show_lines([f"Red flag: {flag.message}{cure}"], style="red")


def _show_table(block: blocks.Table) -> None:
    cells = [
        [_printable(str(cell)) for cell in row]
        for row in (block.rows[0], *(row.values() for row in block.rows))
    ]
    if len(cells) > _MOST_ROWS_TO_FIT:  # Rich takes a millisecond a row to fit a table to the terminal.
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        print("\n".join("  ".join(map(str.ljust, row, widths)) for row in cells))
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in cells[0]:
        table.add_column(title, overflow="fold")
    for row in cells[1:]:
        table.add_row(*row)
    _out.print(table)


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
