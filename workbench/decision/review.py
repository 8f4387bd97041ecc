"""What the models make of their features. This needs the rows, so it runs once, on a worker, and is stored."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, or_ones, take
from ..data.dataset import Dataset
from ..data.splits import Split
from ..evaluation.bins import FeatureBins, members_of
from ..evaluation.stability import Drift, distributions, feature_drifts, shifts_among
from ..metrics.diagnostics import population_stability
from ..metrics.ranking import rank
from ..scoring.features import Feature
from ..scoring.model import Model
from ..store.review import FeatureFacts, Review, RiskBin

_PROBED = 4
_PROBE_ROWS, _SAMPLE, _CURVE_SAMPLE = 6000, 50_000, 500_000
FEWEST_IN_BIN = 10
_TIME_EXPLAINS = 0.8


class Reviewed(NamedTuple):
    """An arm to review."""

    models: Sequence[Model]
    """Its model on each tested split."""
    importance: Mapping[str, float]
    """Its features' shares, largest first."""
    pd: Array
    """Its held-out probabilities, one split after another."""


def review(
    dataset: Dataset,
    features: Sequence[Feature],
    tested: Sequence[Split],
    arms: Mapping[str, Reviewed],
) -> dict[str, Review]:
    """Review each arm, since any may be shipped later, when the rows are no longer at hand.

    Args:
        dataset: the rows.
        features: as the shipped models read them.
        tested: the splits that have held-out rows.
        arms: by name.
    """
    drifts = _drifts(dataset, features, tested[-1])  # The last fold stands for them all.
    held_out = np.concatenate([split.held_out for split in tested])
    sample = np.sort(np.random.default_rng(0).permutation(len(held_out))[:_CURVE_SAMPLE])
    rows = held_out[sample]
    y, w = dataset.y[rows], or_ones(take(dataset.weight, rows), len(rows))
    columns = zip(features, dataset.encoded(rows, features).T, strict=True)
    pds = {arm: own.pd[sample] for arm, own in arms.items()}
    curves = [_RiskCurve(feature, column, y, w, pds) for feature, column in columns]
    shifts, time_proxies = shifts_among(drifts), _time_proxies(dataset, features)
    reviews = {}
    for arm, own in arms.items():
        shares = [own.importance.get(feature.name, 0.0) for feature in features]
        order = np.argsort(np.negative(shares), kind="stable").tolist()
        ks, lost = _ks_lost(dataset, own.models, tested, list(own.importance)[:_PROBED])
        facts = [
            FeatureFacts(
                name=features[at].name,
                importance=shares[at],
                ks_alone=dataset.ks_alone[features[at].name],
                information_value=curves[at].information_value,
                psi=drifts[features[at].name].psi,
                curve=curves[at].bins(arm),
                ordered=features[at].levels is None,
                ks_lost=lost.get(features[at].name),
            )
            for at in order
        ]
        reviews[arm] = Review(ks=ks, features=facts, shifts=shifts, time_proxies=time_proxies)
    return reviews


def _drifts(dataset: Dataset, features: Sequence[Feature], split: Split) -> dict[str, Drift]:
    """Each feature's drift from the development rows to the held-out ones."""
    rng, bins = np.random.default_rng(0), [FeatureBins(feature, for_drift=True) for feature in features]
    sides = []
    for rows in (split.development, split.held_out):
        drawn = np.sort(rng.permutation(rows)[:_SAMPLE])
        sides.append(
            distributions(bins, members_of(bins, dataset.encoded(drawn, features)), dataset.sample(drawn))
        )
    return feature_drifts(bins, *sides)


