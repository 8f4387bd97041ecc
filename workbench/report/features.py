"""What the recommended model makes of each feature."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..decision.findings import Findings
from ..decision.review import FEWEST_IN_BIN
from ..plots.portfolio import risk_curves
from ..store.evaluation import details_of
from ..store.review import FeatureFacts
from .blocks import Block, Picture, Table
from .cells import NONE, TOO_FEW, Cell, Sparkline, count, fixed, percent

_MAIN = 9


def features(findings: Findings) -> Iterator[Block]:
    """Every feature's figures and risk curve, the main ones first and the rest folded."""
    arm, review = findings.summary.recommended, findings.review
    if review is None:
        shares = details_of(findings.evaluation.final(arm)).importance
        rows = [{"Feature": name, "Importance": percent(share)} for name, share in shares.items()]
        yield Table(rows, f"The features of {arm}", folded=len(rows) > 2 * _MAIN)
    elif review.features:
        readable = findings.stability(arm).drift.readable
        main, others = review.features[:_MAIN], review.features[_MAIN:]
        yield Table([_row(one, readable) for one in main], f"The main features of {arm}")
        yield (
            "Importance is a feature's share of the split gain, or of the variance of an additive model's terms. KS "
            "lost is how far held-out KS falls when every row gets the feature's usual value, and is measured for the "
            "leading few. PSI is from development to held-out rows. In a curve, dots are observed bad rates and the "
            "line is predicted. Blanks and special codes stand apart from it, and a ring marks a bin that goes "
            f"against the trend, beyond chance. A bin of under {FEWEST_IN_BIN} held-out rows is not shown."
        )
        yield Picture("features", partial(risk_curves, main), "Observed and predicted bad rates by feature")
        if others:
            yield Table(
                [_row(one, readable) for one in others], f"The other features: {len(others):,}", folded=True
            )
        if bins := _bins(review.features):
            yield Table(bins, "The risk curves' figures", folded=True)


def _row(feature: FeatureFacts, psi_readable: bool) -> dict[str, Cell]:
    curve = feature.curve
    return {
        "Feature": feature.name,
        "Importance": percent(feature.importance),
        "KS alone, all rows": fixed(feature.ks_alone, 3),
        "Information value": fixed(feature.information_value, 3),
        "KS lost without it": fixed(feature.ks_lost, 3),
        "PSI": fixed(feature.psi, 3) if psi_readable else TOO_FEW,
        "Bins against the trend": count(sum(own.reverses for own in curve)) if feature.ordered else NONE,
        "Bad rate by bin": Sparkline(
            tuple(own.observed for own in curve),
            tuple(own.predicted for own in curve),
            sum(own.in_trend for own in curve),
        ),
    }


def _bins(features: Sequence[FeatureFacts]) -> list[dict[str, Cell]]:
    return [
        {
            "Feature": feature.name,
            "Bin": own.label,
            "Rows": count(own.rows),
            "Observed": percent(own.observed, 2),
            "Predicted": percent(own.predicted, 2),
            "Weight of evidence": fixed(own.woe, 3),
            "Against the trend": "yes" if own.reverses else "",
        }
        for feature in features
        for own in feature.curve
    ]
