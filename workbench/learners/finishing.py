"""From a trained recipe to the calibrated model that scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, or_ones, take
from ..data.dataset import Dataset
from ..data.splits import Fit, Fold
from ..metrics.calibration import quantile_edges
from ..metrics.diagnostics import shares_in
from ..metrics.ranking import rank
from ..scoring.calibrator import Calibrator
from ..scoring.model import Model
from ..version import __version__
from .base import Recipe
from .calibration import fit_calibrator, for_steadier_margins, with_mean_pd
from .prepared import Preparer
from .training import Fitted, Trained, export

_SAMPLE, _LEVEL_SAMPLE, _NEUTRAL_SAMPLE = 1500, 20_000, 400


@dataclass(frozen=True)
class OutOfFold:
    """The validation rows of all the folds, each scored by the member that did not train on it."""

    y: Array
    weight: Array | None
    margin: Array
    calibrator: Calibrator
    """For these margins, which are single members'."""

    @classmethod
    def of(cls, prepare: Preparer, folds: Sequence[Fold], trained: Trained) -> "OutOfFold":
        """Gather the rows, and fit their calibrator."""
        rows, margin = np.concatenate([fold.validation for fold in folds]), trained.margin
        y, weight = prepare.dataset.y[rows], take(prepare.dataset.weight, rows)
        return cls(y, weight, margin, fit_calibrator(y, margin, weight))

    @cached_property
    def pd(self) -> Array:
        """The calibrated probabilities."""
        return self.calibrator(self.margin)


def finish(
    prepare: Preparer,
    folds: Sequence[Fold],
    recipe: Recipe,
    trained: Trained,
    out_of_fold: OutOfFold,
    refit: Array | None,
) -> tuple[Model, Array]:
    """Build the model: the mean of the folds' members, or one member trained on all the `refit` rows.

    Returns:
        The model, and each feature's share of its importance.
    """
    fitted = trained.fitted
    assert fitted is not None
    cutoff = rank(out_of_fold.y, out_of_fold.margin, out_of_fold.weight).cutoff
    as_pd = float(out_of_fold.calibrator(np.array([cutoff]))[0])
    model = Model(
        prepare.learner.format,
        fitted.members,
        fitted.start_margin,
        prepare.features,
        out_of_fold.calibrator,
        as_pd,
    )
    rows = np.random.default_rng(0).permutation(
        np.unique(np.concatenate([fold.fit.training for fold in folds]))
    )[:_SAMPLE]
    matrix = prepare.dataset.encoded(rows, prepare.features)
    margins = model.member_margins(matrix, 1)
    seen = np.array([np.isin(rows, fold.fit.training) for fold in folds])
    if refit is None:
        left = 1 - _disagreement(margins, seen) * (1 - 1 / len(folds)) / max(out_of_fold.margin.var(), 1e-12)
    else:
        fitted = _refitted(prepare, refit, recipe, trained.best.rounds)
        model = replace(model, members=fitted.members, start_margin=fitted.start_margin)
        if prepare.dataset.time is not None:
            return _levelled(model, prepare.dataset, folds, refit), fitted.importance
        # Each member is set beside the refit on rows that both trained on.
        (whole,), pairs = model.member_margins(matrix, 1), list(zip(margins, seen, strict=True))
        left = sum(whole[rows].var() for _, rows in pairs) / max(
            sum(own[rows].var() for own, rows in pairs), 1e-12
        )
    calibrator = for_steadier_margins(out_of_fold.calibrator, out_of_fold.margin, out_of_fold.weight, left)
    return replace(model, calibrator=calibrator), fitted.importance


def with_neutral_blanks(model: Model, dataset: Dataset, rows: Array, wanted: Array) -> Model:
    """Give each stand-in the shift that makes a blank leave the mean margin of the development `rows` unchanged.

    Only the features that are `wanted` are measured, as each takes a pass over a sample.
    """
    sample = dataset.encoded(np.random.default_rng(0).permutation(rows)[:_NEUTRAL_SAMPLE], model.features)
    usual, features = model.margin_of(sample, 1).mean(), list(model.features)
    for at in np.flatnonzero(wanted).tolist():
        if (profile := features[at].profile) and profile.stand_ins:
            filled = sample.copy()
            filled[:, at] = profile.stand_ins[0]
            shift = float(usual - model.margin_of(filled, 1).mean())
            features[at] = replace(features[at], profile=replace(profile, blank_shift=shift))
    return replace(model, features=features)


def with_development_rows(
    model: Model, dataset: Dataset, rows: Array, most: int = 12_000
) -> tuple[Model, float | None]:
    """Note in a model its target's statuses, and the deciles of its scores on a sample of the `rows` it learnt from.

    Returns:
        The model, and its KS on that sample, if both classes are in it.
    """
    sample = np.random.default_rng(0).permutation(rows)[:most]
    y, weight = dataset.y[sample], take(dataset.weight, sample)
    pd = model.calibrator(model.margin_of(dataset.encoded(sample, model.features), 1))
    edges, statuses = quantile_edges(pd, weight, 10), {"good": list(dataset.good), "bad": list(dataset.bad)}
    about = {
        "labels": {side: ", ".join(values) for side, values in statuses.items()},
        "statuses": statuses,
        "status_labels": dict(dataset.status_labels),
        "mean_pd": float(pd.mean()),
        "score_bins": {
            "edges": edges.tolist(),
            "shares": shares_in(edges, pd, weight).tolist(),
            "rows": len(sample),
        },
        "version": __version__,
    }
    counted = y[or_ones(weight, len(y)) > 0]
    return replace(model, about={**model.about, **about}), rank(
        y, pd, weight
    ).ks if counted.any() and not counted.all() else None


def _disagreement(margins: Array, seen: Array) -> float:
    """The variance between members on one row. It is taken among those that trained on the row, if several did.

    They differ there about as they would on a new row. The one that did not also differs by what the others memorised.
    """
    among = seen if seen.sum(axis=0).max() > 1 else np.ones_like(seen)
    centred = np.where(among, margins - margins.mean(axis=1, keepdims=True), np.nan)[:, among.sum(axis=0) > 1]
    return float(np.nanvar(centred, axis=0, ddof=1).mean()) if centred.size else 0.0


def _levelled(model: Model, dataset: Dataset, folds: Sequence[Fold], development: Array) -> Model:
    """Calibrate a refit that follows rolling folds: keep their curve, and set its level by the refit's own margins.

    A rolling member has yet to see the next period's risk, so the calibrator adds it. The refit has seen it, and would
    count it twice. For the same reason, how the two differ is no measure of noise, and the curve is not steepened.
    """
    assert dataset.time is not None
    times = dataset.time.values
    recent = development[times[development] >= times[folds[0].validation].min()]
    sample = np.random.default_rng(0).permutation(recent)[:_LEVEL_SAMPLE]
    margin, weight = model.margin_of(dataset.encoded(sample, model.features), 1), take(dataset.weight, sample)
    mean_pd = float(np.average(dataset.y[recent], weights=take(dataset.weight, recent)))
    return replace(model, calibrator=with_mean_pd(model.calibrator, margin, weight, mean_pd))


def _refitted(prepare: Preparer, rows: Array, recipe: Recipe, rounds: int) -> Fitted:
    learner, start_margin, rates = prepare.prepare(Fit(0, rows, rows[:0]))
    member = learner.start(recipe)
    member.grow(rounds)
    return export(prepare, [(start_margin, rates, member, member.checkpoint())])