def _ks_lost(
    dataset: Dataset, models: Sequence[Model], splits: Sequence[Split], probed: Sequence[str]
) -> tuple[float, dict[str, float]]:
    """Held-out KS on a sample, and how much of it goes when a `probed` feature has its usual value in every row."""
    rng, parts = np.random.default_rng(0), []
    for split in splits:
        classes = (split.held_out[dataset.y[split.held_out] == bad] for bad in (False, True))
        parts.append(
            np.concatenate([rng.permutation(rows)[: _PROBE_ROWS // 2 // len(splits)] for rows in classes])
        )
    rows = np.concatenate(parts)

    def ks_without(name: str | None) -> float:
        scores = []
        for model, own in zip(models, parts, strict=True):
            matrix = dataset.encoded(own, model.features)
            for index, feature in enumerate(model.features):
                if feature.name == name:
                    matrix[:, index] = _usual(feature)
            scores.append(model.calibrator(model.margin_of(matrix, 1)))
        return rank(dataset.y[rows], np.concatenate(scores), take(dataset.weight, rows)).ks

    ks = ks_without(None)
    return ks, {name: ks - ks_without(name) for name in probed}


def _usual(feature: Feature) -> float:
    """The commonest label, or about the median; or a blank, if most cells are."""
    profile = feature.profile
    assert profile is not None
    if profile.blank + profile.rare > 0.5 or not profile.shares:
        return np.nan
    if feature.levels is not None:
        return float(np.argmax(profile.shares))
    middle = np.searchsorted(np.cumsum(profile.shares), 0.4999 * sum(profile.shares))
    return [*profile.edges, profile.high][int(middle)]


class _RiskCurve:
    """A feature's observed bad rate by bin, and each arm's predicted one."""

    def __init__(self, feature: Feature, column: Array, y: Array, w: Array, pds: Mapping[str, Array]) -> None:
        self._bins = bins = FeatureBins(feature)
        member = bins.of(column)
        self._rows, self._mass, self._bad = (bins.total(member, values) for values in (w > 0, w, w * y))
        self._expected = {arm: bins.total(member, w * pd) for arm, pd in pds.items()}
        # Half a row keeps a bin with one class finite.
        good, bad = ((mass + w.mean() / 2)[self._rows > 0] for mass in (self._mass - self._bad, self._bad))
        self.information_value = population_stability(good / good.sum(), bad / bad.sum())
        self._woe = np.zeros(len(self._rows))
        self._woe[self._rows > 0] = np.log(good / good.sum() / (bad / bad.sum()))
        self._shown = np.flatnonzero(self._rows >= FEWEST_IN_BIN)
        self._reverses = np.zeros(len(bins.labels), bool)
        if len(amounts := self._shown[self._shown < bins.ordered]) > 2:
            self._reverses[amounts] = _reversals(
                self._bad[amounts] / self._mass[amounts], self._rows[amounts]
            )

    def bins(self, arm: str) -> list[RiskBin]:
        """Those with enough rows to show."""
        return [
            RiskBin(
                label=self._bins.labels[at],
                rows=int(self._rows[at]),
                observed=self._bad[at] / self._mass[at],
                predicted=self._expected[arm][at] / self._mass[at],
                woe=self._woe[at],
                reverses=bool(self._reverses[at]),
                in_trend=at < self._bins.ordered,
            )
            for at in self._shown.tolist()
        ]


def _reversals(rates: Array, rows: Array) -> Array:
    """The bins whose rate is clearly on the wrong side of an earlier bin's, given the overall trend."""
    mean = np.average(rates, weights=rows)
    trend = np.sign(np.sum(rows * (rates - mean) * np.arange(len(rates)))) or 1
    both = (rates * rows)[:, None] + rates * rows
    both = (both + 0.5) / (rows[:, None] + rows + 1)
    # A two-proportion z for each pair of bins, negative against the trend.
    z = trend * (rates[:, None] - rates) / np.sqrt(both * (1 - both) * (1 / rows[:, None] + 1 / rows))
    return np.asarray((np.tril(z) < -3).any(axis=1))


def _time_proxies(dataset: Dataset, features: Sequence[Feature]) -> dict[str, float]:
    """The features whose order, or whose label, all but gives away the period."""
    if dataset.time is None:
        return {}
    rows = np.random.default_rng(0).permutation(len(dataset.y))[:_SAMPLE]
    time = _ranks(dataset.time.values[rows])
    period = np.unique(np.floor(time * max(2, min(100, len(rows) // 50))), return_inverse=True)[1]
    found = {}
    for feature, column in zip(features, dataset.encoded(rows, features).T, strict=True):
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
