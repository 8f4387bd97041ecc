"""What the scores mean for approvals and profit, and how they hold up by period and segment."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, or_ones, take
from ..data.groups import OTHERS
from ..data.profiles import FEWEST_BORROWERS
from ..metrics.diagnostics import approved
from ..metrics.ranking import rank
from ..store.evaluation import Evaluation, HeldOut, details_of
from .drift import Drift
from .economics import Economics

APPROVAL_RATES = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9)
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
    break_even_pd: float | None
    """None if the prices are columns."""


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
    for rate in rates_with(evaluation.manifest.settings.approve):
        taken = {arm: approved(own.order, rate, rows.weight) for arm, own in evaluation.scores.items()}
        highest = float(evaluation.scores[recommended].pd[taken[recommended] > 0].max())
        table.append(
            Approval(
                rate, highest, {arm: _bad_rate(rows.y, rows.weight, part) for arm, part in taken.items()}
            )
        )
    return table


def rates_with(asked: float | None) -> list[float]:
    """The approval rates to show."""
    return sorted({*APPROVAL_RATES, asked or APPROVAL_RATES[0]})


def swaps(rows: HeldOut, score: Array, other: Array, asked: float | None) -> list[Swap]:
    """Whom one score would approve in place of those that another approves."""
    table = []
    for rate in rates_with(asked):
        own, theirs = (approved(one, rate, rows.weight) for one in (score, other))
        gained, lost = np.maximum(own - theirs, 0), np.maximum(theirs - own, 0)
        rates = (_bad_rate(rows.y, rows.weight, part) for part in (gained, lost))
        table.append(Swap(rate, float(np.average(gained, weights=rows.weight)), float(gained.sum()), *rates))
    return table


def profit(economics: Economics, arm: str) -> Profit:
    """Each split's cut-off is chosen on its development rows, and judged on its held-out rows."""
    rows, own, earned = economics.rows, economics.evaluation.scores[arm].pd, economics.earned()
    loss, margin = economics.settings.loss_on_bad, economics.settings.margin_on_good
    break_even = margin / (margin + loss) if isinstance(loss, float) and isinstance(margin, float) else None

    def policy(part: Array, highest_pd: float | None = None) -> Policy:
        rate, gain = (float(np.average(values, weights=rows.weight)) for values in (part, part * earned))
        highest = float(own[part > 0].max()) if highest_pd is None else highest_pd
        return Policy(highest, rate, _bad_rate(rows.y, rows.weight, part), gain)

    shipped = economics.most_profitable(arm, economics.evaluation.manifest.shipping)
    curve = [policy(approved(own, rate, rows.weight)) for rate in np.arange(1, 21) / 20]
    return Profit(curve, policy(economics.within_cutoff(arm), shipped), break_even)


def grouped(labels: Array, weight: Array | None) -> dict[str, Array]:
    """The rows of each period, segment or group, in their natural order.

    Beyond the largest `MOST_SLICES` they are pooled, as is any so small that it could name a borrower.
    """
    codes, names = pd.factorize(labels, sort=True)
    counted = or_ones(weight, len(codes)) > 0
    sizes = np.bincount(codes, counted)
    largest = [code for code in np.argsort(-sizes, kind="stable")[:MOST_SLICES] if names[code] != OTHERS]
    shown = sorted(
        (code for code in largest if sizes[code] >= FEWEST_BORROWERS), key=lambda code: _natural(names[code])
    )
    members = {names[code] or "(missing)": np.flatnonzero((codes == code) & counted) for code in shown}
    rest = np.flatnonzero(~np.isin(codes, shown) & counted)
    return members | ({OTHERS: rest} if len(rest) >= FEWEST_BORROWERS else {})


def slices(
    labels: Array,
    y: Array | None,
    pd_: Array,
    weight: Array | None,
    cutoff: float | None,
    scores: Mapping[str, Array],
) -> list[Slice]:
    """The figures of each period, segment or group, as `grouped` gives them.

    Args:
        labels: each row's period or segment.
        y: the outcomes, if they are known.
        pd_: the probabilities that `cutoff` and observed over expected apply to.
        weight: sample weights.
        cutoff: rows up to this PD are approved.
        scores: each arm's ranking, for its KS.
    """
    table = []
    for name, rows in grouped(labels, weight).items():
        w, bad = take(weight, rows), None if y is None else int(y[rows].sum())
        expected = float(np.average(pd_[rows], weights=w))
        enough = bad is not None and min(bad, len(rows) - bad) >= FEWEST_FOR_KS
        table.append(
            Slice(
                name,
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
    if name.startswith("below "):
        return -np.inf, name
    first = name.partition(" ")[0]
    return (float(first) if first.removeprefix("-").replace(".", "", 1).isdecimal() else np.inf), name
