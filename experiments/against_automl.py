"""The recommended model against FLAML and stock LightGBM, on the same folds, time and cores."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from flaml import AutoML
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss

from workbench import ks_statistic
from workbench.report.verdict import Findings

from .common import PUBLIC_SETS, evaluate, parser, public_workspace, publish, run_steps

TOOLS = ("workbench", "FLAML", "LGBMClassifier()")


def step(data: Path, name: str, fold: int) -> list[dict[str, Any]]:
    workspace = public_workspace(name, data)
    dataset, split = workspace.dataset, workspace.splits[fold]
    started = time.perf_counter()
    evaluation = evaluate(replace(workspace, splits=[split]))
    seconds = time.perf_counter() - started
    # A `better` verdict would rest on the scored rows, so only the choice made on inner folds counts.
    predictions = [evaluation.columns(Findings(evaluation, {}).best_bce)["pd"]]

    frame = pd.DataFrame(dataset.matrix).add_prefix("x")
    frame = frame.astype(
        {f"x{at}": "category" for at, f in enumerate(dataset.features) if f.levels is not None}
    )
    X, y, unseen = (
        frame.iloc[split.development],
        dataset.y[split.development].astype(int),
        frame.iloc[split.held_out],
    )
    automl = AutoML(
        task="classification", metric="roc_auc", estimator_list=["lgbm"], n_jobs=1, seed=0, verbose=0
    )
    automl.fit(X, y, time_budget=seconds)
    predictions += [
        model.predict_proba(unseen)[:, 1]
        for model in (automl, LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y))
    ]

    truth = dataset.y[split.held_out]
    return [
        {
            "set": name,
            "tool": tool,
            "ks": ks_statistic(truth, p),
            "log_loss": log_loss(truth, p),
            "seconds": seconds,
        }
        for tool, p in zip(TOOLS, predictions, strict=True)
    ]


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    cases = [(name, fold) for name in PUBLIC_SETS for fold in range(5)]
    results = run_steps(step, cases, args.work / "against-automl", args.data)

    def table(metric: str) -> pd.DataFrame:
        means = results.pivot_table(metric, "set", "tool", sort=False)[list(TOOLS)]
        means.loc["mean"] = means.mean()
        leads = {
            f"workbench − {tool}": (means.workbench - means[tool]).map("{:+.4f}".format) for tool in TOOLS[1:]
        }
        return means.map("{:.4f}".format).assign(**leads).reset_index(names="Data")

    seconds = results.groupby("set").seconds.mean()
    publish(
        args.reports / "against_automl.md",
        "The recommended model against FLAML",
        "python -m experiments.against_automl --data DIR",
        "Means over five outer folds at seed 0, on one core. The workbench's model is the BCE arm that won on inner "
        "folds, at default settings. On each fold FLAML (LightGBM only, AUC) gets the wall time that the workbench "
        f"spent training all four arms and both studies: {np.min(seconds):.0f} to {np.max(seconds):.0f} s by data set, "
        "without MLflow logging and the report. These six sets informed the defaults, at other seeds.",
        "## Held-out KS",
        table("ks"),
        "## Held-out log loss",
        table("log_loss"),
    )


if __name__ == "__main__":
    main()
