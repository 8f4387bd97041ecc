"""Whole commands against the previous release's, and a scorecard against optbinning's."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from workbench import simulate_portfolio

from ..common import NOT_FEATURES, ROOT, previous_release
from .commands import python
from .timing import against, alternate

CARD = ["--booster", "scorecard", "--holdout", 0.25]
OPTBINNING = """
import sys
import optbinning, pandas
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
X = pandas.read_csv(sys.argv[1])
X, X_test, y, y_test = train_test_split(X.drop(columns="bad"), X.bad, test_size=0.25, random_state=0)
process = optbinning.BinningProcess(
    list(X), max_n_bins=8, min_bin_size=0.03, selection_criteria={"iv": {"strategy": "highest", "top": 12}}
)
scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
points = optbinning.Scorecard(process, LogisticRegression(), "pdo_odds", scale, rounding=True).fit(X, y).score(X_test)
print(ks_2samp(points[y_test == 1], points[y_test == 0]).statistic)
"""


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    release, file, out = previous_release(scratch), scratch / "loans.csv", scratch / "runs"

    def write(rows: int, numeric: int) -> None:
        simulate_portfolio(rows, numeric=numeric, seed=rows + 34).drop(columns=NOT_FEATURES).to_csv(
            file, index=False
        )

    def run(code: Path, *options: Any) -> None:
        shutil.rmtree(out, ignore_errors=True)
        python(code, "-m", "workbench", "run", file, "--target", "bad", "--out", out, *options)

    def row(work: str, ours: Any, theirs: Any, times: int = repeats) -> dict[str, str]:
        return against(work, *alternate({"ours": ours, "theirs": theirs}, times, warm_up=False).values())

    write(2000, 10)
    for code in (ROOT, release):  # Fills the caches of bytecode, Numba and MLflow's empty store.
        python(code, "-m", "compileall", "-q", "workbench")
        run(code, *CARD, "--trials", 3)
    loans = pd.read_csv(data / "lc_2018.csv.gz", dtype=str).sample(6000, random_state=0).sort_index()
    loans.rename(columns={"loan_status": "bad"}).to_csv(file, index=False)
    yield row(
        "A default run on 6,000 rows of lc_2018: speed-up over 0.3.0",
        partial(run, ROOT),
        partial(run, release),
    )
    for rows, numeric in ((6000, 10), (150_000, 18), (1_000_000, 18)):
        write(rows, numeric)
        work = f"The same on {rows:,} simulated rows: speed-up"
        yield row(work, partial(run, ROOT), partial(run, release), repeats if rows < 100_000 else 1)
    scoring = ["-m", "workbench", "predict", out / "loans/model", file, "-o", scratch / "scored.parquet"]
    yield row(
        "predict on those: speed-up over 0.3.0",
        *(partial(python, code, *scoring) for code in (ROOT, release)),
    )
    write(6000, 10)
    yield row(
        "--repeats 5 on 6,000 rows: time relative to one",
        partial(run, ROOT, "--repeats", 5),
        partial(run, ROOT),
        1,
    )
    write(20_000, 18)
    card = partial(run, ROOT, *CARD, "--loss", "none")
    work = "A scorecard with --loss none on 20,000 rows: speed-up over 0.3.0 with --trials 1"
    yield row(work, card, partial(run, release, *CARD, "--trials", 1))
    write(100_000, 45)
    work = "The same on 100,000 × 47: speed-up over a script that fits and scores optbinning's"
    yield row(work, card, partial(python, scratch, "-c", OPTBINNING, file))
