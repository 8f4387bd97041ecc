"""Discrimination and calibration on the held-out rows."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..decision.findings import Findings
from ..decision.grades import FEWEST_FOR_GRADES, Calibration, Grade
from ..metrics.curves import Curves
from ..plots import arms as plots
from ..plots.style import Lines
from .blocks import Block, Heading, Picture, Table
from .cells import TOO_FEW, Cell, Number, count, fixed, percent

_MOST_OVERLAID = 8
_TOO_FEW_FOR_GRADES = (
    f"Tables by decile need at least {FEWEST_FOR_GRADES} bad and {FEWEST_FOR_GRADES} good rows."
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
    titles = {
        "ks": "KS",
        "ks_at_cutoff": "TPR − FPR at the development cut-off",
        "auc": "AUC",
        "gini": "Gini",
    }
    rows = [
        {"Arm": arm} | {title: fixed(own[name]) for name, title in titles.items()}
        for arm, own in summary.arms.items()
    ]
    yield Table(rows, "Ranking on the held-out rows")
    yield Picture(
        "score_distribution", partial(plots.distributions, curves), "Raw scores of good and bad rows"
    )
    yield Picture("roc", partial(plots.roc_overlay, _overlaid(findings), lines), "ROC curves")
    for arm in findings.main_arms:
        if not (grades := findings.grades(arm)):
            yield _TOO_FEW_FOR_GRADES
            return
        yield gains_table(
            grades, f"Gains by decile, riskiest first: {arm}", folded=arm != summary.recommended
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
    rows = [
        {"Arm": arm, "Stage": stage} | _calibration_cells(own)
        for arm in findings.summary.arms
        for stage, own in findings.calibration(arm).items()
    ]
    yield Table(rows, "Probabilities on the held-out rows")
    yield (
        "Observed over expected and the slope should both be 1; a slope under 1 means overconfidence. Calibration "
        "error is the mean gap between the observed and the predicted bad rate, over tenths of the rows. "
        "Brier = miscalibration − discrimination + uncertainty."
    )
    grades = {arm: findings.grades(arm) for arm in findings.main_arms}
    if not all(grades.values()):
        yield _TOO_FEW_FOR_GRADES
        return
    yield Heading("By grade")
    yield (
        "Grades are tenths of the held-out rows, and bands are 95% Jeffreys intervals. A Jeffreys p-value "
        "under 0.05, marked !, says that the grade's predicted rate is too low."
    )
    yield Picture(
        "reliability",
        partial(plots.reliability_bands, grades, lines),
        "Calibrated probabilities, with 95% bands",
    )
    for arm, own in grades.items():
        table = grade_table(
            own, f"Jeffreys test by grade, safest first: {arm}", findings.grades(arm, raw=True)
        )
        yield Table(table.rows, table.caption, folded=arm != findings.summary.recommended)


def gains_table(grades: Sequence[Grade], caption: str, folded: bool = False) -> Table:
    """What declining each decile, and all riskier ones, would catch and lose."""
    rows = [
        _counts("Decile", number, grade)
        | {
            "Lift": fixed(grade.lift, 2),
            "Bads caught": percent(grade.bads_caught),
            "Goods lost": percent(grade.goods_lost),
            "Gap": fixed(grade.bads_caught - grade.goods_lost, 3),
        }
        for number, grade in enumerate(reversed(grades), 1)
    ]
    return Table(rows, caption, folded)


def grade_table(grades: Sequence[Grade], caption: str, raw: Sequence[Grade] = ()) -> Table:
    """Each grade's predicted rate against its observed one, and the same for its `raw` probabilities if given."""
    rows = [_counts("Grade", number, grade) | _test(grade, "") for number, grade in enumerate(grades, 1)]
    return Table(
        [row | _test(grade, ", raw") for row, grade in zip(rows, raw, strict=False)] or rows, caption
    )


def _overlaid(findings: Findings) -> dict[str, Curves]:
    """The arms that share a panel. Among many, the losses at their default weights are left to the tables."""
    defaults = findings.manifest.named("default") if len(findings.curves) > _MOST_OVERLAID else []
    return {arm: curves for arm, curves in findings.curves.items() if arm not in defaults}


def _test(grade: Grade, stage: str) -> dict[str, Cell]:
    p_value = Number(grade.p_value, f"{grade.p_value:.3f}{' !' if grade.p_value < 0.05 else ''}", "0.000")
    return {f"Predicted{stage}": percent(grade.predicted, 2), f"p{stage}": p_value}


def _counts(title: str, number: int, grade: Grade) -> dict[str, Cell]:
    return {
        title: count(number),
        "PD from": percent(grade.lowest_pd, 2),
        "PD to": percent(grade.highest_pd, 2),
        "Rows": count(grade.rows),
        "Bad": count(grade.bad),
        "Bad rate": percent(grade.observed, 2),
    }


def _calibration_cells(own: Calibration) -> dict[str, Cell]:
    cells = {
        "Observed / expected": fixed(own.observed_over_expected, 3),
        "Slope": fixed(own.slope, 3, TOO_FEW),
        "Calibration error": fixed(own.calibration_error),
    }
    figures = {"Log loss": own.log_loss, "Brier": own.brier} | {
        name.capitalize(): part for name, part in own.parts._asdict().items()
    }
    return cells | {title: fixed(value) for title, value in figures.items()}
