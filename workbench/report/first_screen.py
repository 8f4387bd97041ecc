"""The first screen, for a head of risk, and the comparisons behind it."""

from collections.abc import Iterator
from functools import partial

from ..decision.findings import Findings
from ..decision.summary import pair
from ..plots.intervals import Row, forest
from ..plots.style import Lines
from . import wording
from .blocks import Aside, Block, Facts, Flags, Lead, Picture, Table
from .cells import Cell, change, difference, percent_change, short

_METRICS = {
    "auc": "ΔAUC",
    "log_loss": "ΔLog loss",
    "brier": "ΔBrier",
    "ks_at_cutoff": "Δ(TPR − FPR) at the cut-off",
}


def first_screen(findings: Findings, lines: Lines) -> Iterator[Block]:
    """What to do, how sure that is, why that model, and what speaks against it."""
    summary = findings.summary
    yield Aside(wording.TERMS)
    yield Lead(wording.action(summary))
    yield Facts([_recommended(findings), _sureness(findings), _test(findings), _calibration(findings)])
    if summary.flags:
        yield Flags([flag.message for flag in summary.flags])
    yield interval_picture(findings, lines)
    yield from wording.advice(summary)
    yield wording.arms_table(summary)
    arms = (f"{arm.name} is {arm.description}." for arm in findings.manifest.arms)
    yield Aside(" ".join([wording.plain_difference(summary), *arms]))


def interval_picture(findings: Findings, lines: Lines) -> Picture:
    """Each tuned loss and the control against the baseline, and the recommended arm against its rivals."""
    summary, manifest = findings.summary, findings.manifest
    pairs = [(arm, summary.baseline) for arm in manifest.named("tuned")]
    pairs += [
        (arm, manifest.named("baseline")[0])
        for arm in manifest.named("control")
        if arm not in findings.copies_of_baseline
    ]
    pairs += [(summary.recommended, rival) for rival in manifest.named("challenger", "incumbent")]
    rows = [
        Row(
            f"{arm} − {other}",
            summary.difference(arm, other),
            lines[other if manifest.arm(other).learner != manifest.arm(arm).learner else arm]["color"],
        )
        for arm, other in pairs
        if pair(arm, other) in summary.comparisons
    ]
    return Picture("delta_ks", partial(forest, rows, manifest.settings.min_gain), "ΔKS with its 95% interval")


def comparisons(findings: Findings) -> Iterator[Block]:
    """Every paired difference, and how the intervals and the verdict come about."""
    summary, manifest = findings.summary, findings.manifest
    copies = [
        arm
        for arm in findings.copies_of_baseline
        if arm in manifest.named("control") and arm != summary.baseline
    ]
    pairs = {key: key.split(" - ") for key in summary.comparisons if set(key.split(" - ")).isdisjoint(copies)}
    yield from (
        f"The search for {arm} found nothing better than the shared settings, so it is the same model as "
        f"{summary.baseline}."
        for arm in copies
    )
    rows: list[dict[str, Cell]] = [
        {
            "Difference": " − ".join(arms),
            "ΔKS": difference(summary.comparisons[key]["ks"]),
            "Plain ΔKS": change(summary.plain_difference(*arms)),
        }
        for key, arms in pairs.items()
    ]
    yield Table(rows, "Differences in KS, with 95% intervals")
    yield _method(findings)
    losses = len(manifest.named("tuned"))
    adjusted = (
        f" With {losses} losses, better needs a {1 - 0.05 / losses:.1%} interval above 0."
        if losses > 1
        else ""
    )
    yield (
        f"A loss's verdict is on its tuned arm minus {summary.baseline}, by the first rule that holds: worse if "
        f"the interval is below 0, no gain if it is below {manifest.settings.min_gain:g}, better if it is above "
        f"0, and otherwise inconclusive.{adjusted} The other intervals are not adjusted for their number."
    )
    others = [
        {"Difference": " − ".join(arms)}
        | {title: difference(summary.comparisons[key][name]) for name, title in _METRICS.items()}
        for key, arms in pairs.items()
    ]
    yield Table(others, "Other differences, with 95% intervals; a lower log loss or Brier score is better")
    for arm in manifest.named("tuned"):
        best = ", ".join(f"{name} = {short(value)}" for name, value in summary.winners[arm].items())
        yield f"{arm} trains on {manifest.loss_of(arm).class_name}, and ships with {best}."


def _method(findings: Findings) -> str:
    folds = len(findings.manifest.tested)
    if findings.summary.format_version == 1:
        how = (
            "means over the outer folds, with Nadeau and Bengio's corrected t"
            if folds > 1
            else "from a paired bootstrap"
        )
        return f"This verdict was stored by version 0.1, and stands as it was. Its differences are plain ones, {how}."
    scope = (
        "The interval allows for the noise of training as well as that of the test rows."
        if folds > 1
        else "The interval describes these fitted models, and leaves out what other training rows would change."
    )
    return (
        "Plain ΔKS subtracts the two arms' KS, and so hangs on the few bad rows that happen to lie near one "
        "cut-off; ΔKS estimates the same true difference with less noise, by letting rows near the cut-off "
        f"count in part. {scope}"
    )


def _recommended(findings: Findings) -> tuple[str, str, str]:
    summary, role = findings.summary, findings.manifest.arm(findings.summary.recommended).role
    why = {
        "tuned": "It beats BCE on held-out rows, and tuned BCE does not match it.",
        "control": "Tuning BCE raised held-out KS.",
        "baseline": "No tuned arm beat it beyond doubt.",
    }[role]
    if summary.format_version == 1 and role != "tuned":
        why = "It was the better BCE arm on the inner folds."
    cutoff = f" Its KS cut-off is a PD of {summary.cutoff:.1%}." if summary.cutoff else ""
    return (
        "Recommended model",
        summary.recommended,
        f"{why} Held-out KS {summary.arms[summary.recommended]['ks']:.3f}.{cutoff}",
    )


def _sureness(findings: Findings) -> tuple[str, str, str]:
    summary, looks = findings.summary, findings.evaluation.looks
    total = len(looks) + sum(looks[-1].elsewhere.values())
    others = (
        f", counting the other experiments {', '.join(looks[-1].elsewhere)}" if looks[-1].elsewhere else ""
    )
    spent = (
        f" The held-out rows have been evaluated {total} times{others}, and the interval assumes once."
        if total > 1
        else ""
    )
    found = f"A true gain of {summary.detectable_gain:.3f} would be found four times in five."
    return "How sure", f"± {summary.delta_ks.half_width:.3f} KS", found + spent


def _test(findings: Findings) -> tuple[str, str, str]:
    summary, folds = findings.summary, len(findings.manifest.tested)
    counts = "{:,} held-out rows, {:,} of them bad".format(*summary.tested_rows) + (
        f", in {folds} folds." if folds > 1 else "."
    )
    if summary.out_of_time:
        return "The test", "Out of time", f"{counts} All are later than those learnt from."
    return "The test", "Not out of time", f"{counts} It says nothing about drift; --time would."


def _calibration(findings: Findings) -> tuple[str, str, str]:
    summary, tuned = findings.summary, findings.manifest.named("tuned")
    arm = summary.recommended if summary.recommended in tuned else tuned[0]
    calibrated, raw = (summary.calibration_cost(arm, metric) for metric in ("log_loss", "raw_log_loss"))
    title = "Cost in calibration" if calibrated >= 0.0005 else "No cost in calibration"
    note = (
        f"{arm} against {summary.baseline}, both calibrated. With the proxy left raw: {percent_change(raw)}."
    )
    return title, f"{percent_change(calibrated)} log loss", note
