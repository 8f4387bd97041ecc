"""Red flags: each a sentence with the evidence, and what to do."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..arrays import Array
from ..errors import flag, listing
from ..metrics.calibration import binned, calibration_error
from ..store.evaluation import Evaluation, details_of
from ..store.review import Review
from .drift import SHIFTED, Drift
from .fairness import header_flags, ratio_flags
from .portfolio import stability_of
from .summary import Flag, Summary

_LEANS_ON = 0.2  # KS that the model loses without one feature.
_FEWEST_OTHERS = 3
_RATE_MOVED, _OFF_BY = 1.25, 0.2
_LARGE_GAP = 0.2


def flags_of(evaluation: Evaluation, summary: Summary, review: Review | None) -> list[Flag]:
    """Everything that speaks against the recommended model, the gravest first."""
    arm, rows, last = summary.recommended, evaluation.rows, evaluation.manifest.tested[-1]
    stability, review = (
        stability_of(evaluation, arm),
        review or Review(ks=0, features=[], moved={}, time_proxies={}),
    )
    rates = last.bad_rates or (last.development_bad / last.development, last.held_out_bad / last.held_out)
    counts = (last.development_bad, rates[0]), (last.held_out_bad, rates[1])
    metrics, rows_per_borrower = summary.arms[arm], rows.rows_per_borrower
    settings, where = evaluation.manifest.settings, "the held-out rows"
    moves = [
        *shift(stability.drift, review.moved, where),
        *bad_rate(*counts, ("development", where), rows_per_borrower),
    ]
    return [
        *_leaks(review, metrics["ks_high"] - metrics["ks_low"]),
        *_time_proxies(review),
        *ratio_flags(summary.fairness),
        *header_flags(details_of(evaluation.final(arm)).importance),
        *(moves if settings.time or settings.test else ()),  # Rows dealt at random cannot have moved.
        *calibration(rows.y, evaluation.scores[arm].pd, rows.weight, metrics, where, rows_per_borrower),
        *_overfit(stability.training_ks, metrics["ks"]),
        *_rivals(evaluation, summary),
    ]


def shift(score: Drift | None, moved: Mapping[str, float], rows: str) -> Iterator[Flag]:
    """A flag if the scores, or any feature, have shifted from development to these `rows`."""
    shifted = score is not None and score.exceeds(SHIFTED)
    if shifted or max(moved.values(), default=0) > SHIFTED:
        scores = (
            f"The scores' stability index (PSI) is {score.psi:.2f}"
            if score
            else "The scores could not be compared"
        )
        named = ", ".join(f"{name!r} ({psi:.2f})" for name, psi in list(moved.items())[:5])
        features = f"the features that moved most are {named}" if moved else "no single feature explains it"
        yield Flag(
            kind="shift",
            message=f"The population has shifted between development and {rows}. {scores}, and {features}; above "
            f"{SHIFTED} is a shift. Find out why, and drop a feature whose meaning has changed.",
            columns=list(moved),
        )


def bad_rate(
    before: tuple[float, float],
    after: tuple[float, float],
    sides: tuple[str, str],
    rows_per_borrower: float = 1,
) -> Iterator[Flag]:
    """A flag if the bad rate has moved by a quarter, beyond chance.

    Each side is its number of bad rows and its weighted bad rate, and `sides` names them. A borrower's rows count as
    one piece of evidence.
    """
    (old_bad, old), (new_bad, new) = before, after
    old_rows, new_rows = old_bad / old, new_bad / new
    pooled = (old_bad + new_bad) / (old_rows + new_rows)
    error = np.sqrt(rows_per_borrower * pooled * (1 - pooled) * (1 / old_rows + 1 / new_rows))
    if abs(new - old) > 3 * error and max(new, old) > _RATE_MOVED * min(new, old):
        yield Flag(
            kind="bad_rate",
            message=f"The bad rate went from {old:.1%} in {sides[0]} to {new:.1%} in {sides[1]}. Check that the "
            "later loans have had as long to default, and that the definition of bad is the same.",
        )


def calibration(
    y: Array,
    pd: Array,
    weight: Array | None,
    metrics: Mapping[str, float],
    rows: str,
    rows_per_borrower: float = 1,
) -> Iterator[Flag]:
    """A flag if the probabilities are off by a fifth of the bad rate, overall or grade by grade, beyond chance."""
    bins, ratio = binned(y, pd, weight), metrics["observed_over_expected"]
    noise = rows_per_borrower * bins.predicted * (1 - bins.predicted) / bins.effective_rows
    by_grade = np.sum((bins.observed - bins.predicted) ** 2 / noise) > 3 * len(noise)
    error = calibration_error(bins)
    overall = (
        not metrics["observed_over_expected_low"] - 0.05 < 1 < metrics["observed_over_expected_high"] + 0.05
    )
    in_level = overall and abs(ratio - 1) > _OFF_BY
    if in_level or (by_grade and error > _OFF_BY * np.average(y, weights=weight)):
        level = f"{ratio:.2f} bad loans were observed for each one expected, and " if in_level else ""
        yield Flag(
            kind="calibration",
            message=f"The probabilities are off in {rows}: {level}over ten bands of PD, the bad rate is missed by "
            f"{100 * error:.1f} points on average. Recalibrate on recent, mature loans before using them as "
            "probabilities of default.",
        )


def changed_ranking(before: Mapping[str, float], after: Mapping[str, float]) -> Iterator[Flag]:
    """A flag if KS has fallen or risen by a fifth since the held-out test, beyond chance."""
    noise = np.hypot(before.get("ks_high", before["ks"]) - before["ks"], after["ks_high"] - after["ks"])
    move = f"from {before['ks']:.3f} in the held-out test to {after['ks']:.3f}"
    if abs(before["ks"] - after["ks"]) <= max(noise, 0.2 * before["ks"]):
        return
    if after["ks"] < before["ks"]:
        advice = "Look at the features that moved, and consider training again on later loans."
        yield Flag(kind="overfit", message=f"KS has fallen {move}. {advice}")
    else:
        advice = "Check that the model did not learn from these loans, and that no feature was updated after a default."
        yield Flag(kind="leak", message=f"KS has risen {move}. {advice}")


def _leaks(review: Review, chance: float) -> Iterator[Flag]:
    probed = [feature for feature in review.features if feature.ks_lost is not None]
    lost, suspects = {feature.name: feature.ks_lost or 0.0 for feature in probed}, []
    for feature in probed:
        own, others = lost[feature.name], [value for name, value in lost.items() if name != feature.name]
        # Among very few features, one is bound to carry the model.
        beyond_others = len(others) >= _FEWEST_OTHERS and own > 2 * max(others)
        if own > max(_LEANS_ON, chance) and (beyond_others or own > feature.ks_alone):
            suspects.append(feature)
    if suspects:
        evidence = "; ".join(
            f"without {one.name!r} it is {review.ks - lost[one.name]:.2f}, and that column alone has {one.ks_alone:.2f}"
            for one in suspects
        )
        yield Flag(
            kind="leak",
            message=f"{' or '.join(repr(one.name) for one in suspects)} may record the outcome. Held-out KS is "
            f"{review.ks:.2f}, and {evidence}. Check what is known when the loan is decided, and leave "
            "out what is not.",
            columns=[one.name for one in suspects],
            option=flag("--drop", suspects[0].name),
        )


def _time_proxies(review: Review) -> Iterator[Flag]:
    if names := list(review.time_proxies):
        yield Flag(
            kind="time_proxy",
            message=f"{listing(names, 5)} {'stands' if len(names) == 1 else 'stand'} in for the time column, "
            "which explains "
            f"{min(review.time_proxies.values()):.0%} or more of {'its' if len(names) == 1 else 'their'} "
            "variation. The model can learn the period instead of the borrower, so leave such a column out or "
            "turn it into an age.",
            columns=names,
            option=flag("--drop", names[0]),
        )


def _overfit(training_ks: float | None, held_out_ks: float) -> Iterator[Flag]:
    if training_ks is not None and training_ks - held_out_ks > _LARGE_GAP:
        yield Flag(
            kind="overfit",
            message=f"KS is {training_ks:.2f} on the training rows and {held_out_ks:.2f} on held-out ones. "
            "Quote only the held-out figure. Fewer features would narrow the gap, as would smaller trees.",
            option="num_leaves under [boosting] in an experiment file",
        )


def _rivals(evaluation: Evaluation, summary: Summary) -> Iterator[Flag]:
    """A flag for each simpler or existing score that the recommended model does not lead by a worthwhile margin."""
    settings, arm = evaluation.manifest.settings, summary.recommended
    for rival in summary.named("challenger", "incumbent"):
        today = summary.roles[rival] == "incumbent"
        # The headline already says so if no model beats chance, or if the shipped arm is not the favoured one.
        settled = summary.action == "no_signal" or (not today and arm != summary.favoured)
        if (
            rival == arm
            or settled
            or (lead := summary.difference(arm, rival)).estimate >= max(settings.min_gain, 1e-9)
        ):
            continue
        other = "today's score" if today else f"the simpler model, {rival}"
        yield Flag(
            kind="incumbent" if today else "challenger",
            message=f"{arm} has no worthwhile lead over {other}: ΔKS {lead.estimate:+z.3f}, 95% interval "
            f"{lead.low:+z.3f} to {lead.high:+z.3f}. Preferring it needs another reason.",
            columns=[settings.incumbent] if today and settings.incumbent else [],
            option=None if today else flag("--ship", rival),
        )
