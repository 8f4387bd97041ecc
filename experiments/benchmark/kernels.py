"""The objective, the boosters with it, and KS."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from hscredit.core.models.losses import KSFocusedLoss as PeerLoss
from scipy.special import logit
from sklearn.metrics import roc_curve

from workbench import KSFocusedLoss, ks_statistic, simulate_portfolio

from .timing import against, alternate

ROUNDS = 100


def arrays(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    loans = simulate_portfolio(rows, bad_rate=0.2, numeric=23)
    return loans.filter(like="x").to_numpy(), loans.bad.to_numpy(), logit(loans.true_pd.to_numpy(float))


def replayed(train: Callable[..., Any], objective: Callable[..., Any]) -> Callable[[], Any]:
    """The same training from stored gradients: the least that any custom objective can cost."""
    stored = []

    def record(*arguments: Any) -> Any:
        stored.append(objective(*arguments))
        return stored[-1]

    def replay() -> Any:
        rounds = iter(stored)
        return train(obj=lambda *_: next(rounds))

    train(obj=record)
    return replay


def measure() -> Iterator[dict[str, str]]:
    loss = KSFocusedLoss()
    for rows, repeats in ((24_000, 51), (1_000_000, 9)):
        X, y, margin = arrays(rows)
        data = lgb.Dataset(X[:, :1], y, params={"verbose": -1}).construct()
        sides = {
            name: partial(one.to_lightgbm(api="native"), margin, data)
            for name, one in (("ours", loss), ("peer", PeerLoss()))
        }
        yield against(
            f"Gradient and curvature, {rows:,} rows: speed-up over hscredit",
            *alternate(sides, repeats).values(),
            "≥ 30",
        )
    times = alternate({"ours": partial(ks_statistic, y, margin), "peer": partial(roc_curve, y, margin)}, 5)
    yield against("ks_statistic, 1,000,000 rows: speed-up over roc_curve", *times.values(), "≥ 6")

    for rows, repeats in ((30_000, 15), (300_000, 5)):
        X, y, _ = arrays(rows)
        data = lgb.Dataset(X, y, params={"verbose": -1}).construct()
        params = {
            "num_leaves": 15,
            "learning_rate": 0.05,
            "num_threads": 1,
            "metric": "None",
            "verbose": -1,
            "force_row_wise": True,
        }
        objectives = {"ours": loss.to_lightgbm(api="native"), "built-in": "binary"}
        sides = {
            name: partial(lgb.train, params | {"objective": one}, data, ROUNDS)
            for name, one in objectives.items()
        }
        yield against(
            f"LightGBM, {rows:,} rows: time relative to built-in BCE",
            *alternate(sides, repeats).values(),
            "≤ 1.0",
        )

        params = {"objective": "binary:logistic", "max_depth": 4, "learning_rate": 0.05, "nthread": 1}
        train = partial(xgb.train, params, xgb.QuantileDMatrix(X, y, nthread=1), ROUNDS)
        objective = loss.to_xgboost(api="native")
        sides = {"ours": partial(train, obj=objective), "built-in": train, "free": replayed(train, objective)}
        ours, built_in, free = alternate(sides, repeats).values()
        result = against(f"XGBoost, {rows:,} rows: time relative to built-in BCE", ours, built_in, "≤ 1.1")
        result["Measured"] += f"; an objective that computes nothing, {free.median / built_in.median:.3g}×"
        yield result
