"""Which curvature lets the plain `lgb.train` and `xgb.train` recipes train."""

from functools import partial
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from scipy.special import expit

from workbench import KSFocusedLoss
from workbench.metrics.ranking import rank

from .common import SMALL_SETS, parser, public_workspace, publish, run_steps

LOSS, ROUNDS = KSFocusedLoss(), 200
BUILT_IN, OURS = "built-in BCE", "the workbench's"
NO_FLOOR, FOCUS_ONLY = "the same without its floor", "(1 + focus_weight·k)·p(1−p)"
CANDIDATES = (BUILT_IN, OURS, NO_FLOOR, FOCUS_ONLY, "exact, floored at 1e-6", "max(exact, p(1−p))")


def objective(candidate: str, margin: np.ndarray, dataset: Any) -> tuple[np.ndarray, np.ndarray]:
    y, p = dataset.get_label(), expit(margin.astype(float))
    gradient, slope = LOSS.boosting_terms(y, margin, None)[0], p * (1 - p)
    if candidate in (NO_FLOOR, FOCUS_ONLY):
        middle = (p[y == 1].mean() + p[y == 0].mean()) / 2
        emphasis = 1 + LOSS.focus_weight * np.exp(-0.5 * ((p - middle) / LOSS.bandwidth) ** 2)
        damping = (LOSS.ks_weight + LOSS.var_weight) / (2 * np.where(y == 1, y.mean(), 1 - y.mean()))
        return gradient, slope * (emphasis + damping if candidate == NO_FLOOR else emphasis)
    exact = LOSS.hessian(y, p) * slope**2 + gradient * (1 - 2 * p)
    return gradient, np.maximum(exact, slope if "max" in candidate else 1e-6)


def step(data: Path, booster: str, candidate: str, name: str) -> list[dict[str, Any]]:
    workspace, rows = public_workspace(name, data, outer_folds=3), []
    X, y = workspace.dataset.decoded(), workspace.dataset.y
    types = ["q" if feature.levels is None else "c" for feature in workspace.dataset.features]
    custom = {BUILT_IN: None, OURS: LOSS.to_lightgbm(api="native")}.get(
        candidate, partial(objective, candidate)
    )
    for split in (split for split in workspace.splits if len(split.held_out)):
        seen, unseen = split.development, split.held_out
        if booster == "lightgbm":
            categories = [at for at, kind in enumerate(types) if kind == "c"]
            params = {"objective": custom or "binary", "metric": "None", "verbose": -1, "num_threads": 1}
            model = lgb.train(params, lgb.Dataset(X[seen], y[seen], categorical_feature=categories), ROUNDS)
            margin = model.predict(X, raw_score=True)
        else:
            table = partial(xgb.DMatrix, feature_types=types, enable_categorical=True)
            model = xgb.train(
                {"objective": "binary:logistic", "nthread": 1}, table(X[seen], y[seen]), ROUNDS, obj=custom
            )
            margin = model.predict(table(X), output_margin=True)
        scores = {"ks": rank(y[unseen], margin[unseen]).ks, "margin": float(np.abs(margin).max())}
        rows.append({"booster": booster, "candidate": candidate, "set": name} | scores)
    return rows


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    cases = [
        (b, candidate, name)
        for b in ("lightgbm", "xgboost")
        for candidate in CANDIDATES
        for name in SMALL_SETS
    ]
    results = run_steps(step, cases, args.work / "curvature", args.data)
    ks = results.groupby(["booster", "candidate", "set"]).ks.mean()
    table = [
        {
            "Booster": booster,
            "Curvature": candidate,
            "Mean KS": f"{own.ks.mean():.3f}",
            "Worst set, against BCE": f"{(ks[booster, candidate] - ks[booster, BUILT_IN]).min():+.3f}",
            "Largest margin": f"{own.margin.max():,.2f}",
        }
        for (booster, candidate), own in results.groupby(["booster", "candidate"], sort=False)
    ]
    publish(
        args.reports / "curvature.md",
        "Choosing the curvature",
        "python -m experiments.curvature --data DIR",
        "Held-out KS on three folds of the six small public sets: default weights, each booster's stock "
        f"settings, {ROUNDS} rounds and no early stopping. Every candidate gets the exact gradient. BCE "
        "overfits at these settings, so a lead over it here is no evidence for the loss.",
        pd.DataFrame(table),
    )


if __name__ == "__main__":
    main()
