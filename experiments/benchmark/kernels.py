"""The objective, the boosters with it, and KS."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from hscredit.core.models.losses import KSFocusedLoss as PeerLoss
from scipy.special import logit
from sklearn.metrics import roc_curve

from workbench import KSFocusedLoss, ks_statistic, simulate_portfolio
from workbench.losses.registry import BUILT_IN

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


def measure(data_folder: Path, scratch: Path, whole_repeats: int) -> Iterator[dict[str, str]]:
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
        )
    times = alternate({"ours": partial(ks_statistic, y, margin), "peer": partial(roc_curve, y, margin)}, 5)
    yield against("ks_statistic, 1,000,000 rows: speed-up over roc_curve", *times.values())

    for rows, repeats in ((30_000, 9), (300_000, 3)):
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
        losses = {name: kind() for name, kind in BUILT_IN.items()}
        objectives = {name: one.to_lightgbm(api="native") for name, one in losses.items()} | {
            "built-in": "binary"
        }
        times = alternate(
            {
                name: partial(lgb.train, params | {"objective": one}, data, ROUNDS)
                for name, one in objectives.items()
            },
            repeats,
        )
        for name in losses:
            work = f"LightGBM with {name}, {rows:,} rows: time relative to built-in BCE"
            yield against(work, times[name], times["built-in"])

        params = {"objective": "binary:logistic", "max_depth": 4, "learning_rate": 0.05, "nthread": 1}
        train = partial(xgb.train, params, xgb.QuantileDMatrix(X, y, nthread=1), ROUNDS)
        sides = {name: partial(train, obj=one.to_xgboost(api="native")) for name, one in losses.items()}
        times = alternate(
            sides | {"built-in": train, "free": replayed(train, loss.to_xgboost(api="native"))}, repeats
        )
        work = f"XGBoost with ks, {rows:,} rows: time relative to an objective that computes nothing"
        yield against(work, times["ks"], times["free"])
        for name in list(losses)[1:]:
            work = f"XGBoost with {name}, {rows:,} rows: time relative to built-in BCE"
            yield against(work, times[name], times["built-in"])
