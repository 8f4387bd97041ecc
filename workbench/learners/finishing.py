"""From a trained recipe to the calibrated model that scores."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, distinct, take
from ..data.dataset import Dataset
from ..data.splits import Fit, Fold
from ..evaluation.sample import Sample
from ..metrics.operating import just_above
from ..metrics.ranking import rank
from ..scoring.calibrator import Calibrator
from ..scoring.features import Feature
from ..scoring.model import Model
from .base import Recipe
from .calibration import fit_calibrator, for_steadier_margins, with_mean_pd
from .exported import Exported, assemble, importance_of
from .prepared import Preparer
from .selection import Selection
from .training import Trained

_SAMPLE, _LEVEL_SAMPLE, _NEUTRAL_SAMPLE = 1500, 20_000, 400


@dataclass(frozen=True)
class OutOfFold:
    """The validation rows of all the folds, each scored by the member that did not train on it."""

    sample: Sample
    margin: Array
    calibrator: Calibrator
    """For these margins, which are single members'."""

    @classmethod
    def of(cls, prepare: Preparer, folds: Sequence[Fold], trained: Trained) -> "OutOfFold":
        """Gather the rows, and fit their calibrator."""
        rows, margin = np.concatenate([fold.validation for fold in folds]), trained.margin
        sample = prepare.dataset.sample(rows)
        return cls(sample, margin, fit_calibrator(sample.y, margin, sample.weight, prepare.learner.is_table))

    @cached_property
    def pd(self) -> Array:
        """The calibrated probabilities."""
        return self.calibrator(self.margin)


class Finished(NamedTuple):
    """A calibrated model, and what went into it."""

    model: Model
    importance: dict[str, float]
    """Its features' shares, largest first."""
    directions: dict[str, int]
    """The constraint on each of its features, or 0 for none."""
    selection: Selection | None


def finish(
    prepare: Preparer,
    folds: Sequence[Fold],
    recipe: Recipe,
    trained: Trained,
    out_of_fold: OutOfFold,
    refit: Array | None = None,
    features: Sequence[Feature] | None = None,
) -> Finished:
    """Build the calibrated model.

    Args:
        prepare, folds, recipe: what was trained.
        trained, out_of_fold: the result.
        refit: the rows to train one more member on, which then scores alone. Without them, the folds' are averaged.
        features: as the split's development rows define them, if they are not the preparer's.
    """
    assert trained.members is not None
    dataset, features, calibrator = prepare.dataset, features or prepare.features, out_of_fold.calibrator
    members = trained.members if refit is None else [_refitted(prepare, refit, recipe, trained.best.rounds)]
    cutoff = rank(out_of_fold.sample.y, out_of_fold.margin, out_of_fold.sample.weight).cutoff
    model = assemble(prepare.learner.format, members, features, calibrator)
    model = replace(model, cutoff=just_above(calibrator(np.array([cutoff]))[0]))
    if refit is not None and dataset.time is not None:
        model = _levelled(model, dataset, folds, refit)
    else:
        variance_left = _variance_left(model, dataset, features, folds, trained, refit is not None)
        steadier = for_steadier_margins(
            calibrator, out_of_fold.margin, out_of_fold.sample.weight, variance_left
        )
        model = replace(model, calibrator=steadier)
    if refit is not None:
        model = prepare.learner.shipped(model, dataset, refit, recipe)
    kept = {feature.name: members[0].directions[feature.name] for feature in model.features}
    return Finished(model, importance_of(members, kept), kept, members[0].selection)


def _variance_left(
    model: Model,
    dataset: Dataset,
    features: Sequence[Feature],
    folds: Sequence[Fold],
    trained: Trained,
    refitted: bool,
) -> float:
    """The model's variance as a share of a single member's, for which the calibrator was fitted."""
    assert trained.members is not None
    learnt_from = distinct(np.concatenate([fold.fit.training for fold in folds]))
    rows = np.random.default_rng(0).permutation(learnt_from)[:_SAMPLE]
    singles = (assemble(model.format, [member], features, model.calibrator) for member in trained.members)
    margins = np.array([own.margin_of(dataset.encoded(rows, own.features), 1) for own in singles])
    seen = np.array([np.isin(rows, fold.fit.training) for fold in folds])
    if not refitted:
        averaged_out = _disagreement(margins, seen) * (1 - 1 / len(folds))
        return float(1 - averaged_out / max(trained.margin.var(), 1e-12))
    whole = model.margin_of(dataset.encoded(rows, model.features), 1)
    # Each member is set beside the refit on rows that both trained on.
    of_members = sum(own[both].var() for own, both in zip(margins, seen, strict=True))
    return float(sum(whole[both].var() for both in seen) / max(of_members, 1e-12))


def with_neutral_blanks(model: Model, dataset: Dataset, rows: Array, wanted: Collection[str]) -> Model:
    """Give each stand-in the shift that makes a blank leave the mean margin of the development `rows` unchanged.

    Only the features that are `wanted` are measured, as each takes a pass over a sample.
    """
    sample = dataset.encoded(np.random.default_rng(0).permutation(rows)[:_NEUTRAL_SAMPLE], model.features)
    stand_ins = {
        at: feature.profile.stand_ins[0]
        for at, feature in enumerate(model.features)
        if feature.name in wanted and feature.profile and feature.profile.stand_ins
    }

    def filled(places: Iterable[int]) -> Array:
        copy = sample.copy()
        for at in places:
            copy[:, at] = stand_ins[at]
        return copy

    if model.format == "additive":  # Its terms are independent, so one pass measures them all.
        gaps = model.contributions_of(sample, 1) - model.contributions_of(filled(stand_ins), 1)
        shifts = {at: gaps[:, at].mean() for at in stand_ins}
    else:
        usual = model.margin_of(sample, 1).mean()
        shifts = {at: usual - model.margin_of(filled([at]), 1).mean() for at in stand_ins}
    features = [
        replace(feature, profile=replace(feature.profile, blank_shift=float(shifts[at])))
        if at in shifts and feature.profile
        else feature
        for at, feature in enumerate(model.features)
    ]
    return replace(model, features=features)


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


def _refitted(prepare: Preparer, rows: Array, recipe: Recipe, rounds: int) -> Exported:
    prepared = prepare.prepare(Fit(0, rows, rows[:0]))
    member = prepared.learner.start(recipe)
    member.grow(rounds)
    return Exported.of(prepared, member, member.checkpoint())
