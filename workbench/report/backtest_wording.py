"""A back-test in words, for the terminal, its report and MLflow."""

from collections.abc import Iterator, Mapping

from ..decision.alarms import TOLERANCE, beside_tolerance, too_far
from ..errors import counted
from ..evaluation.registry import METRICS
from ..evaluation.sample import FEWEST_OF_A_CLASS
from ..monitoring.backtest import BacktestFindings
from ..monitoring.summary import BacktestSummary
from ..scoring.scorecard import cutoff_in_words
from .blocks import Lead, Point, Table
from .cells import NONE, TOO_FEW, Cell, bounded, count, fixed, percent, signed_together
from .wording import ABOUT_EQUAL

_TOLERANCE = f"the tolerance of {TOLERANCE:.0%}"
_FAILED_BY_CHANCE = 2  # More of ten true bands fail their test once in a hundred times.


def opening(findings: BacktestFindings) -> list[Lead | Point | str]:
    """What to do; the policy; the ranking and the PDs, each with its figure and tolerance; and the loans."""
    summary = findings.summary
    paragraphs: list[Lead | Point | str] = [Lead(_headline(summary)), *_on_the_policy(findings)]
    if summary.calibration is not None:
        paragraphs += [_on_the_ranking(findings), _on_the_pds(findings)]
    bad = "" if summary.bad is None else f", {summary.bad:,} of them bad"
    return [
        *paragraphs,
        f"The model is {findings.card.title}. It was tested on {counted(summary.rows, 'loan')}{bad}.",
    ]


def backtest_table(summary: BacktestSummary, with_rivals: bool = True) -> Table:
    """The figures beside those of the model's held-out test, and of its rivals. Without those it fits a terminal."""
    rivals = summary.rivals if with_rivals else {}
    now = summary.metrics | {"rows": summary.rows}
    sides: dict[str, Mapping[str, float]] = (
        {"Held-out test": summary.development} if summary.development else {}
    )
    sides |= {"These loans": now} | {f"Under {name}": rival.metrics for name, rival in rivals.items()}
    lines: dict[str, list[Cell]] = {
        "Loans": [count(side["rows"]) if "rows" in side else NONE for side in sides.values()],
        "Approved": [bounded(side, "approval_rate", 1, as_percent=True) for side in sides.values()],
        "Bad rate of the approved": [
            bounded(side, "bad_rate_approved", 1, as_percent=True) for side in sides.values()
        ],
        "Bad rate of all": [percent(side.get("bad_rate")) for side in sides.values()],
    }
    for name, metric in METRICS.items():
        # The held-out test measured a cut-off of its own, where KS peaked.
        if metric.kind != "cutoff":
            lines[metric.title] = [bounded(side, name) for side in sides.values()]
        if metric.smoothed and rivals:
            lines[metric.smoothed.title] = [fixed(side.get(f"{name}_smoothed"), 3) for side in sides.values()]
    if summary.score_psi is not None:
        psi = fixed(summary.score_psi, 3) if summary.psi_readable else TOO_FEW
        lines["Score PSI"] = [psi if side is now else NONE for side in sides.values()]
    rows = [
        {"Measure": title, **dict(zip(sides, cells, strict=True))}
        for title, cells in lines.items()
        if any(cell != NONE for cell in cells)
    ]
    return Table(rows, "With 95% intervals. The held-out test is that of the model's own experiment")


def _headline(summary: BacktestSummary) -> str:
    if summary.why_not_new:
        return "These loans cannot show how the model holds up, since it may have learnt from them."
    if summary.flags:
        flags = counted(len(summary.flags), "red flag")
        return f"Review this model before relying on it: the back-test raised {flags}."
    if summary.calibration is None:
        if summary.score_psi is None:
            return "Nothing could be measured."
        rest = (
            "Without outcomes, no more can be said."
            if summary.psi_readable
            else "In so few, only a large one would."
        )
        return f"No shift shows in these loans. {rest}"
    answers = {summary.ranking, summary.calibration}
    if answers == {"holds"}:
        return "Keep using this model. Nothing in these loans speaks against it."
    if "holds" in answers:
        return "Nothing in these loans speaks against the model, but they cannot clear it on every count."
    return "There are too few loans to tell whether the model still ranks well, or whether its PDs are right."


