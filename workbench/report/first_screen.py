"""The first screen. A head of risk reads it without the rest, so it explains its terms and names no option."""

from collections.abc import Iterator
from functools import partial

from ..decision.findings import Findings
from ..decision.summary import Summary, pair
from ..metrics.intervals import Interval
from ..plots.intervals import Row, forest
from ..plots.style import Lines
from . import wording
from .blocks import Aside, Block, Facts, Flags, Lead, Picture
from .cells import percent_change, signed

Card = tuple[str, str, str]
"""A label, a figure and a note."""

_COLUMNS = (
    "Smoothed KS lets a loan near the cut-off count in part, which makes it steadier; ΔKS is the difference of two of "
    "these. Gini measures ranking over all cut-offs. Log loss measures the error of the probabilities, "
    "so lower is better."
)


def first_screen(findings: Findings, lines: Lines) -> Iterator[Block]:
    """What to do, how the model stands, how sure that is, and what speaks against it."""
    summary = findings.summary
    yield Aside(wording.TERMS)
    yield Lead(wording.action(summary))
    cards = [
        _model(summary),
        _against_today(summary),
        _price_of_policy(summary),
        _proxy(summary),
        _calibration(summary),
        _test(findings),
    ]
    yield Facts([card for card in cards if card])
    if summary.flags:
        yield Flags([flag.message for flag in summary.flags])
    yield wording.arms_table(summary, {arm.name: arm.description for arm in findings.manifest.arms})
    yield Aside(_COLUMNS)
    yield interval_picture(findings, lines)
    yield from wording.causes(summary)
    yield from wording.advice(summary)
    if summary.restated:
        yield wording.RESTATED


def interval_picture(findings: Findings, lines: Lines) -> Picture:
    """Each tuned loss and the control against the baseline, and the recommended arm against its rivals."""
    summary, manifest = findings.summary, findings.manifest
    (plain,) = manifest.named("baseline")
    pairs = [(arm, summary.baseline) for arm in manifest.named("tuned")]
    pairs += [(arm, plain) for arm in manifest.named("control") if arm not in findings.copies_of_baseline]
    pairs += [(summary.best_booster, rival) for rival in manifest.named("challenger")]
    pairs += [(summary.recommended, rival) for rival in manifest.named("incumbent", "yardstick")]
    rows = []
    for arm, other in pairs:
        if pair(arm, other) in summary.comparisons:
            coloured = arm if summary.roles[other] in ("baseline", "control") else other
            rows.append(
                Row(f"{arm} against {other}", summary.difference(arm, other), lines[coloured]["color"])
            )
    return Picture("delta_ks", partial(forest, rows, manifest.settings.min_gain), "ΔKS with its 95% interval")


def _model(summary: Summary) -> Card:
    arm, own = summary.recommended, summary.arms[summary.recommended]
    ks = f"Its KS is {own['ks']:.3f}"
    ks += f", with a 95% interval of {own['ks_low']:.3f} to {own['ks_high']:.3f}." if "ks_low" in own else "."
    if summary.action != "use_model":
        return "The new model, not to be used", arm, ks
    why = {
        "tuned": "It beats BCE, tuned or not.",
        "control": "Tuning BCE raised its KS.",
        "baseline": "No arm that may ship beat it beyond doubt.",
        "challenger": "It beats the booster.",
    }
    return "The model", arm, f"{why[summary.roles[arm]]} {ks}" if arm == summary.favoured else ks


def _against_today(summary: Summary) -> Card | None:
    if not (today := summary.named("incumbent")):
        return "Against today's score", "Not compared", "No score in use today was given."
    if summary.recommended in today:
        return None
    lead = summary.difference(summary.recommended, today[0])
    stands = (
        "It ranks better."
        if lead.low > 0
        else "It ranks worse."
        if lead.high < 0
        else "Neither is clearly ahead."
    )
    return f"{summary.recommended} against today's score", _figure(lead), f"{_interval(lead)} {stands}"


def _price_of_policy(summary: Summary) -> Card | None:
    if not (free := summary.named("yardstick")):
        return None
    arm = summary.favoured if summary.recommended in free else summary.recommended
    lead = summary.difference(arm, free[0])
    return (
        "The price of the constraints",
        _figure(lead),
        f"{_interval(lead)} This is {arm} against a booster with none.",
    )


def _proxy(summary: Summary) -> Card:
    arm = _proxy_shown(summary)
    lead = summary.difference(arm, summary.baseline)
    finding = f"The proxy {wording.FINDINGS[summary.verdicts[arm]]}."
    return f"{arm} against {summary.baseline}", _figure(lead), f"{_interval(lead)} {finding}"


def _calibration(summary: Summary) -> Card:
    arm = _proxy_shown(summary)
    calibrated, raw = (summary.calibration_cost(arm, metric) for metric in ("log_loss", "raw_log_loss"))
    note = (
        f"With both corrected to match the observed bad rates. Without that correction of {arm}: "
        f"{percent_change(raw)}."
    )
    return f"Calibration: {arm} against {summary.baseline}", f"{percent_change(calibrated)} log loss", note


def _test(findings: Findings) -> Card:
    summary, looks, tested = findings.summary, findings.evaluation.looks, findings.manifest.tested
    sentences = ["{:,} held-out loans, {:,} of them bad.".format(*summary.tested_rows)]
    if summary.out_of_time:
        sentences.append("All are later than those learnt from.")
    else:
        sentences.append("They are no later than those learnt from, so they say nothing of drift.")
    if len(tested) == 1 and tested[0].held_out_period:
        sentences[1] = (
            f"They are from {tested[0].held_out_period}; the models learnt from {tested[0].development_period}."
        )
    if searched := tested[-1].searched:
        sentences.append(f"The tuning used a sample of {searched:,} loans.")
    if (total := len(looks) + sum(looks[-1].elsewhere.values())) > 1:
        others = (
            f", counting the other experiments {', '.join(looks[-1].elsewhere)}"
            if looks[-1].elsewhere
            else ""
        )
        sentences.append(
            f"These loans have been evaluated {total} times{others}, and the intervals assume once."
        )
    return "The test", "Out of time" if summary.out_of_time else "Not out of time", " ".join(sentences)


def _proxy_shown(summary: Summary) -> str:
    return summary.recommended if summary.recommended in summary.verdicts else next(iter(summary.verdicts))


def _figure(lead: Interval) -> str:
    return f"ΔKS {signed(lead.estimate, 3)}"


def _interval(lead: Interval) -> str:
    return f"95% interval {signed(lead.low, 3)} to {signed(lead.high, 3)}."
