"""Looks at the recommended model's features. It runs on a worker, which has the rows and the booster at hand."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Array, or_ones, take
from ..data.splits import Split
from ..decision.drift import Drift, FeatureBins, moved
from ..metrics.diagnostics import population_stability
from ..metrics.ranking import rank
from ..scoring.features import Feature
from ..scoring.model import Model
from ..store.review import FeatureFacts, Review, RiskBin
from .workspace import Workspace

_MAIN, _PROBED = 9, 4
_PROBE_ROWS, _SAMPLE = 6000, 50_000
_FEWEST_IN_BIN = 10
_TIME_EXPLAINS = 0.8


def review(
    workspace: Workspace, models: Sequence[Model], importance: Mapping[str, float], pd: Array, alike: float
) -> Review:
    """Review an arm.

    Args:
        workspace: the experiment.
        models: the arm's model on each tested split.
        importance: its main features' shares, largest first.
        pd: its held-out probabilities, one split after another.
        alike: how many rows are worth one, because they are the same borrower's.
    """
    dataset, features = workspace.dataset, workspace.features
    tested = [split for split in workspace.splits if len(split.held_out)]
    rng = np.random.default_rng(0)
    # With outer folds, the last fold stands for them all.
    sides = [
        np.sort(rng.permutation(rows)[:_SAMPLE]) for rows in (tested[-1].development, tested[-1].held_out)
    ]
    before, after = (dataset.encoded(rows, features) for rows in sides)
    drifts = {}
    for at, feature in enumerate(features):
        bins = FeatureBins(feature, for_drift=True)
        masses = [
            bins.total(bins.of(m[:, at]), take(dataset.weight, rows))
            for m, rows in zip((before, after), sides, strict=True)
        ]
        drifts[feature.name] = Drift.between(
            masses[0] / masses[0].sum(), masses[1] / masses[1].sum(), *(len(rows) / alike for rows in sides)
        )

    positions = {feature.name: at for at, feature in enumerate(features)}
    main = [positions[name] for name, share in importance.items() if share > 0][:_MAIN]
    ks, lost = _ks_lost(workspace, models, tested, main[:_PROBED])
    held_out = np.concatenate([split.held_out for split in tested])
    matrix = dataset.encoded(held_out, features)
    y = dataset.y[held_out]
    w = or_ones(take(dataset.weight, held_out), len(held_out))
    facts = []
    for at in main:
        feature = features[at]
        curve, information_value = _risk_curve(feature, matrix[:, at], y, pd, w)
        facts.append(
            FeatureFacts(
                name=feature.name,
                importance=importance[feature.name],
                ks_alone=dataset.ks_alone[feature.name],
                information_value=information_value,
                psi=drifts[feature.name].psi,
                curve=curve,
                ordered=feature.levels is None,
                ks_lost=lost.get(at),
            )
        )
    return Review(ks=ks, features=facts, moved=moved(drifts), time_proxies=_time_proxies(workspace))


def _ks_lost(
    workspace: Workspace, models: Sequence[Model], splits: Sequence[Split], probed: Sequence[int]
) -> tuple[float, dict[int, float]]:
    """Held-out KS on a sample, and how much of it goes when a feature is the same in every row."""
    dataset, rng, parts = workspace.dataset, np.random.default_rng(0), []
    for split in splits:
        classes = (split.held_out[dataset.y[split.held_out] == bad] for bad in (False, True))
        parts.append(
            np.concatenate([rng.permutation(rows)[: _PROBE_ROWS // 2 // len(splits)] for rows in classes])
        )
    rows = np.concatenate(parts)

    def ks_without(at: int | None) -> float:
        scores = []
        for model, own in zip(models, parts, strict=True):
            matrix = dataset.encoded(own, model.features)
            if at is not None:
                matrix[:, at] = _usual(workspace.features[at])
            scores.append(model.calibrator(model.margin_of(matrix, workspace.threads)))
        return rank(dataset.y[rows], np.concatenate(scores), take(dataset.weight, rows)).ks

    ks = ks_without(None)
    return ks, {at: ks - ks_without(at) for at in probed}


def _usual(feature: Feature) -> float:
    """The commonest label, or about the median; or a blank, if most cells are."""
    profile = feature.profile
    assert profile is not None
    if profile.blank + profile.rare > 0.5:
        return np.nan
    if feature.levels is not None:
        return float(np.argmax(profile.shares))
    return [*profile.edges, profile.high][
        int(np.searchsorted(np.cumsum(profile.shares), 0.4999 * sum(profile.shares)))
    ]


def _risk_curve(
    feature: Feature, column: Array, y: Array, pd: Array, w: Array
) -> tuple[list[RiskBin], float]:
    """Observed and predicted bad rates by bin, and the information value."""
    bins = FeatureBins(feature)
    member = bins.of(column)
    rows, mass, bad, expected = (bins.total(member, values) for values in (w > 0, w, w * y, w * pd))
    good, half = (mass - bad)[rows > 0], w.mean() / 2  # Half a row keeps a bin with one class finite.
    information_value = population_stability(
        (good + half) / (good + half).sum(), (bad[rows > 0] + half) / (bad[rows > 0] + half).sum()
    )
    shown = np.flatnonzero(rows >= _FEWEST_IN_BIN)
    rates, reverses = bad[shown] / mass[shown], np.zeros(len(shown), bool)
    if (filled := np.count_nonzero(shown < bins.ordered)) > 2:
        reverses[:filled] = _reversals(rates[:filled], rows[shown[:filled]])
    curve = [
        RiskBin(
            label=bins.labels[at],
            rows=int(rows[at]),
            observed=rate,
            predicted=expected[at] / mass[at],
            reverses=against,
        )
        for at, rate, against in zip(shown.tolist(), rates.tolist(), reverses.tolist(), strict=True)
    ]
    return curve, information_value


def _reversals(rates: Array, rows: Array) -> Array:
    """The bins whose rate is clearly on the wrong side of an earlier bin's, given the overall trend."""
    mean = np.average(rates, weights=rows)
    trend = np.sign(np.sum(rows * (rates - mean) * np.arange(len(rates)))) or 1
    both = (rates * rows)[:, None] + rates * rows
    both = (both + 0.5) / (rows[:, None] + rows + 1)
    z = trend * (rates[:, None] - rates) / np.sqrt(both * (1 - both) * (1 / rows[:, None] + 1 / rows))
    return np.asarray((np.tril(z) < -3).any(axis=1))