def _on_the_policy(findings: BacktestFindings) -> Iterator[Point]:
    summary, now, then = findings.summary, findings.summary.metrics, findings.summary.development
    if summary.cutoff is None:
        return

    def beside_the_test(name: str) -> str:
        return f", against {then[name]:.1%} in its held-out test" if name in then else ""

    text = ""
    if "bad_rate_approved" in now:
        text = f"Of those, {now['bad_rate_approved']:.1%} went bad{beside_the_test('bad_rate_approved')}. "
    where = "" if findings.card.decides else ", where its KS peaked"
    yield Point(
        f"It approves {now['approval_rate']:.1%} of these loans{beside_the_test('approval_rate')}.",
        f"{text}Its cut-off is {cutoff_in_words(summary.cutoff, findings.loans.model.scorecard)}{where}.",
    )


def _on_the_ranking(findings: BacktestFindings) -> Point:
    summary = findings.summary
    figure, rivals = f"Its KS is {summary.ks:.3f}", [*_on_the_rivals(findings)]
    if (change := summary.ks_change) is None:
        cause = "The model has no held-out test to set that beside."
        if findings.loans.lacks_the_declined:
            cause = (
                "Few of the loans that it would decline have an outcome here. That lowers KS and the bad rate, so "
                "neither is judged against the test's."
            )
        return Point(f"{figure}.", " ".join([cause, *rivals]))
    way = "higher" if change.estimate > 0 else "lower"
    figure += f", {beside_tolerance(change.estimate)} {way} than the test's {summary.development['ks']:.3f}"
    tolerance = f"the tolerance of a {TOLERANCE:.0%} fall"
    if summary.ranking == "too_few_loans":
        doubt = f"There are too few loans to tell whether the truth is within {tolerance}."
        return Point(f"{figure}.", " ".join([doubt, *rivals]))
    if change.estimate > 0:
        return Point(
            f"{figure}.", " ".join([f"Even its lowest likely value is within {tolerance}.", *rivals])
        )
    side = "within" if summary.ranking == "holds" else "beyond"
    return Point(f"{figure}, {side} {tolerance}.", " ".join(rivals))


def _on_the_rivals(findings: BacktestFindings) -> Iterator[str]:
    assert findings.loans.sample is not None
    for name, rival in findings.summary.rivals.items():
        lead = rival.differences["ks"]
        if findings.loans.sample.rarer_class < FEWEST_OF_A_CLASS:
            yield f"There are too few loans to tell whether it ranks better than {name}."
            continue
        if lead.low > 0 or lead.high < 0:
            stands = f"It ranks these loans {'better' if lead.low > 0 else 'worse'} than {name}"
        elif max(-lead.low, lead.high) < ABOUT_EQUAL:
            stands = f"It ranks these loans about as well as {name}"
        else:
            stands = f"There are too few loans to tell whether it ranks better than {name}"
        estimate, low, high = signed_together(lead)
        yield f"{stands}: with both smoothed, KS differs by {estimate}, and likely by {low} to {high}."


def _on_the_pds(findings: BacktestFindings) -> Point:
    summary = findings.summary
    assert summary.pd_error is not None and summary.band_error is not None
    level = "right on average" if abs(summary.pd_error) < 0.005 else too_far(summary.pd_error)
    by_band = f"miss the bad rate by {beside_tolerance(summary.band_error)} of it"
    if summary.calibration == "too_few_loans":
        return Point(
            f"Its PDs look {level}.", f"There are too few loans to tell whether they are within {_TOLERANCE}."
        )
    if summary.calibration == "worsened":
        if abs(summary.pd_error) > TOLERANCE:
            return Point(f"Its PDs are {level}, beyond {_TOLERANCE}.", "")
        return Point(f"Band by band its PDs {by_band}, beyond {_TOLERANCE}.", f"Overall they are {level}.")
    failed = sum(band.is_too_low for band in findings.bands)
    text = f"Band by band they {by_band}."
    if failed > _FAILED_BY_CHANCE:
        text += f" In {failed} of the {len(findings.bands)} bands the PD is too low beyond chance."
    return Point(f"Its PDs are {level}, within {_TOLERANCE}.", text)
