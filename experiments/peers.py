"""The recommended model against other tools, on the same held-out rows. A rerun resumes it."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from flaml import AutoML
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, QuantileTransformer, SplineTransformer

from workbench import ks_statistic, run

from .common import (
    CHOSEN_ON,
    PUBLIC_SETS,
    Rows,
    mean_with_error,
    parser,
    public_workspace,
    publish,
    run_steps,
)

OURS, LOGISTIC, SPLINES = "Workbench", "Its logistic arm", "Spline logistic"
MOST_ROWS, TESTED_SPLITS, RARE = 20_000, 4, 10


def flaml(X: pd.DataFrame, y: np.ndarray, seconds: float, **options: Any) -> Any:
    automl = AutoML(task="classification", metric="roc_auc", eval_method="cv", n_jobs=-1, seed=0, verbose=0)
    automl.fit(X, y, time_budget=seconds, **options)
    return automl


def catboost(X: pd.DataFrame, y: np.ndarray, seconds: float) -> Any:
    labels = list(X.select_dtypes("category"))
    return CatBoostClassifier(cat_features=labels, verbose=False, allow_writing_files=False).fit(X, y)


def ebm(X: pd.DataFrame, y: np.ndarray, seconds: float) -> Any:
    # A pair of columns has a cell for each pair of levels, which is tens of millions on pakdd2010 unless pooled.
    labels = list(X.select_dtypes("category"))
    pooled = OrdinalEncoder(
        min_frequency=RARE, handle_unknown="use_encoded_value", unknown_value=-1, dtype=int
    )
    columns = make_column_transformer((pooled, labels), remainder="passthrough")
    types = ["nominal"] * len(labels) + ["continuous"] * (X.shape[1] - len(labels))
    return make_pipeline(columns, ExplainableBoostingClassifier(feature_types=types, n_jobs=-1)).fit(X, y)


def splines(X: pd.DataFrame, y: np.ndarray, seconds: float) -> Any:
    quantiles = make_pipeline(
        QuantileTransformer(n_quantiles=200), SimpleImputer(), SplineTransformer(n_knots=6, degree=1)
    )
    columns = make_column_transformer(
        (
            make_union(quantiles, MissingIndicator(error_on_new=False)),
            make_column_selector(dtype_include="number"),
        ),
        (
            OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=RARE),
            make_column_selector(dtype_include="category"),
        ),
    )
    model = LogisticRegressionCV(Cs=np.logspace(-2, 1, 7), cv=3, scoring="neg_log_loss", max_iter=500)
    return make_pipeline(columns, model).fit(X, y)


PEERS: dict[str, Callable[[pd.DataFrame, np.ndarray, float], Any]] = {
    "FLAML": flaml,
    "FLAML on LightGBM": partial(flaml, estimator_list=["lgbm"]),
    "CatBoost": catboost,
    "EBM": ebm,
    SPLINES: splines,
}


def sides(data: Path, name: str, number: int) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]:
    """One split's development rows and outcomes, then its held-out rows and outcomes."""
    workspace = public_workspace(name, data)
    dataset, split = workspace.dataset, workspace.splits[number]
    seen = np.sort(np.random.default_rng(0).permutation(split.development)[:MOST_ROWS])
    table, y = pd.DataFrame(dataset.decoded()).add_prefix("x"), dataset.y.astype(int)
    for column, feature in zip(table, dataset.features, strict=True):
        if feature.levels is not None:
            table[column] = ("level " + table[column].astype(str).fillna("none")).astype("category")
    return table.iloc[seen], y[seen], table.iloc[split.held_out], y[split.held_out]


def our_step(data: Path, name: str, number: int) -> Rows:
    X, y, unseen, outcomes = sides(data, name, number)
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        results = run(X.assign(bad=y), target="bad", out=out, on_notice=lambda notice: None)
        case = {"set": name, "split": number, "seconds": time.perf_counter() - started}
        models = {OURS: results.model, LOGISTIC: results.models["logistic"]}
    return [
        case | {"tool": tool, "ks": ks_statistic(outcomes, model.predict_pd(unseen, force=True))}
        for tool, model in models.items()
    ]


def peer_step(data: Path, seconds: dict[tuple[str, int], float], name: str, number: int, tool: str) -> Rows:
    X, y, unseen, outcomes = sides(data, name, number)
    scores = PEERS[tool](X, y, seconds[name, number]).predict_proba(unseen)[:, 1]
    return [{"set": name, "split": number, "tool": tool, "ks": ks_statistic(outcomes, scores)}]


def main() -> None:
    arguments = parser(__doc__, data=True)
    arguments.add_argument(
        "--splits", type=int, default=TESTED_SPLITS, help="the most splits of a set to test"
    )
    args = arguments.parse_args()
    cases = [
        (name, number)
        for number in range(args.splits)
        for name in PUBLIC_SETS
        if number < sum(len(split.held_out) > 0 for split in public_workspace(name, args.data).splits)
    ]
    ours = run_steps(our_step, cases, args.work / "peers", args.data, jobs=1)
    seconds = ours.groupby(["set", "split"])["seconds"].first().to_dict()
    contests = [(*case, tool) for case in cases for tool in PEERS]
    theirs = run_steps(peer_step, contests, args.work / "peers", args.data, seconds, jobs=1)
    ks = pd.concat([ours, theirs]).pivot_table("ks", "set", "tool", sort=False)
    chosen, peers = ks.index.isin(CHOSEN_ON), list(PEERS)
    means = pd.DataFrame(
        {"Mean, chosen on": ks[chosen].mean(), "Mean, untouched": ks[~chosen].mean(), "Mean, all": ks.mean()}
    ).T
    table = pd.concat(
        [ks.rename(index=lambda name: name if name in CHOSEN_ON else f"{name} (untouched)"), means]
    )
    leads = {f"Workbench minus {tool}": ks[OURS] - ks[tool] for tool in peers}
    leads["Its logistic arm minus the splines"] = ks[LOGISTIC] - ks[SPLINES]
    publish(
        args.reports / "peers.md",
        "Is the recommended model good?",
        f"python -m experiments.peers --data DIR --splits {args.splits}",
        f"Held-out KS, as the mean over at most {args.splits} of a set's default splits. Every tool learns from "
        f"the same rows, at most {MOST_ROWS:,}, with the columns that the workbench's screening keeps, and has "
        "every core. The workbench is a whole default `run` on those rows alone, so its recommendation never "
        "sees the scored ones. FLAML gets that run's wall time, with five-fold cross-validation and its "
        "default learners, or LightGBM alone, which suits a short budget. CatBoost and the Explainable "
        "Boosting Machine (EBM) have their defaults. The "
        "logistic regression has linear splines of quantiles and one-hot levels, with a cross-validated "
        f"penalty. For it and EBM, levels with under {RARE} rows are pooled. The workbench's defaults were "
        "chosen on all sets but those marked untouched, so only those are a clean test.",
        table.map("{:.3f}".format).rename_axis(index="Set", columns=None).reset_index(),
        "± is one standard error across the sets.",
        pd.DataFrame(
            {
                "Mean KS": title,
                "All sets": mean_with_error(own),
                "Untouched sets": mean_with_error(own[~chosen]),
            }
            for title, own in leads.items()
        ),
    )


if __name__ == "__main__":
    main()
