"""Discrimination and calibration on the held-out rows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ..decision.findings import Findings
from ..evaluation.calibration import Band, Reliability
from ..evaluation.registry import of_kind
from ..evaluation.sample import FEWEST_OF_A_CLASS
from ..metrics.curves import Curves
from ..plots import arms as plots
from ..plots.style import Lines
from .blocks import Block, Heading, Picture, Table
from .cells import TOO_FEW, Cell, Number, bounded, count, fixed, percent

_MOST_OVERLAID = 8
_TOO_FEW_FOR_BANDS = (
    f"Tables by band need at least {FEWEST_OF_A_CLASS} bad and {FEWEST_OF_A_CLASS} good rows."
)
JEFFREYS = (
    "A p-value under 0.05, marked !, says that the band's PD is too low. One true band in twenty is marked by chance, "
    "and among many loans even a small shortfall is."
)


def discrimination(findings: Findings, lines: Lines) -> Iterator[Block]:
    """KS, ROC curves, score distributions and gains."""
    curves, summary = findings.curves, findings.summary
    yield Picture(
        "ks", partial(plots.ks_overlay, _overlaid(findings), lines, summary.recommended), "KS curves"
    )
    yield (
        "KS picks its cut-off on the rows that it is measured on, which biases it upward. TPR − FPR at a cut-off "
        "chosen on the development rows has no such bias."
    )
    rows: list[dict[str, Cell]] = [
        {"Arm": arm}
        | {metric.title: bounded(figures, name) for name, metric in of_kind("ranking", "cutoff").items()}
        for arm, figures in summary.arms.items()
    ]
    yield Table(rows, "Ranking on the held-out rows, with 95% intervals")
    yield Picture(
        "score_distribution", partial(plots.distributions, curves), "Raw scores of good and bad rows"
    )
    yield Picture("roc", partial(plots.roc_overlay, _overlaid(findings), lines), "ROC curves")
    for arm in findings.main_arms:
        if not (bands := findings.bands(arm)):
            yield _TOO_FEW_FOR_BANDS
            return
        stated = "" if findings.evaluation.scores[arm].stated is None else ", by the PDs that it states"
        yield gains_table(
            bands, f"Gains by decile, riskiest first: {arm}{stated}", folded=arm != summary.recommended
        )


def calibration(findings: Findings, lines: Lines) -> Iterator[Block]:
    """Reliability before and after calibration, and the test by grade."""
    yield (
        "Raw is the sigmoid of a model's margin. Calibrated follows a strictly increasing map, fitted on out-of-fold "
        "development scores, which leaves the order of the rows unchanged. Axes are on a square-root scale."
    )
    yield Picture(
        "calibration",
        partial(plots.calibration_overlay, _overlaid(findings), lines),
        "Reliability before and after calibration",
    )
    stages = [(arm, *stage) for arm in findings.summary.arms for stage in findings.reliability(arm).items()]
    rows: list[dict[str, Cell]] = [
        {"Arm": arm, "Stage": stage}
        | _probability_cells(findings.summary.arms[arm], "raw_" if stage == "raw" else "")
        for arm, stage, _ in stages
    ]
    yield Table(rows, "Probabilities on the held-out rows, with 95% intervals")
    rows = [
        {"Arm": arm, "Stage": stage} | _reliability_cells(reliability) for arm, stage, reliability in stages
    ]
    yield Table(rows, "The slope, and the parts of the Brier score")
    yield (
        "Observed over expected and the slope should both be 1; a slope under 1 means overconfidence. Calibration "
        "error is the mean gap between the observed and the predicted bad rate, over tenths of the rows. "
        "Brier = miscalibration − discrimination + uncertainty."
    )
    bands = {arm: findings.bands(arm) for arm in findings.main_arms}
    if not all(bands.values()):
        yield _TOO_FEW_FOR_BANDS
        return
    yield Heading("By band")
    yield f"Bands are tenths of the held-out rows, shaded with their 95% Jeffreys intervals. {JEFFREYS}"
    yield Picture(
        "reliability", partial(plots.reliability_bands, bands, lines), "Calibrated probabilities by band"
    )
    for arm, calibrated in bands.items():
        table = band_table(
            calibrated, f"Jeffreys test by band, safest first: {arm}", findings.bands(arm, raw=True)
        )
        yield Table(table.rows, table.caption, folded=arm != findings.summary.recommended)


def gains_table(bands: Sequence[Band], caption: str, folded: bool = False) -> Table:
    """What declining each band, and all riskier ones, would catch and lose."""
    rows = [
        _counts(band)
        | {
            "Lift": fixed(band.lift, 2),
            "Bads caught": percent(band.bads_caught),
            "Goods lost": percent(band.goods_lost),
            "Gap": fixed(band.bads_caught - band.goods_lost, 3),
        }
        for band in reversed(bands)
    ]
    return Table(rows, caption, folded)


def band_table(bands: Sequence[Band], caption: str, raw: Sequence[Band] = ()) -> Table:
    """Each band's predicted rate against its observed one, and the same for its `raw` probabilities if given."""
    rows = [_counts(band) | _test(band, "") for band in bands]
    return Table([row | _test(band, ", raw") for row, band in zip(rows, raw, strict=False)] or rows, caption)


def _overlaid(findings: Findings) -> dict[str, Curves]:
    """The arms that share a panel. Among many, the losses at their default weights are left to the tables."""
    defaults = findings.manifest.named("default") if len(findings.curves) > _MOST_OVERLAID else []
    return {arm: curves for arm, curves in findings.curves.items() if arm not in defaults}


def jeffreys_cell(band: Band) -> Number:
    """Its p-value, marked if it fails."""
    if band.is_too_low:
        return Number(band.p_value, f"{band.p_value:.3f} !", '0.000" !"')
    return Number(band.p_value, f"{band.p_value:.3f}", "0.000")


def _test(band: Band, stage: str) -> dict[str, Cell]:
    return {f"Predicted{stage}": percent(band.predicted, 2), f"p{stage}": jeffreys_cell(band)}


def _counts(band: Band) -> dict[str, Cell]:
    return {
        "Band": count(band.number),
        "PD from": percent(band.lowest_pd, 2),
        "PD to": percent(band.highest_pd, 2),
        "Rows": count(band.rows),
        "Bad": count(band.bad),
        "Bad rate": percent(band.observed.rate, 2),
    }


def _probability_cells(figures: Mapping[str, float], prefix: str) -> dict[str, Cell]:
    cells = {
        metric.title: bounded(figures, prefix + name, 4) for name, metric in of_kind("probability").items()
    }
    return cells | {"Calibration error": fixed(figures[f"{prefix}calibration_error"])}


def _reliability_cells(reliability: Reliability) -> dict[str, Cell]:
    parts = {name.capitalize(): fixed(part) for name, part in reliability.parts._asdict().items()}
    return {"Slope": fixed(reliability.slope, 3, TOO_FEW)} | parts
