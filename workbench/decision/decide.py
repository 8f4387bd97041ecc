"""From an experiment's held-out scores to its Summary."""

from collections.abc import Callable, Mapping

import numpy as np

from ..errors import WorkbenchError
from ..evaluation.fairness import groups_of, lowest_ratios
from ..evaluation.sample import Score
from ..metrics.intervals import Interval
from ..store.evaluation import Evaluation, details_of
from ..store.ledger import FORMAT_VERSION
from ..store.manifest import Manifest
from .arms import without_each_term
from .contest import Contest
from .economics import Economics
from .summary import Action, Advice, Cause, Summary, Verdict, pair
from .verdicts import (
    Lead,
    beats_chance,
    detectable_gain,
    recommend,
    verdict_of,
    what_repeats_would_settle,
    what_would_settle,
)


def decide(evaluation: Evaluation, shipped_before: str | None = None) -> Summary:
    """Compare the arms, give each loss its verdict, and recommend one. The flags are added later.

    Args:
        evaluation: the held-out scores.
        shipped_before: the arm that an earlier release chose on these scores. It stays, unless `ship` names another.
    """
    manifest, settings = evaluation.manifest, evaluation.manifest.settings
    _require_varied_scores(evaluation)
    contest = Contest(evaluation)
    lead = contest.lead
    (plain,), controls, tuned = (manifest.named(role) for role in ("baseline", "control", "tuned"))
    # When a loss's study also tunes the booster, the tuned BCE arm is its match.
    baseline = controls[0] if settings.joint else plain
    same_as_bce = [
        arm
        for arm in manifest.named("default", "tuned")
        if all(details_of(record).trains_as_bce for record in evaluation.tested(arm))
    ]
    verdicts: dict[str, Verdict] = {
        arm: "no_gain" if arm in same_as_bce else _verdict(manifest, lead, arm, baseline) for arm in tuned
    }
    booster = plain
    for control in controls:
        over_control = {arm: lead(arm, control) for arm in tuned}
        booster = recommend(plain, control, lead(control, plain), verdicts, over_control)
    ahead = [arm for arm in manifest.named("challenger") if lead(arm, booster).low > 0]
    favoured = max(ahead, key=lambda arm: lead(arm, booster).estimate, default=booster)
    recommended = settings.ship or shipped_before or favoured

    pairs = [(arm, base) for arm in (*tuned, *manifest.named("default")) for base in (plain, *controls)]
    pairs += [
        *((control, plain) for control in controls),
        *((booster, rival) for rival in manifest.named("challenger")),
    ]
    for other in (favoured, *manifest.named("challenger", "incumbent", "yardstick")):
        if other != recommended and {(recommended, other), (other, recommended)}.isdisjoint(pairs):
            pairs.append((recommended, other))
    arms = {arm: contest.figures(arm) for arm in evaluation.scores}
    gain = lead(tuned[0], baseline) if tuned else None
    verdict = next(iter(verdicts.values()), None)
    by_arm = [contest.leads_by_repeat(arm, baseline) for arm in tuned] if evaluation.repeats[1:] else []
    economics = Economics(evaluation)
    shipped = economics.as_shipped(recommended)
    return Summary(
        format_version=FORMAT_VERSION,
        name=settings.name,
        action=_action(manifest, lead, arms),
        verdict=verdict,
        verdicts=verdicts,
        baseline=baseline,
        judge=settings.judge,
        gain=gain,
        delta_ks=contest.differences(tuned[0], baseline)["ks"] if tuned else None,
        detectable_gain=detectable_gain(gain) if gain else None,
        by_repeat=[dict(zip(tuned, gains, strict=True)) for gains in zip(*by_arm, strict=True)],
        same_as_bce=same_as_bce,
        advice=_advice(evaluation, gain) if gain and verdict == "inconclusive" else None,
        causes=_causes(evaluation, lambda arm: contest.differences(arm, plain)["ks"]),
        recommended=recommended,
        favoured=favoured,
        best_booster=booster,
        restated=shipped_before is not None,
        cutoff=economics.cutoff(recommended),
        cutoff_by=economics.rule,
        bad_rate_approved=economics.bad_rates(recommended),
        profit=economics.profits(recommended),
        fairness=groups_of(evaluation.sample, shipped),
        fairness_by_arm={
            column: _lowest_ratios(evaluation, column, recommended, shipped)
            for column in evaluation.sample.protected
        },
        best_params=evaluation.final(tuned[0]).params if tuned else {},
        control_params=evaluation.final(controls[0]).params if controls else {},
        winners={arm.name: evaluation.final(arm.name).params for arm in manifest.studied},
        roles={arm.name: arm.role for arm in manifest.arms},
        arms=arms,
        comparisons={pair(*both): contest.differences(*both) for both in pairs},
        evaluations=len(evaluation.looks),
        fingerprint=manifest.data.fingerprint,
        outcomes=manifest.outcomes,
        splits=manifest.splits,
        settings=settings.stored(),
        versions=manifest.versions,
    )


