"""What the scores mean for approvals and profit, and how they hold up by period and segment."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, or_ones, take
from ..data.profiles import FEWEST_BORROWERS
from ..metrics.diagnostics import approved
from ..metrics.ranking import rank
from ..store.evaluation import Evaluation, details_of
from .drift import Drift

APPROVAL_RATES = (0.5, 0.6, 0.7, 0.8, 0.9)
FEWEST_FOR_KS, MOST_SLICES = 10, 30


class Stability(NamedTuple):
    """One arm, from its development rows to the held-out ones."""

    drift: Drift
    training_ks: float | None


class Approval(NamedTuple):
    """The safest `rate` of the rows are approved."""

    rate: float
    highest_pd: float
    """Under the recommended model."""
    bad_rates: dict[str, float | None]
    """Among the approved, by arm."""


class Swap(NamedTuple):
    """The rows that one arm approves and another declines, and the reverse, at one approval rate."""

    rate: float
    share: float
    rows: float
    bad_rate_in: float | None
    bad_rate_out: float | None


class Policy(NamedTuple):
    """Approving the held-out rows up to a PD."""

    highest_pd: float
    approval_rate: float
    bad_rate: float | None
    profit: float
    """For each application."""


class Profit(NamedTuple):
    """Profit by approval rate on the held-out rows, and at the cut-off that was best on the development rows."""

    curve: list[Policy]
    chosen: Policy
    break_even_pd: float


class Slice(NamedTuple):
    """One period or segment."""

    name: str
    rows: int
    bad: int | None
    mean_pd: float
    approval_rate: float | None
    observed_over_expected: float | None
    ks: dict[str, float | None]


def stability_of(evaluation: Evaluation, arm: str) -> Stability:
    """The arm's score PSI and training KS, as means over the tested splits."""
    finals, last = evaluation.tested(arm), evaluation.manifest.tested[-1]
    shares = [
        (np.array(own.development_shares), np.array(own.held_out_shares)) for own in map(details_of, finals)
    ]
    alike = evaluation.rows.rows_per_borrower
    drifts = [Drift.between(*pair, last.development / alike, last.held_out / alike) for pair in shares]
    seen = [final.metrics["train_ks"] for final in finals if "train_ks" in final.metrics]
    drift = Drift(float(np.mean([own.psi for own in drifts])), any(own.beyond_chance for own in drifts))
    return Stability(drift, float(np.mean(seen)) if seen else None)


def approvals(evaluation: Evaluation, recommended: str) -> list[Approval]:
    """Each arm's bad rate at equal approval rates."""
    rows, table = evaluation.rows, []
    for rate in APPROVAL_RATES:
        taken = {arm: approved(own.order, rate, rows.weight) for arm, own in evaluation.scores.items()}
        highest = float(evaluation.scores[recommended].pd[taken[recommended] > 0].max())
        table.append(
            Approval(
                rate, highest, {arm: _bad_rate(rows.y, rows.weight, part) for arm, part in taken.items()}
            )
        )
    return table


def swaps(evaluation: Evaluation, arm: str, other: str) -> list[Swap]:
    """Whom `arm` would approve in place of those that `other` approves."""
    rows, table = evaluation.rows, []
    for rate in APPROVAL_RATES:
        own, theirs = (approved(evaluation.scores[name].order, rate, rows.weight) for name in (arm, other))
        gained, lost = np.maximum(own - theirs, 0), np.maximum(theirs - own, 0)
        rates = (_bad_rate(rows.y, rows.weight, part) for part in (gained, lost))
        table.append(Swap(rate, float(np.average(gained, weights=rows.weight)), float(gained.sum()), *rates))
    return table


def profit(evaluation: Evaluation, arm: str, loss_on_bad: float, margin_on_good: float) -> Profit:
    """Each split's cut-off is chosen on its development rows, out of fold, and judged on its held-out rows."""
    rows, own = evaluation.rows, evaluation.scores[arm].pd
    earned = np.where(rows.y, -loss_on_bad, margin_on_good)
    break_even = margin_on_good / (margin_on_good + loss_on_bad)

    def best_cutoff(split: str) -> float:
        seen = details_of(evaluation.final(arm, split)).approvals
        # Format 1 kept none. Calibrated on the development rows, the PD itself says where to stop.
        if seen is None:
            return break_even
        gains = np.r_[0, margin_on_good * np.array(seen.good) - loss_on_bad * np.array(seen.bad)]
        return [0.0, *seen.pd][int(gains.argmax())]

    def policy(highest_pd: float, part: Array) -> Policy:
        rate, gain = (float(np.average(values, weights=rows.weight)) for values in (part, part * earned))
        return Policy(highest_pd, rate, _bad_rate(rows.y, rows.weight, part), gain)

    parts = [approved(own, rate, rows.weight) for rate in np.arange(1, 21) / 20]
    cutoffs = np.array([best_cutoff(split.name) for split in evaluation.manifest.tested])
    chosen = policy(best_cutoff(evaluation.manifest.shipping), own <= cutoffs[rows.fold])
    return Profit([policy(float(own[part > 0].max()), part) for part in parts], chosen, break_even)


def slices(
    labels: Array,
    y: Array | None,
    pd_: Array,
    weight: Array | None,
    cutoff: float | None,
    scores: Mapping[str, Array],
) -> list[Slice]:
    """The largest periods or segments, in their natural order.

    Args:
        labels: each row's period or segment. One that a handful of rows have could name a borrower, and is left out.
        y: the outcomes, if they are known.
        pd_: the probabilities that `cutoff` and observed over expected apply to.
        weight: sample weights.
        cutoff: rows up to this PD are approved.
        scores: each arm's ranking, for its KS.
    """
    codes, names = pd.factorize(labels, sort=True)
    largest, table = np.argsort(-np.bincount(codes), kind="stable")[:MOST_SLICES], []
    for code in sorted(largest, key=lambda code: _natural(names[code])):
        rows = np.flatnonzero((codes == code) & (or_ones(weight, len(codes)) > 0))
        if len(rows) < FEWEST_BORROWERS:
            continue
        w, bad = take(weight, rows), None if y is None else int(y[rows].sum())
        expected = float(np.average(pd_[rows], weights=w))
        enough = bad is not None and min(bad, len(rows) - bad) >= FEWEST_FOR_KS
        table.append(
            Slice(
                names[code] or "(missing)",
                len(rows),
                bad,
                expected,
                None if cutoff is None else float(np.average(pd_[rows] <= cutoff, weights=w)),
                None if y is None else float(np.average(y[rows], weights=w)) / expected,
                {
                    arm: rank(y[rows], own[rows], w).ks if enough and y is not None else None
                    for arm, own in scores.items()
                },
            )
        )
    return table


def _bad_rate(y: Array, weight: Array | None, part: Array) -> float | None:
    mass = or_ones(weight, len(y)) * part
    return float(np.average(y, weights=mass)) if mass.sum() > 1e-9 else None


def _natural(name: str) -> tuple[float, str]:
    first = name.partition(" ")[0]
    return (float(first) if first.removeprefix("-").replace(".", "", 1).isdecimal() else np.inf), name
