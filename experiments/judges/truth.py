"""Each judge's interval beside the truth, on real features whose outcomes are drawn from known probabilities."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.evaluation.judges import judge_of
from workbench.evaluation.measuring import Measurer
from workbench.evaluation.metric import Metric
from workbench.evaluation.policy import AmongApproved
from workbench.evaluation.sample import Repeated, Sample, Score
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.learners.calibration import fit_calibrator
from workbench.metrics.intervals import Interval
from workbench.store.ledger import Ledger

from ..common import Rows, as_frame, cut_down, public_workspace, true_pds
from ..verdict_proof.exact import population

JUDGES = ("ks", "auc", "capture@0.1", "bad_rate@0.7")
SIZES = (1000, 6000, 30_000)
PROFIT_APPROVES = 0.8
TRIALS, FRESH_ROWS = 4, 6000
RIVALS = {"ks_tuned": "the tuned KS loss", "logistic": "the logistic model"}


def metric_of(judge: str, sample: Sample, loss_on_bad: float = 0) -> Metric:
    if judge == "profit":
        return AmongApproved(np.where(sample.y, -loss_on_bad, 1.0), None)
    return judge_of(judge).metric(sample)


def true_figure(
    judge: str, truth: np.ndarray, score: np.ndarray, cutoff: float = 0, loss_on_bad: float = 0
) -> float:
    """Each row is counted as bad by its true probability, and as good by the rest."""
    sample, both = (
        Sample(y=np.repeat([True, False], len(truth)), weight=np.r_[truth, 1 - truth]),
        np.r_[score, score],
    )
    return metric_of(judge, sample, loss_on_bad).estimate(sample, Score.of_pd(both, cutoff)).value


def outcome(judge: str, interval: Interval, true: float) -> dict[str, Any]:
    """A false better is counted with the interval moved so that the truth is 0."""
    error = judge_of(judge).gain(Interval(0, interval.low - true, interval.high - true, 0))
    return {
        "judge": judge,
        "true": true,
        "estimate": interval.estimate,
        "half": interval.half_width,
        "covered": error.low <= 0 <= error.high,
        "false better": error.low > 0,
    }


def fixed_models(data: Path, count: int, table: str) -> Rows:
    """Models that are trained once, against BCE on `count` fresh samples of each size."""
    people, rng, rows = population(data, table, 1), np.random.default_rng(32), []
    drawn_outcomes = rng.random(len(people.truth)) < people.truth
    scores = {
        case: fit_calibrator(drawn_outcomes, score.astype(float), None, straight=True)(score)
        for case, score in ({"bce": people.bce} | people.scores).items()
    }
    cutoffs = {case: float(np.quantile(score, PROFIT_APPROVES)) for case, score in scores.items()}
    loss_on_bad = 1 / np.quantile(people.truth, PROFIT_APPROVES) - 1  # That cut-off breaks even.
    judges = (*JUDGES[1:], "profit")
    true = {
        (judge, case): true_figure(judge, people.truth, score, cutoffs[case], loss_on_bad)
        for judge in judges
        for case, score in scores.items()
    }
    for size in (size for size in SIZES for _ in range(count)):
        drawn = rng.integers(len(people.truth), size=size)
        measurer = Measurer(sample := Sample(y=rng.random(size) < people.truth[drawn]))
        own = {case: Score.of_pd(score[drawn], cutoffs[case]) for case, score in scores.items()}
        for judge in judges:
            metric = metric_of(judge, sample, loss_on_bad)
            for case in people.scores:
                interval = measurer.difference(own[case], own["bce"], metric)
                gap = true[judge, case] - true[judge, "bce"]
                rows.append({"table": table, "size": size, "case": case} | outcome(judge, interval, gap))
    return rows


@cache
def _table(data: Path, table: str) -> tuple[pd.DataFrame, np.ndarray, dict[str, Any]]:
    dataset = public_workspace(table, data).dataset
    features, settings = as_frame(dataset)
    return features, true_pds(dataset, 1), settings


def repeated(data: Path, table: str, size: int, split: str, repeats: int, seed: int) -> Rows:
    """One sample through the product's tuning and training, judged on its first 1, 5 and 20 repeats."""
    (features, truth, settings), rng = _table(data, table), np.random.default_rng([seed, size, 32])
    rows, fresh = np.split(rng.permutation(len(truth))[: size + FRESH_ROWS], [size])
    loans = features.iloc[rows].assign(bad=rng.random(size) < truth[rows])
    settings = settings | ({"holdout": 0.25} if split == "holdout" else {"outer_folds": 4})
    workspace, ledger = prepare(loans, **settings, trials=TRIALS, repeats=repeats, seed=seed), Ledger()
    evaluation = evaluate(cut_down(workspace, ["bce", *RIVALS]), ledger)
    true = {}
    for arm in evaluation.scores:
        by_repeat = []
        for repeat in evaluation.repeats:
            models = [ledger.model(evaluation.final(arm, name)) for name in repeat.splits]
            pds = np.concatenate([_pds(model, features.iloc[fresh]) for model in models])
            by_repeat.append(
                {judge: true_figure(judge, np.tile(truth[fresh], len(models)), pds) for judge in JUDGES}
            )
        true[arm] = pd.DataFrame(by_repeat)
    measurer, results = Measurer(evaluation.sample), []
    for count in (count for count in (1, 5, 20) if count <= repeats):
        scores = {
            arm: Repeated([repeat.scores[arm] for repeat in evaluation.repeats[:count]]) for arm in true
        }
        for judge, arm in ((judge, arm) for judge in JUDGES for arm in RIVALS):
            interval = measurer.difference(scores[arm], scores["bce"], metric_of(judge, evaluation.sample))
            gap = (true[arm] - true["bce"])[judge][:count].mean()
            about = {"table": table, "size": size, "split": split, "repeats": count, "arm": arm, "seed": seed}
            results.append(about | outcome(judge, interval, gap))
    return results


def _pds(model: Any, rows: pd.DataFrame) -> np.ndarray:
    return model.calibrator(model.margin_of(model.read(rows)[0], 1))
