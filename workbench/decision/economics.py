"""The arms where the lender uses them: at its approval rate, and in money."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ..arrays import Array
from ..evaluation.measuring import Measurer
from ..evaluation.policy import AmongApproved, Policy, policy_at
from ..evaluation.sample import Repeated, Score
from ..learners.registry import LEARNERS
from ..learners.scorecard import Scorecard
from ..metrics.operating import cutoff_for, just_above
from ..scoring.card import CutoffRule
from ..store.evaluation import Evaluation, details_of
from .summary import Outcomes, pair


class Profit(NamedTuple):
    """An arm's profit on the held-out rows: by approval rate, and at the cut-off that ships."""

    curve: list[Policy]
    shipped: Policy
    break_even_pd: float | None
    """None if the prices are columns."""


class Economics:
    """One look at the held-out rows, under the stored approval rate and prices."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.settings = evaluation, evaluation.manifest.settings
        self.sample, self._measurer = evaluation.sample, Measurer(evaluation.sample)

    @property
    def rule(self) -> CutoffRule:
        """What sets the models' cut-offs."""
        settings = self.settings
        given: dict[CutoffRule, float | str | None] = {
            "pd": settings.cutoff,
            "points": settings.cutoff_points,
            "rate": settings.approve,
            "profit": settings.loss_on_bad,
        }
        return next((rule for rule, value in given.items() if value is not None), "ks")

    def cutoff(self, arm: str) -> float:
        """The highest PD that an arm's shipped model approves."""
        if self.rule in ("pd", "points"):
            return self._given_cutoff()
        if self.settings.approve:
            # No outcome is used, and these PDs are those of rows that the model has not seen.
            pd = self.evaluation.scores[arm].pd
            assert pd is not None
            return cutoff_for(pd, self.settings.approve, self.sample.weight)
        if self.settings.loss_on_bad:
            return self._most_profitable(arm, self.evaluation.manifest.shipping)
        return details_of(self.evaluation.final(arm)).cutoff

    def as_shipped(self, arm: str) -> Score:
        """An arm's held-out score with its shipped model's PDs and cut-off."""
        return replace(self.evaluation.scores[arm], cutoff=self.cutoff(arm), stated=None)

    def bad_rates(self, shipped: str) -> Outcomes | None:
        """Each arm's bad rate among the approved, if an approval rate was given."""
        if (rate := self.settings.approve) is None:
            return None
        return self._outcomes(AmongApproved(self.sample.y / rate, rate), self.evaluation.scores, shipped)

    @cached_property
    def profit(self) -> AmongApproved:
        """The profit for each application, of a score from `priced`. Prices must have been given."""
        return AmongApproved(self._earned(), self.settings.approve)

    def priced(self, arm: str) -> Repeated:
        """An arm's scores, under the cut-off that was given, or else that which earned most on each row's split."""
        scores = []
        for repeat in self.evaluation.repeats:
            given = self.rule in ("pd", "points")
            cutoffs = np.array(
                [
                    self._given_cutoff() if given else self._most_profitable(arm, split)
                    for split in repeat.splits
                ]
            )
            scores.append(repeat.scores[arm].with_cutoff(cutoffs[repeat.fold]))
        return Repeated(scores)

    def profits(self, shipped: str) -> Outcomes | None:
        """Each arm's profit for each application, if prices were given."""
        if self.settings.loss_on_bad is None:
            return None
        profit = self.profit
        by_pd = {arm: self.priced(arm).scores[0] for arm in self.evaluation.scores}
        outcomes = self._outcomes(profit, by_pd, shipped)
        if not self.settings.price_columns:  # With the same prices for every loan, the two rules are one.
            return outcomes
        by_profit = {arm: self._by_expected_profit(score) for arm, score in by_pd.items()}
        return outcomes.model_copy(
            update={
                "by_expected_profit": {
                    arm: self._measurer.interval(score, profit) for arm, score in by_profit.items()
                },
                "gain_by_expected_profit": {
                    arm: self._measurer.difference(score, by_pd[arm], profit)
                    for arm, score in by_profit.items()
                },
            }
        )

    def profit_curve(self, arm: str) -> Profit:
        """An arm's profit at each approval rate. Prices must have been given."""
        score, earned = self.as_shipped(arm), self._earned()
        loss, margin = self.settings.loss_on_bad, self.settings.margin_on_good
        fixed = isinstance(loss, float) and isinstance(margin, float)
        return Profit(
            [policy_at(self.sample, score, rate, earned) for rate in np.arange(1, 21) / 20],
            policy_at(self.sample, score, None, earned)._replace(highest_pd=self.cutoff(arm)),
            margin / (margin + loss) if fixed else None,  # type: ignore[operator]
        )

    def _given_cutoff(self) -> float:
        """For a scorecard it is never a PD that whole points give, so that no decision turns on the last bit."""
        pd, points, booster = (
            self.settings.cutoff,
            self.settings.cutoff_points,
            LEARNERS[self.settings.booster],
        )
        options = booster.Options.of(**self.settings.booster_options)
        if pd is not None and isinstance(options, Scorecard.Options):
            exact = float(options.scale.points(logit(pd)))
            points = round(exact) if abs(exact - round(exact)) < 1e-6 else None
        if points is not None and isinstance(options, Scorecard.Options):
            return options.scale.pd_at(points - 0.001)
        assert pd is not None
        return pd

    def _most_profitable(self, arm: str, split: str) -> float:
        """The cut-off that earned most on a split's development rows."""
        loss, margin = self.settings.loss_on_bad, self.settings.margin_on_good
        record = self.evaluation.final(arm, split)
        seen = details_of(record).approvals
        if isinstance(loss, str) or isinstance(margin, str):
            assert self.evaluation.appraisal is not None
            seen = self.evaluation.appraisal.approvals[record.key]
        elif seen is None:
            assert loss and margin  # Format 1 kept none, and a calibrated PD itself says where to stop.
            return margin / (margin + loss)
        # An appraisal has a column's amounts in its sums already.
        earned = np.array(seen.good) * (1 if isinstance(margin, str) else margin)
        lost = np.array(seen.bad) * (1 if isinstance(loss, str) else loss)
        return just_above([0.0, *seen.pd][int(np.r_[0, earned - lost].argmax())])

    def _by_expected_profit(self, score: Score) -> Score:
        """It ranks by expected profit, and approves any loan that is expected to earn."""
        assert score.pd is not None
        loss, margin = (self._price(role, expected=True) for role in ("loss_on_bad", "margin_on_good"))
        expected = (1 - score.pd) * margin - score.pd * loss
        return Score(-expected, score.pd, cutoff=np.where(expected > 0, 1.0, 0.0))

    def _earned(self) -> Array:
        """What each held-out loan made or lost."""
        return np.asarray(np.where(self.sample.y, -self._price("loss_on_bad"), self._price("margin_on_good")))

    def _price(self, role: str, expected: bool = False) -> Array | float:
        if not isinstance(price := getattr(self.settings, role), str):
            return float(price)
        appraisal = self.evaluation.appraisal
        assert appraisal is not None
        return (appraisal.expected if expected else appraisal.actual)[role]

    def _outcomes(self, metric: AmongApproved, scores: Mapping[str, Score], shipped: str) -> Outcomes:
        against = self.evaluation.manifest.named("baseline", "incumbent")
        return Outcomes(
            approved=metric.rate or self.sample.mean(scores[shipped].approved),
            arms={arm: self._measurer.interval(score, metric) for arm, score in scores.items()},
            differences={
                pair(arm, other): self._measurer.difference(score, scores[other], metric)
                for other in against
                for arm, score in scores.items()
                if arm != other
            },
        )
