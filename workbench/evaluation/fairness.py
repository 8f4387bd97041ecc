"""How a cut-off treats the groups of a protected attribute. These are figures, and no legal opinion."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from ..arrays import Array, take
from ..metrics.diagnostics import approved
from ..metrics.intervals import Estimate, Interval, mean_of
from ..metrics.proportions import Proportion
from .sample import Population, Score
from .slices import MISSING, OTHERS, grouped, slices_of

FOUR_FIFTHS, FEWEST_TO_JUDGE = 0.8, 30
_LEVEL = 0.02
"""How often chance may confirm any gap among groups that are treated alike, over all the attributes."""


@dataclass(frozen=True)
class Group:
    """One group of a protected attribute, under a score's cut-off."""

    rows: int
    approved: float
    ratio: float
    """Its approval rate over that of the standard: the most approved group that is large enough, and has a name."""
    ratio_low: float
    ratio_high: float
    observed_over_expected: float | None
    ks: float | None
    finding: Literal["standard", "confirmed", "cannot_tell"] | None = None
    """For a ratio under four fifths, whether the gap is beyond chance."""


def groups_of(population: Population, score: Score) -> dict[str, dict[str, Group]]:
    """The groups of each protected column."""
    return {column: _groups(population, labels, score) for column, labels in population.protected.items()}


def lowest_ratios(
    population: Population, column: str, scores: Mapping[str, Score], main: str
) -> tuple[dict[str, Interval], dict[str, Interval]]:
    """Each score's ratio for the group that the `main` one approves least, when all approve as many rows as it does.

    Returns:
        The ratios by name, and their paired differences from the main score's.
    """
    members, decided = grouped(population, population.protected[column]), scores[main].approved
    rate = population.mean(decided)
    if not members or not 0 < rate < 1:
        return {}, {}
    least = min(_judged(_sizes(members)), key=lambda name: _rate(population, members[name], decided).value)
    ratios = {}
    for name, score in scores.items():
        part = decided if name == main else approved(score.ranking, rate, population.weight)
        ratios[name] = _ratio(population, members[least], members[_standard(population, members, part)], part)
    return (
        {name: _bounded(population, ratio, members[least]) for name, ratio in ratios.items()},
        {
            name: population.interval(ratio.minus(ratios[main]))
            for name, ratio in ratios.items()
            if name != main
        },
    )


def least_approved(groups: Mapping[str, Group]) -> str:
    """The group that `lowest_ratios` follows."""
    return min(
        _judged({name: group.rows for name, group in groups.items()}), key=lambda name: groups[name].ratio
    )


def _groups(population: Population, labels: Array, score: Score) -> dict[str, Group]:
    if not (members := grouped(population, labels)):
        return {}
    decided = score.approved
    standard = _standard(population, members, decided)
    rates = {name: population.take(rows).proportion(decided[rows]) for name, rows in members.items()}
    # Any two groups might have been the highest and the lowest (Bonferroni).
    pairs = len(population.protected) * max(1, len(members) * (len(members) - 1))
    least_z, table = float(ndtri(1 - _LEVEL / pairs)), {}
    others = [rates[name] for name in _judged(_sizes(members))]
    for part in slices_of(population, members, score, {"": score}):
        rows = members[part.name]
        ratio = _bounded(population, _ratio(population, rows, members[standard], decided), rows)
        finding: Literal["standard", "confirmed", "cannot_tell"] | None = None
        if part.name == standard:
            finding, ratio = "standard", Interval(1.0, 1.0, 1.0, 0.0)
        elif ratio.estimate < FOUR_FIFTHS:
            confirmed = any(_is_below(rates[part.name], other, least_z) for other in others)
            finding = "confirmed" if confirmed else "cannot_tell"
        table[part.name] = Group(
            rows=part.rows,
            approved=rates[part.name].rate,
            ratio=ratio.estimate,
            ratio_low=ratio.low,
            ratio_high=ratio.high,
            observed_over_expected=part.observed_over_expected,
            ks=part.ks.get(""),
            finding=finding,
        )
    return table


def _is_below(one: Proportion, other: Proportion, least_z: float) -> bool:
    return bool(one.rate < FOUR_FIFTHS * other.rate and other.z_above(one) > least_z)


def _sizes(members: Mapping[str, Array]) -> dict[str, int]:
    return {name: len(rows) for name, rows in members.items()}


def _judged(sizes: Mapping[str, int]) -> list[str]:
    """The groups that may set the standard. Blanks and the pooled rest are no group of people."""
    named = [name for name in sizes if name not in (MISSING, OTHERS)] or list(sizes)
    return [name for name in named if sizes[name] >= FEWEST_TO_JUDGE] or named


def _standard(population: Population, members: Mapping[str, Array], part: Array) -> str:
    return max(_judged(_sizes(members)), key=lambda name: _rate(population, members[name], part).value)


def _rate(population: Population, rows: Array, part: Array) -> Estimate:
    """The approval rate of some rows, with the influences of those rows alone."""
    return mean_of(part[rows], take(population.weight, rows))


def _ratio(population: Population, rows: Array, standard: Array, part: Array) -> Estimate:
    rate, highest = _rate(population, rows, part), _rate(population, standard, part)
    influence = np.zeros(population.size)
    if not highest.value:
        return Estimate(1.0, influence)
    ratio = rate.value / highest.value
    influence[rows] += rate.influence
    influence[standard] -= ratio * highest.influence
    return Estimate(ratio, influence / highest.value)


def _bounded(population: Population, ratio: Estimate, rows: Array) -> Interval:
    """An interval on the log scale, which stays above 0. A group with no approval gets the rule of three."""
    if not ratio.value:
        return Interval(0.0, 0.0, min(1.0, 3 / len(rows)), 0.0)
    plain = population.interval(ratio, floor=ratio.value / len(rows))
    factor = float(np.exp(plain.half_width / ratio.value))
    return Interval(ratio.value, ratio.value / factor, ratio.value * factor, plain.standard_error)
