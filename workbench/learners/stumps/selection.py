"""Choosing features and their directions from one fit's training rows."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.special import expit, logit

from ...arrays import Array, or_ones
from ...scoring.names import Columns
from ..base import Constraints, Rows
from ..selection import Cause, PassedOver, Selection
from . import kernels
from .bins import FineBins

_LEAST_SHARE, _RIDGE, _RATE, _ROUNDS = 0.03, 2.0, 0.5, 2
_OWN_STRENGTH = 0.02
"""How much a feature's gain on its own counts. It settles the late picks, whose further gains are mostly noise."""
_LEAST_GAIN, _STRONG, _BEYOND_DOUBT = 2.0, 20.0, 100.0
"""A feature with the last gain alone must add the first. In a weaker one, even a true gain would often not show."""
_NOISE_DRAWS, _NOISE_SHARE = 12, 0.04
"""The false discovery rate: the share of the picks that may be noise."""
_ROWS_TO_CORRELATE, _MOST_EXPLAINED, _MOST_PAIRS = 30_000, 15, 5


def choose(
    bins: FineBins, rows: Rows, names: Sequence[str], given: Sequence[int], constraints: Constraints
) -> tuple[dict[int, int], Selection | None]:
    """Forward selection: add the feature that best explains what those before it leave, and refit on BCE.

    A pick must beat noise, either beside the others or on its own, and must not be too like one that is in. The
    required features go first, and are held to neither rule.

    Args:
        bins, rows, names: the training rows, and their features.
        given: the directions that the user has set, or 0.
        constraints: how many features to choose, and by which rules.

    Returns:
        The direction of each chosen feature by its position, where 0 is none; and the evidence, if any was left out.
    """
    model = _Additive(bins, rows)
    gains = model.gains()
    trends = np.where(gains[:, 2] >= gains[:, 0], 1, -1) * constraints.find_directions
    directions = np.where(bins.by_rate, 0, np.where(np.array(given) == 0, trends, given))
    if constraints.max_features is None:
        return dict(enumerate(directions.tolist())), None

    ways, alone = bins.along(directions, constraints.find_directions), _along(gains, directions, bins)
    likeness, chosen, noise = _Likeness(bins, rows, ways), list[int](), None
    for name in constraints.required:
        chosen += [] if (at := Columns(names).require(name, "require")) in chosen else [at]
    while True:
        if chosen:
            model.refit(chosen, ways[chosen])
            gains = model.gains()
        now, allowed = (
            _along(gains, directions, bins),
            likeness.nearest(chosen) <= constraints.max_correlation,
        )
        allowed[chosen] = False
        turned = _along(gains, -directions, bins) > now + _STRONG / 2
        merit = now + _OWN_STRENGTH * alone
        full = len(chosen) >= constraints.max_features or not allowed.any()
        if noise is None and (full or now[np.where(allowed, merit, -1).argmax()] < _BEYOND_DOUBT):
            noise = model.noise(directions, chosen)
        if chosen and noise is not None:  # The first pick is made in any case, or there would be no model.
            bar = _bar(noise, alone, len(chosen) + 1)
            allowed &= (
                ~turned & (np.maximum(now, alone) > bar) & ((now >= _LEAST_GAIN) | (alone < _BEYOND_DOUBT))
            )
        if full or not allowed.any():
            break
        chosen.append(int(np.where(allowed, merit, -1).argmax()))

    causes: dict[int, Cause] = {}
    for at in set(np.flatnonzero(alone > max(bar, _STRONG)).tolist()) - set(chosen):
        if likeness.between[at, chosen].max() > constraints.max_correlation:
            causes[at] = "correlated"
        elif allowed[at] and now[at] >= _LEAST_GAIN:
            causes[at] = "full"
        else:
            causes[at] = "reversed" if turned[at] else "explained"
    evidence = Selection([*likeness.passed_over(causes, chosen, names)], likeness.largest(chosen, names))
    return {at: int(directions[at]) for at in chosen}, evidence


def _bar(noise: Array, alone: Array, picks: int) -> float:
    """The gain that holds the false discovery rate at so many picks, as Benjamini and Hochberg's rule does.

    Storey's estimate gives how many features are noise: twice as many as are weaker, alone, than half of it.
    """
    if not noise.size:
        return 0.0
    middle = np.median(noise)
    noisy = (1 + np.count_nonzero(alone <= middle)) / np.mean(noise <= middle)
    passing = _NOISE_SHARE * picks / min(noisy, noise.shape[1])
    return float(np.quantile(noise, max(0.5, 1 - passing), method="higher"))


def _along(gains: Array, directions: Array, bins: FineBins) -> Array:
    """Each feature's gain in its direction. A number with none may take whichever shape gains most."""
    own = gains[np.arange(len(gains)), np.where(bins.cross_fitted, 1, directions) + 1]
    return np.asarray(np.where((directions == 0) & ~bins.by_rate, gains.max(axis=1), own))


