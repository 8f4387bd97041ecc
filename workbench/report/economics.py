"""The arms at the lender's approval rate, and in money."""

from collections.abc import Callable, Iterator
from functools import partial

from ..decision.findings import Findings
from ..decision.summary import Outcomes, pair
from ..metrics.intervals import Interval
from ..plots.portfolio import profit_curve
from .blocks import Block, Picture, Table
from .cells import NONE, Cell, Number, Span, difference, fixed, percent, span


def operating_point(findings: Findings) -> Iterator[Block]:
    """Each arm's bad rate among the approved, if an approval rate was given."""
    if (outcomes := findings.summary.bad_rate_approved) is None:
        return
    yield (
        f"Every arm approves its safest {_rate(outcomes.approved)} of the held-out loans, so a lower bad "
        "rate is better. The "
        "intervals allow for each cut-off's being estimated from these loans."
    )
    rows = _by_arm(findings, outcomes, "Bad rate", lambda own: span(own, partial(percent, digits=2)), _points)
    yield Table(rows, "Bad rate among the approved, with 95% intervals")


def profit(findings: Findings) -> Iterator[Block]:
    """Each arm's profit for each application, if prices were given."""
    summary, settings, curve = findings.summary, findings.manifest.settings, findings.profit()
    if (outcomes := summary.profit) is None or curve is None:
        return
    loss, margin = (
        f"its {own}" if isinstance(own, str) else f"{own:g}"
        for own in (settings.loss_on_bad, settings.margin_on_good)
    )
    digits = 2 if max(abs(one.profit) for one in curve.curve) >= 1 else 4
    amount, change = partial(span, cell=partial(fixed, digits=digits)), partial(difference, digits=digits)
    rule = f"Every arm approves its safest {_rate(outcomes.approved)}."
    if summary.cutoff_by in ("pd", "points"):
        rule = "Every arm approves up to the cut-off that you set."
    elif not settings.approve:
        rule = "Every arm approves up to the PD that earned most on its development rows."
    even = (
        "" if curve.break_even_pd is None else f", so a loan breaks even at a PD of {curve.break_even_pd:.2%}"
    )
    yield f"A bad loan loses {loss} and a good one earns {margin}{even}. {rule}"
    yield Table(
        _by_arm(findings, outcomes, "Profit", amount, change),
        "Profit for each application, with 95% intervals",
    )
    if outcomes.by_expected_profit:
        yield _on_expected_profit(findings)
        rows: list[dict[str, Cell]] = [
            {
                "Arm": arm,
                "By PD": amount(outcomes.arms[arm]),
                "By expected profit": amount(own),
                "Gain": change(outcomes.gain_by_expected_profit[arm]),
            }
            for arm, own in outcomes.by_expected_profit.items()
        ]
        yield Table(rows, "Approving by PD and by expected profit")
    yield Picture(
        "profit", partial(profit_curve, curve), f"Profit by approval rate under {summary.recommended}"
    )
    rows = [
        {
            "Policy": "the model's cut-off" if one is curve.shipped else "by approval rate",
            "Approved": percent(one.approval_rate),
            "PD up to": percent(one.highest_pd, 2),
            "Bad rate": percent(one.bad_rate, 2),
            "Profit an application": fixed(one.profit, digits),
        }
        for one in (curve.shipped, *curve.curve[1::2])
    ]
    yield Table(rows, f"Profit on the held-out rows under {summary.recommended}", folded=True)


def _on_expected_profit(findings: Findings) -> str:
    settings, appraisal = findings.manifest.settings, findings.evaluation.appraisal
    assert appraisal is not None
    text = "A loan's expected profit is (1 − PD) × margin − PD × loss. "
    text += (
        "The rule approves the same share, from the highest down."
        if settings.approve
        else "The rule approves it if that is above 0."
    )
    if later := [
        name for role, name in settings.price_columns.items() if role not in appraisal.about["known"]
    ]:
        text += (
            f" It does not use {' or '.join(later)} as recorded, which may be known only afterwards, but an estimate "
            "from the features, fitted on the development rows."
        )
    return f"{text} The shipped model decides by PD."


def _by_arm(
    findings: Findings,
    outcomes: Outcomes,
    title: str,
    own: Callable[[Interval], Cell],
    change: Callable[[Interval], Cell],
) -> list[dict[str, Cell]]:
    others = findings.manifest.named("baseline", "incumbent")
    return [
        {"Arm": arm, title: own(interval)}
        | {
            f"Minus {other}": NONE if arm == other else change(outcomes.differences[pair(arm, other)])
            for other in others
        }
        for arm, interval in outcomes.arms.items()
    ]


def _points(interval: Interval) -> Span:
    values = interval.estimate, interval.low, interval.high
    return Span(*(Number(value, f"{value:+z.2%}", "+0.00%;-0.00%;0.00%") for value in values))


def _rate(share: float) -> str:
    return f"{100 * share:.4g}%"
