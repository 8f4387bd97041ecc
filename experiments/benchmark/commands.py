"""Whole commands, each in a new process, on a small table and a larger one."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from workbench import simulate_portfolio

from ..common import NOT_FEATURES, ROOT
from .timing import alternate, duration

TABLES = ((6000, 10), (150_000, 18))
POLICY = ["--approve", 0.7, "--loss-on-bad", 4, "--margin-on-good", 1]
COMMANDS = {
    "inspect": ["inspect", "loans.csv", "--target", "bad"],
    "run": ["run", "loans.csv", "--target", "bad", "--name", "trees"],
    "run --booster scorecard --loss none": [
        *(
            "run",
            "loans.csv",
            "--target",
            "bad",
            "--name",
            "card",
            "--booster",
            "scorecard",
            "--loss",
            "none",
        ),
    ],
    "run, its revision": ["run", "runs/card/revision.toml"],
    "report --against": ["report", "card-r1", "--against", "card"],
    "sweep": ["sweep", "loans.csv", "--target", "bad"],
    "report, with an approval rate and prices": ["report", "trees", *POLICY],
    "predict": ["predict", "runs/trees/model", "loans.csv", "-o", "scored.csv"],
    "predict --reasons 4, a scorecard": [
        "predict",
        "runs/card/model",
        "loans.csv",
        "-o",
        "scored.csv",
        "--reasons",
        4,
    ],
    "export, boosted trees as SQL": ["export", "runs/trees/model", "-o", "trees.sql"],
    "export --check, a scorecard": ["export", "runs/card/model", "-o", "card.sql", "--check", "loans.csv"],
    "export, a scorecard as PMML": ["export", "runs/card/model", "-o", "card.pmml"],
    "backtest --against --protected": [
        *("backtest", "runs/trees/model", "later.csv", "--target", "bad"),
        *("--against", "runs/card/model", "--protected", "c1"),
    ],
    "recalibrate": ["recalibrate", "runs/trees/model", "later.csv", "--target", "bad", "-o", "runs/new"],
}


def python(folder: Path, *arguments: Any) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def every_command(folder: Path, repeats: int) -> dict[str, float]:
    def command(arguments: list[Any]) -> None:
        if arguments[0] == "inspect":  # It is the first, so each repeat starts afresh.
            shutil.rmtree(folder / "runs", ignore_errors=True)
        python(folder, "-m", "workbench", *arguments)

    sides = {title: partial(command, arguments) for title, arguments in COMMANDS.items()}
    sides["For scale: pandas reading the file"] = partial(
        python, folder, "-c", "import pandas; pandas.read_csv('loans.csv')"
    )
    return {title: timed.median for title, timed in alternate(sides, repeats, warm_up=False).items()}


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    python(ROOT, "-m", "compileall", "-q", "workbench")
    times = {}
    for rows, numeric in TABLES:
        loans = simulate_portfolio(rows, numeric=numeric, seed=rows + 1).drop(columns=NOT_FEATURES)
        loans.to_csv(scratch / "loans.csv", index=False)
        simulate_portfolio(rows, numeric=numeric, seed=rows + 2).to_csv(scratch / "later.csv", index=False)
        times[f"{rows:,} × {loans.shape[1] - 1}"] = every_command(scratch, repeats)
    for title in next(iter(times.values())):
        yield {"Command": title} | {table: duration(own[title]) for table, own in times.items()}
