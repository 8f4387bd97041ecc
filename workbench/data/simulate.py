"""A loan portfolio whose true probabilities of default are known."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from ..errors import WorkbenchError

_INFORMATIVE = 8
_RISK_SPREAD = 1.45  # About the standard deviation of the unscaled risk below.


def simulate_portfolio(
    rows: int = 10_000,
    *,
    bad_rate: float = 0.1,
    signal: float = 1.2,
    numeric: int = 10,
    categorical: int = 2,
    vintages: int = 12,
    drift: float = 0.0,
    repeat_share: float = 0.0,
    label_noise: float = 0.0,
    seed: int = 0,
) -> Any:
    """A DataFrame of features `x1…` and `c1…`, then `vintage`, `customer`, `true_pd` and `bad`.

    Every seed samples the same population, so a large second sample shows a model's true performance.
    `true_pd` is not a feature: drop it before training.

    Args:
        signal: about the standard deviation of the true log-odds. The first eight numbers and all
            the categories carry it, through curves and interactions; further numbers are noise.
        drift: how far the applicants, and the effect of `x1`, move from the first vintage to the last.
        repeat_share: the share of loans that go to a customer who has another. A customer's loans
            have similar features and share a hidden risk, which `true_pd` includes.
        label_noise: the share of labels that are drawn again at the bad rate, whatever the features.
    """
    if numeric < _INFORMATIVE or not (0 < bad_rate < 1 and 0 <= repeat_share < 1 and 0 <= label_noise <= 1):
        raise WorkbenchError(f"Use numeric ≥ {_INFORMATIVE}, and shares and rates between 0 and 1.")
    rng = np.random.default_rng(seed)
    customers = max(1, round(rows * (1 - repeat_share)))
    customer = rng.permutation(np.r_[np.arange(customers), rng.integers(customers, size=rows - customers)])
    vintage = np.sort(rng.integers(vintages, size=rows))
    shift = drift * (vintage / max(vintages - 1, 1) - 0.5)

    x = 0.95 * rng.standard_normal((numeric, customers), np.float32)[:, customer]
    x += 0.31 * rng.standard_normal((numeric, rows), np.float32)
    x[1] = 0.5 * x[0] + 0.87 * x[1] + shift
    risk = (0.7 - 0.7 * shift) * x[0] + 0.4 * x[1] + 0.7 * np.tanh(1.5 * x[2]) + 0.5 * np.abs(x[3])
    risk += 0.35 * x[4] * x[5] + 0.9 * (x[6] > 1) + 0.2 * x[7]
    columns = {f"x{number}": values for number, values in enumerate(x, 1)}
    for number in range(1, categorical + 1):
        level = rng.integers(6, size=customers)[customer]
        risk += 0.45 * np.sin(2.0 * level + number) / np.sqrt(categorical)
        columns[f"c{number}"] = pd.Categorical.from_codes(level, list("ABCDEF"))
    if repeat_share:
        risk += 0.6 * rng.standard_normal(customers)[customer]

    log_odds = signal * risk / _RISK_SPREAD
    intercept = brentq(lambda b: expit(log_odds + b).mean() - bad_rate, -100, 100)
    true_pd = (1 - label_noise) * expit(log_odds + intercept) + label_noise * bad_rate
    roles = {
        "vintage": (np.datetime64("2020-01") + vintage).astype("datetime64[s]"),
        "customer": customer,
        "true_pd": true_pd,
        "bad": (rng.random(rows) < true_pd).astype(np.int8),
    }
    return pd.DataFrame(columns | roles)
