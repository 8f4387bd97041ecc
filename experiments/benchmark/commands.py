"""Whole commands, each in a new process, against the released commit and against reading the file."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from workbench import load_results, simulate_portfolio
from workbench.config.sources import read_experiment_file

from ..common import NOT_FEATURES, RELEASED, ROOT, public_set, released_source
from .timing import against, alternate, duration, row

LOGGED = 100


def python(folder: Path, *arguments: Any) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


class Contest:
    """One experiment file, run by this checkout and by the released commit."""

    def __init__(self, scratch: Path, name: str, settings: dict[str, Any]) -> None:
        self.file = scratch / f"{name}.toml"
        self.sources = {"ours": ROOT, "released": released_source(scratch)}
        self.file.write_text(tomli_w.dumps(settings), "utf-8")

    def out(self, side: str) -> Path:
        return self.file.with_suffix(f".{side}")

    def run(self, side: str, without: str = "*") -> None:
        """Run it, after deleting what matches `without` in the output folder."""
        for path in list(self.out(side).glob(without)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        python(
            self.sources[side], "-m", "workbench", "run", self.file, "--out", self.out(side), "--name", "x"
        )

    def sides(self, without: str = "*") -> dict[str, Callable[[], None]]:
        return {side: partial(self.run, side, without) for side in self.sources}

    def summary(self, side: str) -> dict[str, Any]:
        return json.loads((self.out(side) / "x" / "summary.json").read_bytes())


def simulated(scratch: Path, rows: int) -> dict[str, Any]:
    file = scratch / f"{rows}.csv"
    simulate_portfolio(rows, seed=rows).drop(columns=NOT_FEATURES).to_csv(file, index=False)
    return {"data": str(file), "target": "bad"}


def public(name: str, data: Path) -> dict[str, Any]:
    file, table = public_set(name, data)
    return read_experiment_file(file) | {"data": table}


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    small = simulated(scratch, 1000)
    contest = Contest(scratch, "small", small | {"trials": LOGGED // 2, "holdout": 0.25})
    for run in contest.sides().values():  # This also fills the disk's and Numba's caches.
        run()
    times = alternate(contest.sides("ml*"), repeats, warm_up=False)
    yield against(
        f"Sending {LOGGED} finished trials and the arms to a new MLflow store: speed-up over {RELEASED}",
        *times.values(),
        "≥ 2.5",
    )
    sides = {
        "pandas": partial(python, ROOT, "-c", f"import pandas; pandas.read_csv({small['data']!r})"),
        "inspect": partial(python, ROOT, "-m", "workbench", "inspect", small["data"], "--target", "bad"),
        "again": partial(contest.run, "ours", "nothing"),
    }
    reading, inspecting, again = alternate(sides, 5).values()
    yield against(
        "inspect on 1,000 rows: time relative to a script that reads them with pandas",
        inspecting,
        reading,
        "≤ 2",
    )
    yield against("Running a finished experiment again: the same", again, reading, "≤ 4")

    for name, settings in (
        ("6,000 simulated rows", simulated(scratch, 6000)),
        ("gmsc, 150,000 rows", public("gmsc", data)),
    ):
        contest = Contest(scratch, "holdout", settings | {"holdout": 0.25})
        times = alternate(contest.sides(), repeats, warm_up=False)
        result = against(
            f"A run with holdout = 0.25 on {name}: speed-up over {RELEASED}", *times.values(), "≥ 2"
        )
        ours, theirs = (
            own["arms"][own["recommended"]]["ks"] for own in map(contest.summary, contest.sources)
        )
        yield result | {"Measured": f"{result['Measured']}; held-out KS {ours:.4f} against {theirs:.4f}"}
        records = load_results(contest.out("ours") / "x").findings.evaluation.select("arm", "logistic")
        seconds = sum(record.finished - record.started for record in records)
        yield row(
            "Its logistic arm: one worker's time, as a share of the run's",
            100 * seconds / times["ours"].median,
            "≤ 10",
            duration(seconds),
            "%",
        )

    for name, rows in (("lending_club", 9857), ("taiwan", 30_000)):
        times = alternate(Contest(scratch, name, public(name, data)).sides(), repeats, warm_up=False)
        yield against(
            f"A default, cross-fitted run on {name}, {rows:,} rows: time relative to {RELEASED}'s one holdout",
            *times.values(),
            "≤ 1.5",
        )
