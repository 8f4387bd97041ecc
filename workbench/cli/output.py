"""What the terminal shows. Users' text is never read as markup."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box, progress
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from ..pipeline.run import Progress
    from ..pipeline.tasks import Workspace

_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
_out, _err = Console(**_PLAIN), Console(stderr=True, **_PLAIN)
_SECONDS_BETWEEN_LINES = 10


def notice(message: str) -> None:
    _err.print(_printable(message), soft_wrap=True)


def show_start(workspace: "Workspace") -> None:
    dataset, experiment = workspace.dataset, workspace.experiment
    notice(
        f"{experiment.name}: {len(dataset.y):,} rows, {dataset.y.sum():,} bad, {len(dataset.features):,} features, "
        f"{experiment.booster}"
    )
    if dataset.dropped:
        left_out = [f"{name} ({reason})" for name, reason in dataset.dropped.items()]
        notice(
            f"Left out: {', '.join(left_out[:10])}"
            + (f" and {len(left_out) - 10} more" if left_out[10:] else "")
        )


@contextmanager
def progress_bar() -> Iterator[Callable[["Progress"], None]]:
    """A live bar on a terminal, and an occasional line in a log."""
    columns = progress.BarColumn(), progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal) as bar:
        task, started, printed, resumed_at = bar.add_task("Starting", total=None), time.monotonic(), 0.0, None

        def advance(state: "Progress") -> None:
            nonlocal printed, resumed_at
            now, resumed_at = time.monotonic(), state.done if resumed_at is None else resumed_at
            text = f"{state.done}/{state.total} trials"
            if state.best_ks is not None:
                text += f", best validation KS {state.best_ks:.4f}"
            if resumed_at < state.done < state.total:
                left = round((now - started) / (state.done - resumed_at) * (state.total - state.done))
                text += f", {left // 60}:{left % 60:02} left"
            finishing = state.done == state.total
            bar.update(
                task, completed=state.done, total=state.total, description=text + ", finishing" * finishing
            )
            if (
                not _err.is_terminal
                and (now - printed > _SECONDS_BETWEEN_LINES or finishing)
                and printed < float("inf")
            ):
                printed = float("inf") if finishing else now
                notice(text)

        yield advance


def show_verdict(summary: Mapping[str, Any], folder: Path) -> None:
    from ..report.decision import arms_table, sentence

    _out.print()
    _out.print(sentence(summary), style="bold", soft_wrap=True)
    _show_table(arms_table(summary))
    _out.print(
        f"Verdict: {summary['verdict']}. Recommended: {summary['recommended']}, in {folder / 'model'}",
        soft_wrap=True,
    )
    _out.print(f"Report: {folder / 'report.html'}", soft_wrap=True)


def show_reading(description: Mapping[str, Any], target: str) -> None:
    from ..report import document
    from ..report.audit import reading

    for block in reading(description, target):
        if isinstance(block, document.Table):
            _show_table(block.frame)
        else:
            _out.print(_printable(str(block)), soft_wrap=True)


def _show_table(frame: Any) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in frame.columns:
        table.add_column(title, overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*map(_printable, row))
    _out.print(table)


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
