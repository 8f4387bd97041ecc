"""From an experiment's held-out scores to its Summary."""

import numpy as np

from ..errors import WorkbenchError
from ..store.evaluation import Evaluation, details_of
from ..store.ledger import FORMAT_VERSION
from .comparisons import Judge
from .summary import Summary, pair
from .verdicts import detectable_gain, recommend, verdict_of, what_would_settle


def decide(evaluation: Evaluation) -> Summary:
    """Compare the arms, give each loss its verdict, and recommend one. The flags are added later."""
    manifest, settings = evaluation.manifest, evaluation.manifest.settings
    _require_varied_scores(evaluation)
    judge = Judge(evaluation.rows, evaluation.scores)
    (plain,) = manifest.named("baseline")
    (control,) = manifest.named("control")
    tuned = manifest.named("tuned")
    # When a loss's study also tunes the booster, only the tuned BCE arm is a fair match.
    baseline = control if settings.joint else plain
    pairs = [(arm, base) for arm in (*tuned, *manifest.named("default")) for base in (plain, control)] + [
        (control, plain)
    ]
    compared = {both: judge.compare(*both) for both in pairs}
    verdicts = {
        arm: verdict_of(compared[arm, baseline]["ks"], settings.min_gain, len(tuned)) for arm in tuned
    }
    over_control = {arm: compared[arm, control]["ks"] for arm in tuned}
    recommended = recommend(plain, control, compared[control, plain]["ks"], verdicts, over_control)
    compared |= {
        (recommended, rival): judge.compare(recommended, rival)
        for rival in manifest.named("challenger", "incumbent")
    }

    delta_ks, rows, split = compared[tuned[0], baseline]["ks"], evaluation.rows, manifest.splits[-1]
    could_cross_fit = split.held_out and not (settings.time or settings.test or manifest.own_study)
    untested = (split.development, split.development_bad) if could_cross_fit else (0, 0)
    advice = what_would_settle(delta_ks, settings.min_gain, (len(rows.y), int(rows.y.sum())), untested)
    return Summary(
        format_version=FORMAT_VERSION,
        name=settings.name,
        verdict=verdicts[tuned[0]],
        verdicts=verdicts,
        baseline=baseline,
        delta_ks=delta_ks,
        detectable_gain=detectable_gain(delta_ks),
        advice=advice if verdicts[tuned[0]] == "inconclusive" else None,
        recommended=recommended,
        cutoff=details_of(evaluation.final(recommended)).cutoff,
        best_params=evaluation.final(tuned[0]).params,
        control_params=evaluation.final(control).params,
        winners={arm.name: evaluation.final(arm.name).params for arm in manifest.studied},
        arms={arm.name: judge.metrics(arm.name, arm.role != "incumbent") for arm in manifest.arms},
        comparisons={pair(*both): intervals for both, intervals in compared.items()},
        evaluations=len(evaluation.looks),
        fingerprint=manifest.data.fingerprint,
        splits=manifest.splits,
        settings=settings.stored(),
        versions=manifest.versions,
    )


def _require_varied_scores(evaluation: Evaluation) -> None:
    fold = evaluation.rows.fold
    for arm in evaluation.manifest.named("baseline", "control", "tuned", "default"):
        margin = evaluation.scores[arm].margin
        if all(np.ptp(margin[fold == number]) < 1e-9 for number in range(fold.max() + 1)):
            raise WorkbenchError(
                f"The {arm} arm gives every held-out row the same score, so there is nothing to compare. "
                "Check that the features are filled, and vary, in the held-out rows."
            )
