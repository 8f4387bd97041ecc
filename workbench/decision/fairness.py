"""How a cut-off treats the groups of a protected attribute. These are figures, and no legal opinion."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..arrays import Array, or_ones, take
from ..data.groups import names_an_attribute
from ..errors import flag, listing
from ..metrics.diagnostics import approved
from ..metrics.intervals import Estimate, Interval, interval_of, mean_of
from ..store.evaluation import Evaluation
from .portfolio import grouped, slices
from .summary import Flag, Group, pair

FOUR_FIFTHS, FEWEST_TO_JUDGE = 0.8, 30


def groups_of(
    labels: Array, y: Array | None, pd: Array, weight: Array | None, borrower: Array | None, cutoff: float
) -> dict[str, Group]:
    """Each group's approval rate up to a PD, its ratio to the most approved group's, and how the PDs fit it."""
    members = grouped(labels, weight)
    ratios = _ratios(members, pd <= cutoff, weight)
    table = {}
    for one in slices(labels, y, pd, weight, cutoff, {"": pd}):
        interval = _bounded(ratios[one.name], len(members[one.name]), borrower)
        table[one.name] = Group(
            rows=one.rows,
            approved=one.approval_rate or 0.0,
            ratio=interval.estimate,
            ratio_low=interval.low,
            ratio_high=interval.high,
            observed_over_expected=one.observed_over_expected,
            ks=one.ks[""],
        )
    return table


def lowest_ratios(evaluation: Evaluation, labels: Array, shipped: str, cutoff: float) -> dict[str, Interval]:
    """Each arm's ratio for the group that the shipped arm approves least, when all approve as many rows as it does.

    Returns:
        The ratio by arm, and by the key of a comparison, its paired difference from the shipped arm's.
    """
    rows, scores, members = evaluation.rows, evaluation.scores, grouped(labels, evaluation.rows.weight)
    decided = scores[shipped].pd <= cutoff
    rate, borrower = float(np.average(decided, weights=rows.weight)), rows.borrower
    if not members or not 0 < rate < 1:
        return {}
    parts = {
        arm: decided if arm == shipped else approved(own.order, rate, rows.weight)
        for arm, own in scores.items()
    }
    own = _ratios(members, decided, rows.weight)
    least = min(_large(members), key=lambda name: own[name].value)
    ratios = {arm: _ratios(members, part, rows.weight, [least])[least] for arm, part in parts.items()}
    found = {arm: _bounded(ratio, len(members[least]), borrower) for arm, ratio in ratios.items()}
    others = (arm for arm in ratios if arm != shipped)
    return found | {
        pair(arm, shipped): interval_of(ratios[arm].minus(ratios[shipped]), borrower) for arm in others
    }


def least_approved(groups: Mapping[str, Group]) -> str:
    """The group with the lowest ratio, among those that are large enough to judge if any is."""
    large = [name for name, group in groups.items() if group.rows >= FEWEST_TO_JUDGE]
    return min(large or groups, key=lambda name: groups[name].ratio)


def ratio_flags(fairness: Mapping[str, Mapping[str, Group]]) -> Iterator[Flag]:
    """A flag for each attribute that has a group approved under four fifths as often as the most approved."""
    for column, groups in fairness.items():
        low = [
            f"{name!r} {group.ratio:.2f} times as often (95% interval {group.ratio_low:.2f} to {group.ratio_high:.2f})"
            for name, group in groups.items()
            if group.ratio < FOUR_FIFTHS and group.rows >= FEWEST_TO_JUDGE
        ]
        if low:
            best = min(groups, key=lambda name: abs(groups[name].ratio - 1))
            yield Flag(
                kind="fairness",
                message=f"By {column!r}, the most approved group is {best!r}. The model approves {', '.join(low[:3])}. "
                f"That is under {FOUR_FIFTHS}. Have it reviewed before the model is used.",
                columns=[column],
            )


def header_flags(features: Iterable[str]) -> Iterator[Flag]:
    """A flag if the model reads a feature whose header names a protected attribute."""
    if named := [name for name in features if names_an_attribute(name)]:
        yield Flag(
            kind="protected",
            message=f"The model uses {listing(named)}, which by the name may be protected, and can give that as a "
            "reason. Check that your rules allow it, or leave it out and measure each group's approval rate.",
            columns=named,
            option=" ".join(flag("--protected", name) for name in named),
        )


def _large(members: Mapping[str, Array]) -> list[str]:
    return [name for name, rows in members.items() if len(rows) >= FEWEST_TO_JUDGE] or list(members)


def _ratios(
    members: Mapping[str, Array], part: Array, weight: Array | None, wanted: Iterable[str] = ()
) -> dict[str, Estimate]:
    """Groups' approval rates over the highest. A handful of rows that happen to be approved do not set that."""

    def rate(name: str) -> Estimate:
        own, influence = mean_of(part[members[name]], take(weight, members[name])), np.zeros(len(part))
        influence[members[name]] = own.influence
        return Estimate(own.value, influence)

    if not members:
        return {}
    w = or_ones(weight, len(part))
    best = rate(
        max(_large(members), key=lambda name: np.average(part[members[name]], weights=w[members[name]]))
    )
    ratios, highest = {}, max(best.value, 1e-12)
    for name in wanted or members:
        own = rate(name)
        ratio = own.value / highest if best.value else 1.0
        ratios[name] = Estimate(ratio, (own.influence - ratio * best.influence) / highest)
    return ratios


def _bounded(ratio: Estimate, rows: int, borrower: Array | None) -> Interval:
    """An interval on the log scale, which stays above 0. A group with no approval gets the rule of three."""
    if not ratio.value:
        return Interval(0.0, 0.0, min(1.0, 3 / rows), 0.0)
    plain = interval_of(ratio, borrower)
    factor = float(np.exp(plain.half_width / ratio.value))
    return Interval(ratio.value, ratio.value / factor, ratio.value * factor, plain.standard_error)
