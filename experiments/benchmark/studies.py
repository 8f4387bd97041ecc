"""A tracked study against the hand-written script, and two workers against one."""

import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from workbench.experiment.prepare import prepare

from ..common import ROOT
from . import glue, tracked
from .commands import python
from .timing import duration, row

TRIALS, ROUNDS, FOLDS = 30, 200, 5
FIXED = {
    "pruning": False,
    "metric": "ks",
    "inner_folds": FOLDS,
    "boosting": {"max_rounds": ROUNDS, "patience": 0},
}
Side = Callable[[int, Path], dict[str, float]]
CALL = """
import pathlib, pickle, sys
file = pathlib.Path(sys.argv[1])
file.write_bytes(pickle.dumps(pickle.loads(file.read_bytes())()))
"""


def script(data: Path, settings: dict[str, object]) -> Side:
    """The script, with the folds and the booster's settings that ours has under `settings`."""
    workspace = prepare(data, **tracked.TAIWAN, **settings)
    boosting = workspace.experiment.boosting
    shared = {"learning_rate", "num_leaves", "min_data_in_leaf", "lambda_l2", "feature_fraction", "max_bin"}
    params = boosting.model_dump(include=shared) | {"num_threads": 2, "metric": "None", "verbose": -1}
    X, y = workspace.dataset.decoded(), workspace.dataset.y.astype(int)
    folds = [(fold.fit.training, fold.validation) for fold in workspace.splits[0].folds]
    return partial(glue.study, X, y, folds, params, boosting.max_rounds, boosting.patience)


def in_new_process(side: Side, trials: int) -> dict[str, float]:
    """The side's own figures, and its `seconds` from the start of Python to its end."""
    with tempfile.TemporaryDirectory() as out:
        file = Path(out, "call.pickle")
        file.write_bytes(pickle.dumps(partial(side, trials, Path(out))))
        started = time.perf_counter()
        python(ROOT, "-c", CALL, file)
        return {"seconds": time.perf_counter() - started} | pickle.loads(file.read_bytes())


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    taiwan = data / "taiwan.csv"
    sides = {
        "script": script(taiwan, FIXED),
        "fixed": partial(tracked.study, taiwan, FIXED | {"jobs": 2}),
        "one worker": partial(tracked.study, taiwan, FIXED | {"jobs": 1}),
        "thrifty script": script(taiwan, {}),
        "default": partial(tracked.study, taiwan, {"jobs": 2}),
    }
    for name in ("thrifty script", "default"):  # Fills the disk's and Numba's caches.
        in_new_process(sides[name], 2)
    runs = pd.DataFrame(
        in_new_process(side, TRIALS) | {"side": name} for _ in range(repeats) for name, side in sides.items()
    )
    medians = runs.groupby("side").median()
    theirs, fixed, alone, thrifty, default = (medians.loc[name] for name in sides)

    def faster(work: str, ours: pd.Series, rival: pd.Series) -> dict[str, str]:
        detail = (
            f"{duration(ours.seconds)} against {duration(rival.seconds)}; best validation KS {ours.ks:.4f} and "
            f"{rival.ks:.4f}"
        )
        return row(work, rival.seconds / ours.seconds, detail)

    yield faster(
        f"Tracked study, {TRIALS} trials of {ROUNDS} rounds: speed-up over the script", fixed, theirs
    )
    yield faster("The same with two workers: speed-up over one", fixed, alone)
    yield faster(
        "The default study: speed-up over the script with early stopping, pruning and reused bins",
        default,
        thrifty,
    )
