"""Real features with an exact truth.

A booster is fitted to a public table, and its probabilities are called the truth. Outcomes are drawn from them, so
any score's true KS follows from those probabilities with no noise.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench import KSFocusedLoss, SmoothKSLoss
from workbench.data.dataset import Dataset
from workbench.data.splits import inner_folds
from workbench.evaluation.measuring import Measurer
from workbench.evaluation.ranking import SmoothedKS
from workbench.evaluation.sample import Sample, Score
from workbench.experiment.workspace import Workspace
from workbench.learners.base import Recipe
from workbench.learners.criterion import Criterion
from workbench.learners.finishing import OutOfFold, finish
from workbench.learners.prepared import Preparer
from workbench.learners.registry import LEARNERS
from workbench.learners.training import SplitToTrain, require_usable, train
from workbench.metrics.intervals import class_gap
from workbench.metrics.smoothing import normal_scores, smoothed_cutoff

from ..common import Rows, public_workspace, true_pds

FIXED_ON = ("taiwan", "gmsc", "lending_club")
"""The tables that the method was fixed on, with seed 0."""
UNTOUCHED = ("pakdd2010", "lc_2018", "mortgage_panel")
"""Those that were run once afterwards, with seed 1."""
SIZES = (1000, 6000, 30_000, 150_000)
TRAINING_ROWS, HARD_SAMPLES = 12_000, 20
LOSSES = {
    "ks at its defaults": KSFocusedLoss(),
    "ks, narrow focus": KSFocusedLoss(focus_weight=5, bandwidth=0.03),
    "ks, wide focus": KSFocusedLoss(ks_weight=3, focus_weight=3, bandwidth=0.3),
    "smooth_ks at its defaults": SmoothKSLoss(),
    "smooth_ks, strong": SmoothKSLoss(smooth_weight=2, temperature=0.1),
}


class Population(NamedTuple):
    """A table's rows, with their true probabilities and each model's scores."""

    truth: np.ndarray
    bce: np.ndarray
    scores: dict[str, np.ndarray]

    def true_ks(self, score: np.ndarray) -> float:
        tie = np.unique(score, return_inverse=True)[1]
        good, bad = (np.bincount(tie, mass).cumsum() / mass.sum() for mass in (1 - self.truth, self.truth))
        return float((good - bad).max())


def population(data: Path, table: str, seed: int) -> Population:
    """Train the product's models on outcomes that are drawn from the truth, and score every row."""
    workspace, rng = public_workspace(table, data), np.random.default_rng(seed)
    real = workspace.dataset
    truth = true_pds(real, seed)
    rows = rng.permutation(len(truth))[:TRAINING_ROWS]
    drawn = Dataset(real.matrix[rows], real.features, rng.random(len(rows)) < truth[rows])
    scores = {name: _scores(workspace, drawn, "lightgbm", loss, seed) for name, loss in LOSSES.items()}
    scores["the logistic arm"] = logistic = _scores(workspace, drawn, "logistic", None, seed)
    scores["seven grades"] = np.digitize(logistic, np.quantile(logistic, [0.1, 0.25, 0.45, 0.65, 0.8, 0.93]))
    return Population(truth, _scores(workspace, drawn, "lightgbm", None, seed), scores)


def _scores(workspace: Workspace, drawn: Dataset, learner: str, loss: Any, seed: int) -> np.ndarray:
    rows, boosting = np.arange(len(drawn.y)), workspace.experiment.boosting
    folds, recipe = inner_folds(drawn, rows, 3, seed), Recipe(boosting, loss)
    prepare = Preparer(drawn, drawn.features_learnt_on(rows), LEARNERS[learner], recipe, seed)
    trained = require_usable(train(prepare, [SplitToTrain(folds)], recipe, Criterion("auc", "AUC"))[0])
    model = finish(prepare, folds, recipe, trained, OutOfFold.of(prepare, folds, trained)).model
    return model.margin_of(workspace.dataset.encoded(np.arange(len(workspace.dataset.y)), model.features), 1)


def samples(data: Path, count: int, table: str) -> Rows:
    """Each model against BCE, on `count` samples of each size. The hard step is judged on the same samples."""
    seed = 0 if table in FIXED_ON else 1
    people, rng, rows = population(data, table, seed), np.random.default_rng([seed, 1]), []
    gaps = {case: people.true_ks(score) - people.true_ks(people.bce) for case, score in people.scores.items()}
    # Ranks as whole numbers, which are quicker to sort.
    bce, *others = (
        np.unique(own, return_inverse=True)[1].astype(np.int32)
        for own in (people.bce, *people.scores.values())
    )
    for size in SIZES:
        for sample in range(count):
            drawn = rng.integers(len(people.truth), size=size)
            y = rng.random(size) < people.truth[drawn]
            measurer, base = Measurer(Sample(y=y)), Score(bce[drawn])
            for case, score in zip(gaps, others, strict=True):
                interval = measurer.difference(Score(score[drawn]), base)
                hard = _hard_half_width(y, score[drawn], bce[drawn]) if sample < HARD_SAMPLES else np.nan
                rows.append(
                    {"table": table, "size": size, "case": case, "true": gaps[case], "hard": hard}
                    | vars(interval)
                )
    return rows


def _hard_half_width(y: np.ndarray, *scores: np.ndarray) -> float:
    """The interval's half-width if each row counts wholly on one side of the smoothed cut-off."""
    ones = np.ones(len(y))
    one, other = (
        class_gap(y, z > smoothed_cutoff(y, z, ones), None)
        for z in (normal_scores(own, ones) for own in scores)
    )
    return SmoothedKS().difference(Sample(y=y), one, other).half_width
