"""From a calibrated member of steps to the table of whole points that is tested and shipped."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array, or_ones, take
from ..data.dataset import Dataset
from ..scoring.features import Feature
from ..scoring.members import Inputs, Member
from ..scoring.model import Model
from ..scoring.names import Columns
from ..scoring.scorecard import Scale
from ..scoring.steps import Steps, read_steps, steps_text
from .base import TrainingFailure
from .layouts import Layout, as_listed, simplified

_FEWEST_FOR_A_RATE = 10


def in_whole_points(
    model: Model,
    scale: Scale,
    dataset: Dataset,
    rows: Array,
    layouts: Mapping[str, Layout],
    required: Sequence[str],
) -> Model:
    """Round the model's steps on a scale, and note each bin's share and bad rate among the development `rows`.

    The margin stays on the loss's own scale, as a multiple of the total. With the straight calibrator, it gives the PD
    that the scale does. A feature that earns no points is dropped, unless it is `required`.
    """
    (member,) = model.members
    fitted, intercept, _ = read_steps(member.text)
    at_zero, at_one = model.calibrator.calibrated_log_odds(
        model.start_margin + intercept + np.array([0.0, 1.0])
    )
    unit = -math.log(2) / scale.points_to_double / float(at_one - at_zero)  # The margin of one point.
    base = float(scale.points(at_zero))

    features, terms = [], []
    kept = {
        dataset.features[Columns(f.name for f in dataset.features).require(name, "require")].name
        for name in required
    }
    for feature, steps in zip(model.features, fitted, strict=True):
        points, layout = np.rint(np.array(steps.values) / unit).astype(int), layouts.get(feature.name)
        if np.ptp(points) or feature.name in kept:
            features.append(_as_a_table_reads_it(feature, steps))
            steps = _on_own_labels(replace(steps, values=points.tolist()), member, feature)
            terms.append(as_listed(simplified(steps, layout), layout, feature))
    if not terms:
        raise TrainingFailure("no feature is worth a whole point")

    inputs, (share, remainder) = Inputs(features), divmod(round(base), len(terms))
    columns, y = inputs.shared(dataset.encoded(rows, features)), dataset.y[rows]
    weight = or_ones(take(dataset.weight, rows), len(rows))
    for at, steps in enumerate(terms):  # The base is shared out, so that the total is a plain sum.
        values = [value + share + (1 if at < remainder else 0) for value in steps.values]
        steps = replace(steps, column=at, code_column=inputs.code_column(at), values=values)
        terms[at] = _with_outcomes(steps, steps.bins(columns), y, weight)
    return replace(
        model,
        members=[Member(steps_text(terms, 0.0, unit))],
        start_margin=model.start_margin + intercept - unit * base,
        features=features,
        card=replace(model.card, base_odds=scale.base_odds),
    )


def _as_a_table_reads_it(feature: Feature, steps: Steps) -> Feature:
    """A blank has its own bin, and so no stand-in."""
    assert feature.profile is not None
    return replace(feature, profile=replace(feature.profile, stand_ins=()), boundaries=steps.edges)


def _on_own_labels(steps: Steps, member: Member, feature: Feature) -> Steps:
    """The steps by the model's labels, where the member knew fewer."""
    if steps.level_bins is None or feature.name not in member.rates:
        return steps
    positions = member.rates[feature.name][:-1]
    return replace(
        steps, level_bins=[steps.ordered if at is None else steps.level_bins[int(at)] for at in positions]
    )


def _with_outcomes(steps: Steps, member: Array, y: Array, weight: Array) -> Steps:
    counts, mass, bad = (
        np.bincount(member, own, len(steps.values)) for own in (weight > 0, weight, weight * y)
    )
    rates = [
        round(float(own / whole), 5) if count >= _FEWEST_FOR_A_RATE else None
        for own, whole, count in zip(bad, mass, counts, strict=True)
    ]
    return replace(steps, shares=(mass / mass.sum()).round(5).tolist(), bad_rates=rates)
