"""A tracked study against the hand-written script, and two workers against one."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

from workbench.pipeline.prepare import prepare

from . import glue, tracked
from .timing import duration, row

TRIALS, ROUNDS = 30, 200
FIXED = {"pruning": False, "metric": "ks", "boosting": {"max_rounds": ROUNDS, "patience": 0}}
Side = Callable[[int, Path], dict[str, float]]


def script(data: Path) -> Side:
    workspace = prepare(data, **tracked.TAIWAN)
    shared = {"learning_rate", "num_leaves", "min_data_in_leaf", "lambda_l2", "feature_fraction", "max_bin"}
    params = workspace.experiment.boosting.model_dump(include=shared)
    params |= {"num_threads": 2, "metric": "None", "verbose": -1}
    X, y = workspace.dataset.matrix, workspace.dataset.y.astype(int)
    return partial(glue.study, X, y, workspace.splits[0].folds, params, ROUNDS)


def in_new_process(side: Side, trials: int) -> dict[str, float]:
    """The side's own figures, and `whole`: its time with imports and the creation of its stores."""
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            figures = process.submit(side, trials, Path(out)).result()
            return figures | {"whole": time.perf_counter() - started}


def measure(data: Path, repeats: int) -> Iterator[dict[str, str]]:
    sides = {
        "script": script(data),
        "fixed": partial(tracked.study, data, FIXED | {"jobs": 2}),
        "default": partial(tracked.study, data, {"jobs": 2}),
        "one worker": partial(tracked.study, data, FIXED | {"jobs": 1}),
    }
    for name in ("script", "fixed"):  # Fills the disk's and Numba's caches.
        in_new_process(sides[name], 1)
    runs = pd.DataFrame(
        in_new_process(side, TRIALS) | {"side": name} for _ in range(repeats) for name, side in sides.items()
    )
    medians = runs.assign(warm_up=runs.whole - runs.seconds).groupby("side").median()
    theirs, fixed, default, alone = (medians.loc[name] for name in sides)

    def faster(work: str, ours: pd.Series, rival: pd.Series, target: str) -> dict[str, str]:
        detail = (
            f"{duration(ours.seconds)} against {duration(rival.seconds)}; warm-up {duration(ours.warm_up)} and "
            f"{duration(rival.warm_up)}; with warm-up {rival.whole / ours.whole:.3g}×"
        )
        return row(work, rival.seconds / ours.seconds, target, detail)

    yield faster(
        f"Tracked study, {TRIALS} trials of {ROUNDS} rounds: speed-up over the script", fixed, theirs, "≥ 5"
    )
    yield faster("The same with default stopping and pruning", default, theirs, "≥ 10")
    detail = f"ours {default.ks:.4f}, with {default.pruned:.0f} trials pruned; the script's {theirs.ks:.4f}"
    distance = abs(default.ks - theirs.ks)
    yield row("Its best validation KS: distance from the script's", distance, "≤ 0.003", detail, "")
    detail = f"{duration(fixed.tracking)} of {duration(fixed.cpu)}, warm-up included"
    share = 100 * fixed.tracking / fixed.cpu
    yield row("Plots and MLflow: share of the unpruned study's CPU time", share, "≤ 20", detail, "%")
    yield faster("Two workers: speed-up over one", fixed, alone, "≥ 1.7")
