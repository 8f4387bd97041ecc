"""One simulated portfolio through the product's own training, with each model's true KS."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from workbench import simulate_portfolio
from workbench.decision.decide import decide
from workbench.evaluation.sample import Sample, Score
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.store.ledger import Ledger

from ..common import cut_down

ROWS, BAD_RATE, TRIALS, FRESH = 6000, 0.08, 6, 15_000
USUAL = [*(f"x{number}" for number in range(1, 11)), "c1", "c2"]
# Design → the portfolio's options and the run's settings.
DESIGNS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "cross-fitted": ({}, {}),
    "cross-fitted, 30% bad": ({"bad_rate": 0.3}, {}),
    "holdout": ({}, {"holdout": 0.25}),
    "grouped": ({"repeat_share": 0.6}, {"group": "customer"}),
    "weighted": ({}, {"weight": "weight"}),
    "out of time": ({"drift": 0.5}, {"time": "vintage"}),
}
# Contest → each side's arm and the further feature that only it is given. The first is the baseline.
CONTESTS: dict[str, list[tuple[str, str | None]]] = {
    "no gap": [("bce", f"equal{number}") for number in range(5)],
    "large gap": [("bce", None), ("bce", "fair")],
    "a gain only near the cut-off": [("bce", None), ("bce", "borderline")],
}
EFFECTS = {"fair": 0.362, "borderline": 0.45}
EFFECTS |= {f"equal{number}": 0.3 for number in range(5)}


class Replication(NamedTuple):
    case: str
    sample: Sample
    scores: dict[str, Score]
    truth: dict[str, float]
    """Each arm's true KS, as the mean over its tested models."""


def portfolio(
    rows: int, seed: int, further: Sequence[str] = (), bad_rate: float = BAD_RATE, **options: Any
) -> pd.DataFrame:
    """Simulated loans with sampling weights, and with further features that add to their risk."""
    loans = simulate_portfolio(rows, bad_rate=bad_rate, seed=seed, **options)
    rng, risk = np.random.default_rng([seed, 1]), logit(loans.true_pd.to_numpy(float))
    middle = np.abs(pd.Series(risk).rank(pct=True).to_numpy() - 0.66) < 0.12
    for name in further:
        values = rng.standard_normal(rows)
        loans[name] = values * middle if name == "borderline" else values
        risk = risk + EFFECTS[name] * loans[name].to_numpy()
    if further:
        loans["true_pd"] = expit(risk + brentq(lambda level: expit(risk + level).mean() - bad_rate, -9, 9))
        loans["bad"] = (rng.random(rows) < loans.true_pd).astype(int)
    return loans.assign(weight=np.exp(0.5 * loans.x2 + 0.4 * rng.standard_normal(rows)))


@cache
def population(case: str, bad_rate: float = BAD_RATE) -> pd.DataFrame:
    if case == "out of time":
        loans = portfolio(4 * FRESH, 10**6, **DESIGNS[case][0])
        return loans[loans.vintage >= "2020-10"]
    if case in CONTESTS:
        return portfolio(FRESH, 10**6, [name for _, name in CONTESTS[case] if name])
    return portfolio(FRESH, 10**6, **{"bad_rate": bad_rate} | DESIGNS[case][0])


def true_ks(score: np.ndarray, fresh: pd.DataFrame, weighted: bool = False) -> float:
    """KS with each fresh loan counted as bad by its true probability, which leaves no noise from outcomes."""
    order = np.argsort(score)
    pd_, weight = fresh.true_pd.to_numpy(float)[order], fresh.weight.to_numpy()[order] if weighted else 1.0
    bad, good = np.cumsum(weight * pd_), np.cumsum(weight * (1 - pd_))
    return float((good / good[-1] - bad / bad[-1]).max())


def trained(case: str, loans: pd.DataFrame, arms: Sequence[str], **settings: Any) -> Replication:
    ledger, fresh = Ledger(), population(case)
    settings |= {"trials": TRIALS}
    evaluation = evaluate(cut_down(prepare(loans, target="bad", **settings), arms), ledger)
    truth = {}
    for arm in arms:
        margins = [
            ledger.model(record).predict_margin(fresh, force=True) for record in evaluation.tested(arm)
        ]
        truth[arm] = float(np.mean([true_ks(margin, fresh, "weight" in settings) for margin in margins]))
    return Replication(case, evaluation.sample, evaluation.scores, truth)


def replicate(case: str, seed: int) -> Replication:
    if case in DESIGNS:
        options, settings = DESIGNS[case]
        loans = portfolio(ROWS, seed, **options)
        return trained(case, loans, ["bce", "ks_default", "ks_tuned"], features=USUAL, seed=seed, **settings)
    loans, scores, truth = portfolio(ROWS, seed, [name for _, name in CONTESTS[case] if name]), {}, {}
    for side, (arm, name) in enumerate(CONTESTS[case]):
        one = trained(case, loans, [arm], features=[*USUAL, *filter(None, [name])], seed=seed)
        scores[str(side)], truth[str(side)] = one.scores[arm], one.truth[arm]
    return Replication(case, one.sample, scores, truth)


def with_more_rows(rows: int, seed: int) -> Replication:
    """The cross-fitted design on a larger portfolio."""
    return trained("cross-fitted", portfolio(rows, seed), ["bce", "ks_tuned"], features=USUAL, seed=seed)


def whole_run(bad_rate: float, seed: int) -> list[dict[str, Any]]:
    """Every arm and the recommendation, with the true KS of the models that would be shipped."""
    loans = portfolio(ROWS, seed, bad_rate=bad_rate)
    fresh = population("cross-fitted", bad_rate)
    ledger = Ledger()
    workspace = prepare(loans, target="bad", features=USUAL, trials=TRIALS, seed=seed)
    evaluation = evaluate(workspace, ledger)
    summary = decide(evaluation)
    truth = {
        arm: true_ks(ledger.model(evaluation.final(arm)).predict_margin(fresh, force=True), fresh)
        for arm in {"bce", "bce_tuned", summary.recommended}
    }
    shortfall = max(truth["bce"], truth["bce_tuned"]) - truth[summary.recommended]
    return [{"bad_rate": bad_rate, "shortfall": shortfall, "recommended": summary.recommended}]
