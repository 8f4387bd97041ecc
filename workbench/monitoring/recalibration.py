"""New PDs for a shipped model, from later outcomes. Its ranking stays as it is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..arrays import Array, take
from ..data.splits import dealing_order
from ..errors import WorkbenchError
from ..evaluation.measuring import Measurer, probability_figures
from ..evaluation.overlap import sketch_of
from ..evaluation.registry import METRICS, of_kind
from ..evaluation.sample import Score
from ..learners.calibration import fit_calibrator, with_mean_pd
from ..metrics.intervals import Interval
from ..scoring.calibrator import Calibrator
from ..scoring.card import Recalibration
from ..scoring.model import Model
from .later_loans import LaterLoans

FEWEST_FOR_SLOPE, _FEWEST_FOR_LEVEL, _FOLDS = 200, 10, 5
_UNCHANGED = Calibrator([0.0, 1.0], [0.0, 1.0])


class Refit(NamedTuple):
    """New log-odds = `shift` + `slope` × the old, and what that does for rows that it was not fitted to."""

    shift: float
    slope: float
    before: dict[str, float]
    after: dict[str, float]
    log_loss_change: Interval


def fit_recalibration(loans: LaterLoans) -> Refit:
    """Fit the level, and the slope too if both classes have enough borrowers. The gain is measured out of fold.

    Raises:
        WorkbenchError: if the loans are too few, are not new to the model, or do not bear out its ranking.
    """
    assert loans.sample is not None and loans.score.margin is not None
    if cause := loans.why_not_new:
        raise WorkbenchError(f"{cause} Fitting to them would make it overconfident. Bring later loans.")
    counted = np.flatnonzero(loans.sample.counted)
    sample = loans.sample.take(counted)
    log_odds = loans.model.calibrator.calibrated_log_odds(loans.score.margin[counted])
    if (rarer := replace(sample, weight=None).rarer_class) < _FEWEST_FOR_LEVEL:
        once = "" if sample.borrower is None else ", counting each borrower once"
        raise WorkbenchError(
            f"These loans have {sample.y.sum():,} bad and {(~sample.y).sum():,} good, and a recalibration needs "
            f"{_FEWEST_FOR_LEVEL} of each{once}. Bring more loans, or wait for their outcomes."
        )
    measurer, old = Measurer(sample), Score.of_pd(expit(log_odds))
    when_tested = 0 if loans.lacks_the_declined else loans.model.card.development.get("gini", 0)
    _require_ranking(measurer.interval(old, METRICS["gini"]), when_tested)

    def fitted(rows: Array) -> Calibrator:
        y, weight = sample.y[rows], take(sample.weight, rows)
        if rarer >= FEWEST_FOR_SLOPE:
            return fit_calibrator(y, log_odds[rows], weight, straight=True)
        return with_mean_pd(_UNCHANGED, log_odds[rows], weight, float(np.average(y, weights=weight)))

    fold, new = dealing_order(sample, np.random.default_rng(0)) % _FOLDS, np.empty(sample.size)
    for number in range(_FOLDS):
        new[fold == number] = fitted(fold != number)(log_odds[fold == number])
    shift, at_one = fitted(np.arange(sample.size)).calibrated_log_odds(np.array([0.0, 1.0])).tolist()
    return Refit(
        shift,
        at_one - shift if rarer >= FEWEST_FOR_SLOPE else 1.0,
        probability_figures(sample, old.forecast),
        probability_figures(sample, new),
        measurer.difference(Score.of_pd(new), old, METRICS["log_loss"]),
    )


def recalibrated(loans: LaterLoans, refit: Refit) -> Model:
    """The model with its new PDs. It approves the same applicants, unless its cut-off was set as a PD or by prices."""
    model, card, sample = loans.model, loans.model.card, loans.sample
    assert sample is not None

    def moved(pd: float) -> float:
        return float(expit(refit.shift + refit.slope * logit(pd)))

    # The held-out test says nothing of the new PDs, nor of a cut-off that now approves other applicants.
    cutoff, outdated = model.cutoff, [*of_kind("probability"), "calibration_error"]
    if card.cutoff_is_a_pd:
        outdated += [*of_kind("cutoff"), "approval_rate", "bad_rate_approved"]
    elif cutoff is not None:
        cutoff = moved(cutoff)
    bad_rate, bins = sample.proportion(sample.y), card.score_bins
    earlier = card.recalibrated.sketches if card.recalibrated else ()
    heights = [refit.shift + refit.slope * height for height in model.calibrator.log_odds]
    return replace(model, calibrator=Calibrator(model.calibrator.knots, heights), cutoff=cutoff).with_card(
        mean_pd=None,
        score_bins=bins and replace(bins, edges=[moved(edge) for edge in bins.edges]),
        development={
            name: value for name, value in card.development.items() if not name.startswith(tuple(outdated))
        },
        recalibrated=Recalibration(
            rows=int(sample.counted.sum()),
            bad=int(sample.y[sample.counted].sum()),
            bad_rate=bad_rate.rate,
            shift=refit.shift,
            slope=refit.slope,
            effective_rows=bad_rate.rows,
            sketches=[
                *earlier,
                *filter(None, [sketch_of(loans.fingerprints[loans.judged], sample.borrower)]),
            ],
        ),
    )


def _require_ranking(gini: Interval, when_tested: float) -> None:
    """New PDs would hide that the ranking is gone, by giving every loan about the same."""
    evidence = f"its Gini is {gini.estimate:.2f}, with a 95% interval of {gini.low:.2f} to {gini.high:.2f}"
    if gini.high < 0:
        raise WorkbenchError(
            f"The model's ranking is reversed on these loans: {evidence}. Check which outcome is bad, and name it "
            "with --bad."
        )
    if gini.high < when_tested / 2:
        raise WorkbenchError(
            f"The model has lost most of its ranking on these loans: {evidence}, against {when_tested:.2f} in its "
            "held-out test. New PDs cannot mend that. Check the feed, or train again on later loans."
        )
    if gini.low <= 0:
        raise WorkbenchError(
            f"These loans do not show that the model ranks better than chance: {evidence}. New PDs cannot mend a "
            "ranking. Bring more loans, or train again on later ones."
        )
