"""How often a back-test's claims are wrong, on real features with outcomes that are drawn from a known truth."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from workbench import WorkbenchError
from workbench.api.later_loans import BacktestOptions, score_later
from workbench.decision.findings import Findings
from workbench.execution.executors import InProcess
from workbench.experiment.conclusion import conclude
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.monitoring.backtest import BacktestFindings
from workbench.monitoring.later_loans import LaterLoans
from workbench.monitoring.recalibration import fit_recalibration
from workbench.monitoring.summary import BacktestSummary
from workbench.scoring.model import Model
from workbench.store.ledger import Ledger

from ..common import Rows, as_frame, public_workspace, true_pds

TABLES = ("gmsc", "pakdd2010", "lc_2018", "mortgage_panel")
"""The rules were set on taiwan and lending_club, and the one for rare labels on pakdd2010."""
SIZES = (30, 70, 300, 3000, 30_000)
MODELS, DRAWS = 10, 20
TRAINING_ROWS = (4000, 12_000)
RUN_SIZES, RUNS = (300, 3000), 50
SHIFT, RATIO, LOW_GROUP = 0.7, 0.65, 0.1
GROUPS = np.array([*"ABCDEFGHIJK", ""], object)


@cache
def real_table(data: Path, table: str) -> tuple[pd.DataFrame, np.ndarray, dict[str, Any]]:
    """Its features, their true PDs, and the settings that read them."""
    dataset = public_workspace(table, data).dataset
    features, settings = as_frame(dataset)
    return features, true_pds(dataset, 1), settings | {"trials": 1}


def with_outcomes(features: pd.DataFrame, truth: np.ndarray, rows: np.ndarray, rng: Any) -> pd.DataFrame:
    """These rows, each with an outcome and a group by lot. There are 2 to 12 groups of any size, the last one blank."""
    groups = GROUPS[-rng.integers(2, 13) :]
    lots = rng.choice(groups, len(rows), p=rng.dirichlet(np.ones(len(groups))))
    return features.iloc[rows].assign(bad=(rng.random(len(rows)) < truth[rows]).astype(int), lot=lots)


def experiment(loans: pd.DataFrame, **settings: Any) -> tuple[Findings, Model]:
    workspace, ledger = prepare(loans, approve=0.7, **settings), Ledger()
    evaluate(workspace, ledger)
    findings = Findings.read(ledger, conclude(ledger, InProcess(workspace)))
    return findings, findings.model(ledger, findings.summary.recommended)


def scored(model: Model, loans: pd.DataFrame) -> LaterLoans:
    """As `backtest` reads them. With no bad loan yet it tells the user to leave out the target."""
    target = "bad" if loans.bad.nunique() == 2 else None
    return score_later(model, loans, BacktestOptions.of(target=target, protected="lot"))


def judged(loans: LaterLoans) -> BacktestSummary:
    return BacktestFindings("", loans).summary


def redrawn(loans: LaterLoans, truth: np.ndarray, rng: Any) -> LaterLoans:
    y = rng.random(len(truth)) < truth
    return replace(loans, y=y if 0 < y.sum() < len(y) else None)


def recalibrates(loans: LaterLoans) -> bool:
    try:
        return loans.y is not None and bool(fit_recalibration(loans))
    except WorkbenchError:
        return False


def with_a_low_group(loans: LaterLoans, rng: Any) -> LaterLoans:
    """A tenth of the loans form a group that is approved `RATIO` times as often as eleven others."""
    approved, rate = loans.score.approved, 0.7 / (LOW_GROUP + (1 - LOW_GROUP) / RATIO)
    low = rng.random(len(approved)) < LOW_GROUP * np.where(approved, rate / 0.7, (1 - rate) / 0.3)
    labels = np.where(low, "low", rng.choice(GROUPS[1:], len(low)))
    return replace(loans, everyone=replace(loans.everyone, protected={"lot": labels}))


def shifted(column: pd.Series, whole: pd.Series, rng: Any) -> np.ndarray:
    """The values move up by `SHIFT` standard deviations of their normal scores."""
    ordered = np.sort(whole.dropna().to_numpy())
    low, high = (ordered.searchsorted(column.to_numpy(), side) for side in ("left", "right"))
    share = ((low + rng.random(len(column)) * (high - low)) / len(ordered)).clip(1e-6, 1 - 1e-6)
    moved = ordered[(ndtr(ndtri(share) + SHIFT) * (len(ordered) - 1)).astype(int)]
    return np.where(column.isna(), np.nan, moved)


def backtests(data: Path, table: str, seed: int) -> Rows:
    """One model, and `DRAWS` later files of each size from the loans that it never saw."""
    (features, truth, settings), rng = real_table(data, table), np.random.default_rng([seed, 30])
    learnt, pool = np.split(rng.permutation(len(truth)), [min(TRAINING_ROWS[seed % 2], len(truth) // 2)])
    training = with_outcomes(features, truth, learnt, rng)
    findings, model = experiment(training, **settings, seed=seed)
    main = next(
        facts.name
        for facts in findings.review.features
        if facts.ordered
        and features[facts.name].round(6).value_counts(normalize=True, dropna=False).max() < 0.2
    )
    results = []
    for size in (size for size in SIZES for _ in range(DRAWS) if size <= len(pool)):
        rows = rng.choice(pool, size, replace=False)
        frame = with_outcomes(features, truth, rows, rng)
        loans, true = scored(model, frame), truth[rows]
        healthy, level = judged(loans), loans.score.forecast.mean() / true.mean()
        kinds = {flag.kind for flag in healthy.flags}
        weaker = judged(redrawn(loans, (2 * true + true.mean()) / 3, rng))
        too_high, too_low = (judged(redrawn(loans, true * level / off, rng)) for off in (4 / 3, 2 / 3))
        moved = judged(scored(model, frame.assign(**{main: shifted(frame[main], features[main], rng)})))
        unfair = judged(with_a_low_group(loans, rng)).fairness["lot"].get("low")
        result = {
            "any": bool(kinds or healthy.moved or "worsened" in (healthy.ranking, healthy.calibration)),
            "fairness": "fairness" in kinds,
            "kinds": sorted(kinds | ({"moved"} if healthy.moved else set())),
            "holds": (healthy.ranking, healthy.calibration) == ("holds", "holds"),
            "weaker holds": weaker.ranking == "holds",
            "too high holds": too_high.calibration == "holds",
            "too low holds": too_low.calibration == "holds",
            "lost recalibrates": recalibrates(redrawn(loans, np.full(size, true.mean()), rng)),
            "weaker caught": weaker.ranking == "worsened",
            "too high caught": too_high.calibration == "worsened",
            "too low caught": too_low.calibration == "worsened",
            "shift caught": any(flag.kind == "shift" and main in flag.columns for flag in moved.flags),
            "ratio caught": unfair is not None and unfair.finding == "confirmed",
        }
        if size // 2 <= len(training):
            mixed = pd.concat([training.sample(size // 2, random_state=rng), frame[size // 2 :]])
            result["training caught"] = (
                scored(model, mixed.sample(frac=1, random_state=rng)).why_not_new is not None
            )
        results.append({"table": table, "size": size} | result)
    return results


def runs(data: Path, table: str, size: int) -> Rows:
    """Whole experiments on an unchanged population, with a test file of this size and a weaker score in use today."""
    (features, truth, settings), results = real_table(data, table), []
    for seed in range(RUNS):
        rng = np.random.default_rng([seed, size])
        rows = rng.permutation(len(truth))[: TRAINING_ROWS[0] + size]
        loans = with_outcomes(features, truth, rows, rng)
        normal = ndtri(pd.Series(truth[rows]).rank().to_numpy() / (len(rows) + 1))
        loans["today"] = normal + 2 * rng.standard_normal(len(rows))
        if loans.bad[-size:].sum() >= 5:  # `run` refuses a test file with fewer.
            roles = {"test": loans[-size:], "protected": "lot", "incumbent": "today"}
            flags = experiment(loans[:-size], **settings, **roles, seed=seed)[0].summary.flags
            kinds = {flag.kind for flag in flags} - {
                "protected"
            }  # That one reads the headers, and not the data.
            results.append({"table": table, "size": size, "any": bool(kinds), "kinds": sorted(kinds)})
    return results
