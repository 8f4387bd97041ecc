"""Red flags: each a sentence with the evidence, and what to do."""

from collections.abc import Iterable, Iterator

from ..data.groups import names_an_attribute
from ..errors import flag, listing
from ..evaluation.calibration import Miss
from ..metrics.proportions import Proportion
from ..store.evaluation import Evaluation, details_of
from ..store.review import Review
from . import alarms
from .arms import stability_of
from .summary import Flag, Summary

_LEANS_ON = 0.2  # KS that the model loses without one feature.
_FEWEST_OTHERS = 3
_LARGE_GAP = 0.2
_ROWS = "the held-out rows"


def flags_of(evaluation: Evaluation, summary: Summary, review: Review | None) -> list[Flag]:
    """Everything that speaks against the recommended model, the gravest first."""
    arm, settings = summary.recommended, evaluation.manifest.settings
    review = review or Review(ks=0, features=[], shifts={}, time_proxies={})
    stability, metrics = stability_of(evaluation, arm), summary.arms[arm]
    shipped_pd = evaluation.scores[arm].pd
    assert shipped_pd is not None
    moves = []
    if settings.time or settings.test:  # Rows dealt at random cannot have moved.
        moves = [*alarms.shift(stability.drift, review.shifts, _ROWS), *_bad_rate(evaluation)]
    return [
        *_leaks(review, metrics["ks_high"] - metrics["ks_low"]),
        *_time_proxies(review),
        *alarms.fairness(summary.fairness),
        *_protected_headers(details_of(evaluation.final(arm)).importance),
        *moves,
        *alarms.calibration(Miss.of(evaluation.sample, shipped_pd), _ROWS),
        *_overfit(stability.training_ks, metrics["ks"], metrics["ks_high"]),
        *_behind_today(evaluation, summary),
    ]


def _bad_rate(evaluation: Evaluation) -> Iterator[Flag]:
    """On the last tested split. A bad row in development is taken to be worth as much as a held-out one, or one row."""
    last, sample = evaluation.manifest.tested[-1], evaluation.sample
    in_last = evaluation.rows.fold == evaluation.rows.fold[-1]
    after = sample.proportions(sample.y, in_last.astype(int))[1]
    rate = last.bad_rates[0] if last.bad_rates else last.development_bad / last.development
    worth = min(1.0, after.rate * after.rows / last.held_out_bad)
    before = Proportion(rate, worth * last.development_bad / rate)
    return alarms.bad_rate(before, after, ("development", _ROWS))


def _protected_headers(features: Iterable[str]) -> Iterator[Flag]:
    if named := [name for name in features if names_an_attribute(name)]:
        yield Flag(
            kind="protected",
            message=f"The model uses {listing(named)}, which by the name may be protected, and can give that as a "
            "reason. Check that your rules allow it, or leave it out and measure each group's approval rate.",
            columns=named,
            option=" ".join(flag("--protected", name) for name in named),
        )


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


def _overfit(training_ks: float | None, held_out_ks: float, highest: float) -> Iterator[Flag]:
    """`highest` is the top of the held-out KS's interval."""
    if training_ks is not None and training_ks - highest > _LARGE_GAP:
        yield Flag(
            kind="overfit",
            message=f"KS is {training_ks:.2f} on the training rows and {held_out_ks:.2f} on held-out ones. "
            "Quote only the held-out figure. Fewer features would narrow the gap, as would smaller trees.",
            option="num_leaves under [boosting] in an experiment file",
        )


def _behind_today(evaluation: Evaluation, summary: Summary) -> Iterator[Flag]:
    """A flag if the held-out rows rule out a worthwhile lead over today's score."""
    settings, arm = evaluation.manifest.settings, summary.recommended
    for today in summary.named("incumbent"):
        if today == arm or summary.action == "no_signal":  # The headline says the second already.
            continue
        if (lead := summary.lead(arm, today)).high < max(settings.least_gain, 1e-9):
            yield Flag(
                kind="incumbent",
                message=f"The model has no worthwhile lead over today's score. {summary.aim.gain_title}: "
                f"{lead.estimate:+z.4f}, 95% interval {lead.low:+z.4f} to {lead.high:+z.4f}. "
                "Preferring it needs another reason.",
                columns=[settings.incumbent] if settings.incumbent else [],
            )
