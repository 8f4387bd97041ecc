"""A tracked study against the hand-written script, and two workers against one."""

import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from workbench.pipeline.coordinator import Coordinator
from workbench.pipeline.manifest import begin, describe
from workbench.pipeline.prepare import prepare
from workbench.pipeline.run import train_missing
from workbench.pipeline.tracker import Tracker
from workbench.store.ledger import Ledger
from workbench.tuning.storage import StudyMirror

from . import glue
from .timing import against, alternate, duration, row

TRIALS, ROUNDS = 30, 200
TAIWAN = {"target": "default.payment.next.month"}
FIXED = {"pruning": False, "metric": "ks", "boosting": {"max_rounds": ROUNDS, "patience": 0}}


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:4])  # Its own, and that of the children that have ended.


def tracked_study(data: Path, trials: int, **settings: Any) -> dict[str, float]:
    """`run` with the loss's study alone, in new worker processes and new stores."""
    me = psutil.Process()
    before, others = cpu_seconds(me), set(me.children())
    with tempfile.TemporaryDirectory() as out, ExitStack() as stack:
        workspace = prepare(data, **TAIWAN, trials=trials, out=out, **settings)
        experiment = workspace.experiment
        (experiment.out / experiment.name).mkdir()
        ledger = stack.enter_context(closing(Ledger(experiment.out / experiment.name)))
        manifest = begin(ledger, workspace, describe(workspace))
        coordinator = Coordinator(workspace, ledger, ["ks_tuned"], ablate=False)
        tracker = stack.enter_context(closing(Tracker(experiment, manifest, True, print)))
        (sender,) = set(me.children()) - others
        mirror = stack.enter_context(closing(StudyMirror(experiment.out, None)))
        mirror.attach(list(coordinator.searches.values()), experiment.name, manifest["identity"])
        marks = []
        train_missing(coordinator, mirror, lambda progress: marks.append(time.perf_counter()), print)
        tracker.finish(verdict=False)
        warm = time.perf_counter() - marks[trials // 3]
        tracking = cpu_seconds(sender)
        best = max(record.metrics["val_ks"] for record in ledger.records() if record.state == "complete")
    return {"ks": best, "warm": warm, "tracking": tracking, "cpu": cpu_seconds(me) - before}


def script_study(data: Path, trials: int) -> dict[str, float]:
    workspace = prepare(data, **TAIWAN)
    shared = {"learning_rate", "num_leaves", "min_data_in_leaf", "lambda_l2", "feature_fraction", "max_bin"}
    params = workspace.experiment.boosting.model_dump(include=shared) | {
        "num_threads": 2,
        "metric": "None",
        "verbose": -1,
    }
    X, y = workspace.dataset.matrix, workspace.dataset.y.astype(int)
    with tempfile.TemporaryDirectory() as out:
        return {"ks": glue.study(X, y, workspace.splits[0].folds, params, ROUNDS, trials, Path(out))}


def measure(data: Path, repeats: int) -> Iterator[dict[str, str]]:
    sides = {
        "script": partial(script_study, data),
        "fixed": partial(tracked_study, data, jobs=2, **FIXED),
        "default": partial(tracked_study, data, jobs=2),
        "one worker": partial(tracked_study, data, jobs=1, **FIXED),
    }
    results = defaultdict(list)

    def once(name: str) -> None:  # The warm-up is a study of two trials.
        results[name].append(sides[name](TRIALS if results[name] else 2))

    times = alternate({name: partial(once, name) for name in sides}, repeats)
    ks = {name: own[-1]["ks"] for name, own in results.items()}
    yield against(
        f"Tracked study, {TRIALS} trials of {ROUNDS} rounds: speed-up over the script",
        times["fixed"],
        times["script"],
        "≥ 5",
    )
    yield against("The same with default stopping and pruning", times["default"], times["script"], "≥ 10")
    detail = f"ours {ks['default']:.4f}, the script's {ks['script']:.4f}"
    yield row(
        "Its best validation KS: distance from the script's",
        abs(ks["default"] - ks["script"]),
        "≤ 0.003",
        detail,
        "",
    )
    tracking, cpu = (
        statistics.median(one[key] for one in results["fixed"][1:]) for key in ("tracking", "cpu")
    )
    detail = f"{duration(tracking)} of {duration(cpu)}, with importing MLflow and creating its store"
    yield row(
        "Plots and MLflow: share of the unpruned study's CPU time", 100 * tracking / cpu, "≤ 20", detail, "%"
    )
    two, one = (
        statistics.median(run["warm"] for run in results[name][1:]) for name in ("fixed", "one worker")
    )
    detail = f"{duration(two)} against {duration(one)}, for the last {TRIALS - TRIALS // 3} trials and their logging"
    yield row("Two workers, once started: speed-up over one", one / two, "≥ 1.7", detail)
    yield against("The same from a cold start", times["fixed"], times["one worker"], "")
