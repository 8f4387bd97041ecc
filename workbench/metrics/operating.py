"""What approving the safest share of the rows gives, allowing for the cut-off's being estimated from them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ..arrays import Array, or_ones
from .intervals import Estimate, mean_of


@dataclass(frozen=True)
class Approved(Estimate):
    """The mean over all the rows of a value that counts only where the row is approved."""

    part: Array
    """How much of each row is approved."""
    spread: float
    """The value's variance among the rows at the cut-off."""


def approved_mean(values: Array, score: Array, rate: float, weight: Array | None) -> Approved:
    """Approve the share `rate` with the lowest scores. Ties at the cut-off share what is left of it.

    In another sample the cut-off would move, and take in rows like those beside it. So a row's influence is measured
    from their mean.
    """
    w, tie = or_ones(weight, len(score)), np.unique(score, return_inverse=True)[1]
    mass = np.maximum(np.bincount(tie, w) / w.sum(), 1e-300)
    before = mass.cumsum() - mass

    def part_below(share: float) -> Array:
        return np.asarray(np.clip((share - before) / mass, 0, 1)[tie])

    reach = max(0.01, min(rate, 1 - rate, len(score) ** (-1 / 3)))
    part, near = part_below(rate), w * (part_below(rate + reach) - part_below(rate - reach))
    beside = float(np.average(values, weights=near))
    centred = mean_of(part * (values - beside), w)
    spread = float(np.average((values - beside) ** 2, weights=near))
    return Approved(centred.value + rate * beside, centred.influence, part, spread)


def swap_error(one: Approved, other: Approved, weight: Array | None) -> float:
    """The least standard error of one score's result minus another's, on the same rows.

    Few rows are swapped, and none may happen to be bad. The error is therefore at least that of so many rows like
    those at the cut-off.
    """
    share = or_ones(weight, len(one.part))
    swapped = np.sum(((one.part - other.part) * share / share.sum()) ** 2)
    return float(np.sqrt(swapped * (one.spread + other.spread) / 2))


def just_above(pd: float) -> float:
    """A cut-off that approves this PD whatever the rounding. It is far nearer than a scorecard's next PD."""
    return float(expit(logit(pd) + 1e-4))


def cutoff_for(pd: Array, rate: float, weight: Array | None) -> float:
    """The PD up to which the approved share is nearest to `rate`. It lies between two PDs, clear of rounding."""
    distinct, tie = np.unique(pd.round(12), return_inverse=True)
    shares = np.bincount(tie, or_ones(weight, len(pd))).cumsum()
    last = int(np.abs(shares / shares[-1] - rate).argmin())
    return float(np.mean([*distinct, 1.0][last : last + 2]))
