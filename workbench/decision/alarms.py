"""The red flags that chance could raise. Each needs a gap that is beyond both its tolerance and chance.

A run and a back-test share them. Their levels add up to under 5% with those of drift and fairness, and
reports/safety.md measures that.
"""

import math
from collections.abc import Iterator, Mapping

from scipy.special import ndtri

from ..evaluation.calibration import Miss
from ..evaluation.fairness import FOUR_FIFTHS, Group
from ..evaluation.stability import Drift
from ..metrics.proportions import Proportion
from .summary import Flag

TOLERANCE = 0.2
"""How far the PDs, or KS, may be off as a part of themselves."""
_RATE_MOVED = 1.25
_Z_LEVEL, _Z_BAD_RATE = float(ndtri(1 - 0.01 / 2)), float(ndtri(1 - 0.002 / 2))
_Z_FALL, _Z_RISE = float(ndtri(1 - 0.01)), float(ndtri(1 - 0.002))
_BANDS_LEVEL = 0.005


def shift(score: Drift | None, features: Mapping[str, str], rows: str) -> Iterator[Flag]:
    """A flag if the scores, or any feature, have shifted from development to these `rows`."""
    moves = [f"{name!r} is {move}" for name, move in list(features.items())[:4]]
    if score is not None and score.is_shift:
        moves.insert(0, f"the PD is {score.move}")
    if moves:
        yield Flag(
            kind="shift",
            message=f"The population has shifted between development and {rows}: {'; '.join(moves)}. "
            "Find out why, and drop a feature whose meaning has changed.",
            columns=list(features),
        )


def bad_rate(before: Proportion, after: Proportion, sides: tuple[str, str]) -> Iterator[Flag]:
    """A flag if the bad rate has moved by a quarter. `sides` names the two sets of loans."""
    lower, higher = sorted([before.rate, after.rate])
    if higher > _RATE_MOVED * lower and abs(after.z_above(before)) > _Z_BAD_RATE:
        yield Flag(
            kind="bad_rate",
            message=f"The bad rate went from {before.rate:.1%} in {sides[0]} to {after.rate:.1%} in {sides[1]}. "
            "Check that the later loans have had as long to default, and that the definition of bad is the same.",
        )


def calibration(miss: Miss, rows: str) -> Iterator[Flag]:
    """A flag if the PDs are off, in their level or band by band."""
    if abs(miss.level) > TOLERANCE and abs(miss.level_z) > _Z_LEVEL:
        evidence = f"they are {too_far(miss.level)} on average"
    elif miss.by_band - miss.by_chance > TOLERANCE and miss.band_p_value < _BANDS_LEVEL:
        evidence = f"band by band, they miss the bad rate by {beside_tolerance(miss.by_band)} of it"
    else:
        return
    yield Flag(
        kind="calibration",
        message=f"The PDs are off in {rows}: {evidence}, beyond the tolerance of {TOLERANCE:.0%}. Recalibrate on "
        "recent, mature loans before using them as probabilities of default.",
    )


def too_far(level: float) -> str:
    """A `Miss.level` in words, such as "14% too low"."""
    return f"{beside_tolerance(level)} too {'high' if level > 0 else 'low'}"


def beside_tolerance(gap: float) -> str:
    """A gap's size in percent, with a decimal where it would otherwise read as the tolerance itself."""
    return f"{abs(gap):.{1 if round(abs(gap), 2) == TOLERANCE else 0}%}"


def changed_ranking(before: Mapping[str, float], after: Mapping[str, float]) -> Iterator[Flag]:
    """A flag if KS has fallen or risen by a fifth since the held-out test.

    Whether that is beyond chance is asked of Gini. KS picks its own cut-off, and so runs high on a few loans.
    """
    (old, old_error), (new, new_error) = _fisher_z(before), _fisher_z(after)
    z = (new - old) / math.hypot(old_error, new_error)
    move = f"from {before['ks']:.3f} in the held-out test to {after['ks']:.3f}"
    if after["ks"] < (1 - TOLERANCE) * before["ks"] and z < -_Z_FALL:
        advice = "Look at the features that moved, and consider training again on later loans."
        yield Flag(kind="overfit", message=f"KS has fallen {move}. {advice}")
    elif after["ks"] > (1 + TOLERANCE) * before["ks"] and z > _Z_RISE:
        advice = "Check that the model did not learn from these loans, and that no feature was updated after a default."
        yield Flag(kind="leak", message=f"KS has risen {move}. {advice}")


def fairness(groups_by_column: Mapping[str, Mapping[str, Group]]) -> Iterator[Flag]:
    """A flag for each attribute that has a group which is shown to be approved less, and under four fifths as often."""
    for column, groups in groups_by_column.items():
        low = [
            f"{name!r} {group.ratio:.2f} times as often (95% interval {group.ratio_low:.2f} to {group.ratio_high:.2f})"
            for name, group in sorted(groups.items(), key=lambda item: item[1].ratio)
            if group.finding == "confirmed"
        ]
        if low:
            (standard,) = (name for name, group in groups.items() if group.finding == "standard")
            yield Flag(
                kind="fairness",
                message=f"By {column!r}, the most approved group is {standard!r}. The model approves "
                f"{', '.join(low[:3])}. That is under {FOUR_FIFTHS}, and chance does not explain the gap. Have it "
                "reviewed before the model is used.",
                columns=[column],
            )


def _fisher_z(metrics: Mapping[str, float]) -> tuple[float, float]:
    """Gini and its standard error, on a scale on which a high Gini does not look more certain than it is."""
    gini = min(max(metrics["gini"], -0.999), 0.999)
    half_width = max(gini - metrics.get("gini_low", gini), metrics.get("gini_high", gini) - gini, 1e-3)
    return math.atanh(gini), half_width / 1.96 / (1 - gini**2)