class _Likeness:
    """How far features correlate: by their weights of evidence or by their ranks, whichever is more."""

    def __init__(self, bins: FineBins, rows: Rows, directions: Array) -> None:
        self._shares, self._log_odds = bins.shares, bins.shapes(rows, directions)
        has_rank = (np.arange(bins.shares.shape[1]) < bins.ordered[:, None]) & ~bins.by_rate[:, None]
        amounts = bins.shares * has_rank
        ranks = has_rank * (amounts.cumsum(axis=1) - amounts / 2 - amounts.sum(axis=1, keepdims=True) / 2)
        sample = slice(None, None, 1 + len(rows.y) // _ROWS_TO_CORRELATE)
        member, weight = bins.member[:, sample], or_ones(rows.weight, len(rows.y))[sample]
        self.between = np.maximum(
            *(_correlations(values, member, weight) for values in (self._log_odds, ranks))
        )

    def nearest(self, chosen: list[int]) -> Array:
        """Each feature's largest correlation with any of these."""
        return np.asarray(self.between[:, chosen].max(axis=1, initial=0))

    def largest(self, chosen: list[int], names: Sequence[str]) -> list[tuple[str, str, float]]:
        pairs = sorted(combinations(chosen, 2), key=lambda pair: -self.between[pair])[:_MOST_PAIRS]
        return [(names[one], names[other], float(self.between[one, other])) for one, other in pairs]

    def passed_over(
        self, causes: dict[int, Cause], chosen: list[int], names: Sequence[str]
    ) -> Iterator[PassedOver]:
        """The strongest of them first."""
        bad, good = (self._shares * expit(sign * self._log_odds) for sign in (1, -1))
        gap = bad / bad.sum(axis=1, keepdims=True) - good / good.sum(axis=1, keepdims=True)
        information = (gap * self._log_odds).sum(axis=1)
        for at in sorted(causes, key=lambda at: (-information[at], at))[:_MOST_EXPLAINED]:
            nearest = chosen[self.between[at, chosen].argmax()]
            correlation = float(self.between[at, nearest])
            yield PassedOver(names[at], float(information[at]), causes[at], names[nearest], correlation)


def _correlations(values: Array, member: Array, weight: Array) -> Array:
    """Absolute, between the features' values by bin. A constant correlates with nothing."""
    columns = np.array([own[places] for own, places in zip(values, member, strict=True)])
    columns -= (columns @ weight / weight.sum())[:, None]
    columns *= np.sqrt(weight / weight.sum())
    covariance = columns @ columns.T
    spread = np.sqrt(covariance.diagonal()).clip(1e-9)
    # Rounded, so that the last bit of a sum cannot change a choice.
    return np.asarray(np.abs(covariance / spread / spread[:, None]).round(4))


class _Additive:
    """Boosted stumps on BCE, over the features chosen so far."""

    def __init__(self, bins: FineBins, rows: Rows) -> None:
        self.bins, self.y, self.weight = bins, rows.y, or_ones(rows.weight, len(rows.y))
        self.cuttable, self.values = bins.cuttable(_LEAST_SHARE), np.zeros(bins.shares.shape)
        self.margin = np.full(len(self.y), logit(np.average(self.y, weights=self.weight)))
        self.borrower = (
            np.arange(len(self.y)) if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
        )

    def gains(self, signs: Array | float = 1.0) -> Array:
        gradient, hessian = self._terms()
        return kernels.gains(
            self.bins.member, self.bins.ordered, self.cuttable, signs * gradient, hessian, _RIDGE
        )

    def noise(self, directions: Array, chosen: list[int]) -> Array:
        """Gains of the other features, a row for each draw of a wild bootstrap.

        Each borrower's residuals get a sign by lot, which leaves nothing to explain.
        """
        rng, drawn = np.random.default_rng(0), []
        for _ in range(_NOISE_DRAWS):
            gains = self.gains(rng.choice([-1.0, 1.0], self.borrower.max() + 1)[self.borrower])
            # Noise would be given whichever direction suits it.
            ways = np.where(gains[:, 2] >= gains[:, 0], 1, -1) * (directions != 0)
            drawn.append(np.delete(_along(gains, ways, self.bins), chosen))
        return np.array(drawn)

    def refit(self, chosen: list[int], directions: Array) -> None:
        values = self.values[chosen]
        binned = self.bins.member[chosen], self.bins.ordered[chosen], self.cuttable[chosen]
        for _ in range(_ROUNDS):
            no_shapes = np.zeros(values.shape)
            kernels.boost_round(
                *binned, directions, no_shapes, *self._terms(), values, self.margin, _RATE, _RIDGE
            )
        self.values[chosen] = values

    def _terms(self) -> tuple[Array, Array]:
        p = expit(self.margin)
        return self.weight * (p - self.y), self.weight * p * (1 - p)