def _time_proxies(workspace: Workspace) -> dict[str, float]:
    """The features whose order, or whose label, all but gives away the period."""
    dataset = workspace.dataset
    if dataset.time is None:
        return {}
    rows = np.random.default_rng(0).permutation(len(dataset.y))[:_SAMPLE]
    time = _ranks(dataset.time.values[rows])
    period = np.unique(np.floor(time * max(2, min(100, len(rows) // 50))), return_inverse=True)[1]
    found = {}
    for feature, column in zip(workspace.features, dataset.encoded(rows, workspace.features).T, strict=True):
        filled = ~np.isnan(column)
        if filled.mean() > 0.5:
            values = column[filled]
            pair = (
                (_ranks(values), period[filled])
                if feature.levels is None
                else (time[filled], values.astype(int) + 1)
            )
            found[feature.name] = _explained(*pair)
    return {
        name: share
        for name, share in sorted(found.items(), key=lambda item: -item[1])
        if share > _TIME_EXPLAINS
    }


def _ranks(values: Array) -> Array:
    _, member, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(((counts.cumsum() - counts / 2) / len(values))[member])


def _explained(values: Array, group: Array) -> float:
    """The share of the values' variance that lies between the groups."""
    means = np.bincount(group, values) / np.maximum(np.bincount(group), 1)
    return float(means[group].var() / values.var()) if np.ptp(values) > 0 else 0.0
