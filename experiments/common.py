"""What the experiment scripts share."""

import argparse
import json
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from workbench.config import ARMS, PACKAGED, read_experiment_file
from workbench.pipeline.coordinator import Coordinator
from workbench.pipeline.executors import InProcess
from workbench.pipeline.manifest import begin, describe, record_evaluation
from workbench.pipeline.prepare import prepare
from workbench.pipeline.tasks import Workspace
from workbench.report.tables import markdown_table, signed
from workbench.store.evaluation import Evaluation
from workbench.store.ledger import Ledger

ROOT = Path(__file__).parents[1]
PUBLIC_SETS = ("taiwan", "polish", "german", "bank", "lending_club", "credit_data")
Rows = list[dict[str, Any]]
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
    return file, data if data.startswith(PACKAGED) else str(folder / Path(data).name)


def public_workspace(name: str, folder: Path, **options: Any) -> Workspace:
    file, data = public_set(name, folder)
    workspace = prepare(file, data=data, **options)
    return without_shipping(workspace)


def without_shipping(workspace: Workspace) -> Workspace:
    return replace(workspace, splits=[split for split in workspace.splits if len(split.held_out)])


def evaluate(workspace: Workspace, arms: Sequence[str] = ARMS, ledger: Ledger | None = None) -> Evaluation:
    """The product's own comparison, in memory: no MLflow, Optuna storage or report."""
    ledger = ledger or Ledger()
    begin(ledger, workspace, describe(workspace))
    coordinator = Coordinator(workspace, ledger, arms, ablate=False)
    coordinator.run(InProcess(workspace))
    record_evaluation(coordinator)
    return Evaluation.read(ledger)


def run_steps(
    step: Callable[..., Rows], cases: Iterable[tuple[Any, ...]], folder: Path, *shared: Any
) -> pd.DataFrame:
    """Run `step(*shared, *case)` for each case, a core each. Finished cases stay in `folder`, to resume from."""
    # Workers can import the script under its real name, but not as __main__.
    step = getattr(import_module(sys.modules[step.__module__].__spec__.name), step.__name__)
    folder.mkdir(parents=True, exist_ok=True)
    files = {case: folder / (re.sub(r"[^\w.]+", "-", " ".join(map(str, case))) + ".json") for case in cases}
    waiting = [case for case, file in files.items() if not file.exists()]
    results = joblib.Parallel(-1, return_as="generator")(
        joblib.delayed(step)(*shared, *case) for case in waiting
    )
    for case, rows in zip(waiting, results, strict=True):
        files[case].write_text(json.dumps(rows))
        print("finished", *case, flush=True)
    return pd.DataFrame([row for file in files.values() for row in json.loads(file.read_text())])


def hardware() -> str:
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}, "
        f"Python {platform.python_version()}"
    )


def publish(path: Path, title: str, command: str, *parts: str | pd.DataFrame) -> None:
    body = [part if isinstance(part, str) else markdown_table(part) for part in parts]
    text = "\n\n".join([f"# {title}", f"Written by `{command}` on {hardware()}.", *body]) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    print(text)


def mean_with_error(values: pd.Series) -> str:
    return f"{signed(values.mean())} ± {values.sem():.4f}"
