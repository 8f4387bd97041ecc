"""What the experiment scripts share."""

import argparse
import io
import os
import pickle
import platform
import re
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import lightgbm
import numpy as np
import pandas as pd

from workbench.config.settings import PACKAGED
from workbench.config.sources import read_experiment_file
from workbench.data.dataset import Dataset
from workbench.decision.contest import Contest
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.experiment.workspace import Workspace
from workbench.report.cells import markdown_table, signed
from workbench.scoring.files import replacing

ROOT = Path(__file__).parents[1]
SMALL_SETS = ("taiwan", "polish", "german", "bank", "lending_club", "credit_data")
CHOSEN_ON = (*SMALL_SETS, "pakdd2010")
"""The sets that the defaults were chosen on."""
PUBLIC_SETS = (*CHOSEN_ON, "gmsc", "lc_2018", "mortgage_panel")
Rows = list[dict[str, Any]]
PREVIOUS_RELEASE = "b0cc302"
"""The commit of version 0.3.0."""
NOT_FEATURES = ["vintage", "customer", "true_pd"]


def parser(description: str | None, data: bool = False) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    if data:
        arguments.add_argument(
            "--data", type=Path, default=ROOT / "data", help="the folder of public CSV files"
        )
    arguments.add_argument(
        "--reports", type=Path, default=ROOT / "reports", help="where the result is written"
    )
    arguments.add_argument("--work", type=Path, default=ROOT / "runs", help="where finished steps are kept")
    return arguments


def public_set(name: str, folder: Path) -> tuple[Path, str]:
    """A public set's experiment file, and its data with the path moved to `folder`."""
    file = ROOT / "experiments" / "public" / f"{name}.toml"
    data = read_experiment_file(file)["data"]
    return file, data if data.startswith(PACKAGED) else str(folder.absolute() / Path(data).name)


def public_workspace(name: str, folder: Path, **options: Any) -> Workspace:
    file, data = public_set(name, folder)
    return prepare(file, data=data, **options)


def as_frame(dataset: Dataset) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table's features, and the settings that read them as they are beside a column `bad`."""
    columns = {}
    for feature, column in zip(dataset.features, dataset.decoded().T, strict=True):
        codes = np.nan_to_num(column, nan=-1).astype(int) if feature.levels else None
        columns[feature.name] = column if codes is None else pd.Categorical.from_codes(codes, feature.levels)
    labels = [feature.name for feature in dataset.features if feature.levels]
    return pd.DataFrame(columns), {
        "target": "bad",
        "features": list(columns),
        "categorical": labels,
        "guess": False,
    }


def contest_of(workspace: Workspace) -> Contest:
    """Train only what the first verdict compares, in memory. Those arms are the same as in a whole run."""
    arms = [arm.name for arm in workspace.arms if arm.role in ("baseline", "tuned")]
    return Contest(evaluate(cut_down(workspace, arms, shipping=True)))


def true_pds(dataset: Dataset, seed: int) -> np.ndarray:
    """A booster's probabilities for a real table. They are the truth for outcomes that are drawn from them."""
    settings = {"objective": "binary", "num_leaves": 16, "learning_rate": 0.05, "min_data_in_leaf": 50}
    settings |= {"seed": seed, "num_threads": 1, "verbose": -1}
    features = dataset.decoded()
    return lightgbm.train(settings, lightgbm.Dataset(features, dataset.y), 150).predict(features)


def cut_down(workspace: Workspace, arms: Sequence[str], shipping: bool = False) -> Workspace:
    """Only these arms, and by default only the splits that are tested."""
    splits = [split for split in workspace.splits if shipping or len(split.held_out)]
    return replace(workspace, splits=splits, arms=[arm for arm in workspace.arms if arm.name in arms])


def keep_steps(
    step: Callable[..., Any], cases: Iterable[tuple[Any, ...]], folder: Path, *shared: Any, jobs: int = -1
) -> Iterator[Any]:
    """`step(*shared, *case)` for each case, a core each. Finished cases stay in `folder`, to resume from."""
    # Workers can import the script under its real name, but not as __main__.
    step = getattr(import_module(sys.modules[step.__module__].__spec__.name), step.__name__)
    folder.mkdir(parents=True, exist_ok=True)
    files = {case: folder / (re.sub(r"[^\w.]+", "-", " ".join(map(str, case))) + ".pickle") for case in cases}
    waiting = [case for case, file in files.items() if not file.exists()]
    results = joblib.Parallel(jobs, return_as="generator")(
        joblib.delayed(step)(*shared, *case) for case in waiting
    )
    for case, result in zip(waiting, results, strict=True):
        with replacing(files[case]) as draft:
            draft.write_bytes(pickle.dumps(result))
        print("finished", *case, flush=True)
    return (pickle.loads(file.read_bytes()) for file in files.values())


def run_steps(
    step: Callable[..., Rows], cases: Iterable[tuple[Any, ...]], folder: Path, *shared: Any, jobs: int = -1
) -> pd.DataFrame:
    """The same for steps that return rows, as one table."""
    return pd.DataFrame([row for rows in keep_steps(step, cases, folder, *shared, jobs=jobs) for row in rows])


def hardware() -> str:
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}, "
        f"Python {platform.python_version()}"
    )


def publish(path: Path, title: str, command: str, *parts: str | pd.DataFrame) -> None:
    body = [part if isinstance(part, str) else markdown_table(part.to_dict("records")) for part in parts]
    text = "\n\n".join([f"# {title}", f"Written by `{command}` on {hardware()}.", *body]) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    print(text)


def mean_with_error(values: pd.Series) -> str:
    return f"{signed(values.mean())} ± {values.sem():.4f}"


def previous_release(folder: Path) -> Path:
    """That release's files, from this clone's history. Python imports its `workbench` if it starts there."""
    if not (target := folder.absolute() / f"release-{PREVIOUS_RELEASE}").exists():
        archive = subprocess.run(
            ["git", "archive", PREVIOUS_RELEASE], cwd=ROOT, check=True, capture_output=True
        )
        with replacing(target) as draft, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(draft, filter="data")
    return target