def _lowest_ratios(evaluation: Evaluation, column: str, arm: str, shipped: Score) -> dict[str, Interval]:
    ratios, differences = lowest_ratios(evaluation.sample, column, evaluation.scores | {arm: shipped}, arm)
    return ratios | {pair(other, arm): difference for other, difference in differences.items()}


def _verdict(manifest: Manifest, lead: Lead, arm: str, baseline: str) -> Verdict:
    """A loss is `better` only if it also beats untuned BCE, which tuning may have made worse."""
    verdict, over_plain = (
        verdict_of(lead(arm, other), manifest.settings.least_gain, len(manifest.named("tuned")))
        for other in (baseline, *manifest.named("baseline"))
    )
    if verdict == "better" and over_plain != "better":
        return "inconclusive" if over_plain == "inconclusive" else "no_gain"
    return verdict


def _causes(evaluation: Evaluation, lost: Callable[[str], Interval]) -> dict[str, Cause]:
    """For each default arm that is worse than BCE, the term whose removal clearly wins back over half of that."""
    causes = {}
    for arm in evaluation.manifest.named("default"):
        if lost(arm).high < 0 and (regained := without_each_term(evaluation, arm)):
            term = max(regained, key=lambda term: regained[term].estimate)
            if regained[term].low > 0 and regained[term].estimate > -lost(arm).estimate / 2:
                causes[arm] = Cause(term=term, regained=regained[term])
    return causes


def _action(manifest: Manifest, lead: Lead, arms: Mapping[str, Mapping[str, float]]) -> Action:
    trained = [arm.name for arm in manifest.arms if arm.role not in ("incumbent", "yardstick")]
    for today in manifest.named("incumbent"):
        if all(lead(today, arm).low > 0 for arm in trained):
            return "keep_incumbent"
    return "use_model" if any(beats_chance(arms[arm], len(trained)) for arm in trained) else "no_signal"


def _advice(evaluation: Evaluation, gain: Interval) -> Advice:
    manifest, settings, y = evaluation.manifest, evaluation.manifest.settings, evaluation.sample.y
    split = manifest.splits[-1]
    could_cross_fit = split.held_out and not (settings.time or settings.test or manifest.own_study)
    untested = (split.development, split.development_bad) if could_cross_fit else (0, 0)
    tested = len(y), int(y.sum())
    # Folds in time are the same in every repeat, so there is little to average out.
    could_repeat = not (evaluation.repeats[1:] or settings.time)
    by_repeats = what_repeats_would_settle(gain, settings.least_gain, tested) if could_repeat else None
    return by_repeats or what_would_settle(gain, settings.least_gain, tested, untested)


def _require_varied_scores(evaluation: Evaluation) -> None:
    fold = evaluation.rows.fold
    for arm in evaluation.manifest.named("baseline", "control", "tuned", "default"):
        margin = evaluation.scores[arm].margin
        assert margin is not None
        if all(np.ptp(margin[fold == number]) < 1e-9 for number in range(fold.max() + 1)):
            raise WorkbenchError(
                f"The {arm} arm gives every held-out row the same score, so there is nothing to compare. "
                "Check that the features are filled, and vary, in the held-out rows."
            )
