"""The first screen: a few plain sentences and the flags, and then the plot and the table behind them."""

from collections.abc import Iterator
from functools import partial

from ..decision.findings import Findings
from ..decision.summary import pair
from ..plots.intervals import Row, forest
from ..plots.style import Lines
from . import wording
from .blocks import Aside, Block, Flags, Picture
from .opening import opening

_COLUMNS = (
    "Gini measures ranking over all cut-offs. Log loss is the error of the probabilities, so lower is better."
)


def first_screen(findings: Findings, lines: Lines) -> Iterator[Block]:
    """What to do, what speaks against it, and the main figures."""
    summary = findings.summary
    yield from opening(findings)
    if summary.flags:
        yield Flags([flag.message for flag in summary.flags])
    yield interval_picture(findings, lines)
    yield wording.arms_table(summary, {arm.name: arm.description for arm in findings.manifest.arms})
    yield Aside(" ".join([wording.TERMS, *([wording.ABOUT_PROXIES] if summary.verdicts else []), _COLUMNS]))
    if summary.restated:
        yield Aside(wording.RESTATED)


def interval_picture(findings: Findings, lines: Lines) -> Picture:
    """Each tuned loss and the control against the baseline, and the recommended arm against its rivals."""
    summary, manifest = findings.summary, findings.manifest
    (plain,) = manifest.named("baseline")
    pairs = [(arm, summary.baseline) for arm in manifest.named("tuned")]
    pairs += [(arm, plain) for arm in manifest.named("control") if arm not in findings.copies_of_baseline]
    pairs += [(summary.best_booster, rival) for rival in manifest.named("challenger")]
    pairs += [(summary.recommended, rival) for rival in manifest.named("incumbent", "yardstick")]
    pairs += [(plain, rival) for rival in manifest.named("yardstick") if rival == summary.recommended]
    rows = []
    for arm, other in pairs:
        if {pair(arm, other), pair(other, arm)} & summary.comparisons.keys():
            coloured = arm if summary.roles[other] in ("baseline", "control") else other
            rows.append(Row(f"{arm} against {other}", summary.lead(arm, other), lines[coloured]["color"]))
    title = summary.aim.gain_title
    draw = partial(forest, rows, manifest.settings.least_gain, title)
    return Picture("delta_ks", draw, f"{title} with its 95% interval")
