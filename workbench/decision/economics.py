"""The arms where the lender uses them: at its approval rate, and in money."""

from collections.abc import Callable, Mapping

import numpy as np

from ..arrays import Array
from ..metrics.intervals import Interval, interval_of, mean_of
from ..metrics.operating import Approved, approved_mean, cutoff_for, paired
from ..scoring.card import CutoffRule
from ..store.evaluation import Evaluation, details_of
from .summary import Outcomes, pair


class Economics:
    """One look at the held-out rows, under the stored approval rate and prices."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.rows, self.settings = evaluation, evaluation.rows, evaluation.manifest.settings
        self._group = self.rows.borrower

    @property
    def rule(self) -> CutoffRule:
        """What sets the models' cut-offs."""
        return "rate" if self.settings.approve else "profit" if self.settings.loss_on_bad else "ks"

    def cutoff(self, arm: str) -> float:
        """The highest PD that an arm's shipped model approves."""
        if (
            self.settings.approve
        ):  # No outcome is used, and these PDs are those of rows that the model has not seen.
            return cutoff_for(self.evaluation.scores[arm].pd, self.settings.approve, self.rows.weight)
        if self.settings.loss_on_bad:
            return self.most_profitable(arm, self.evaluation.manifest.shipping)
        return details_of(self.evaluation.final(arm)).cutoff

    def most_profitable(self, arm: str, split: str) -> float:
        """The cut-off that earned most on a split's development rows."""
        loss, margin, record = (
            self.settings.loss_on_bad,
            self.settings.margin_on_good,
            self.evaluation.final(arm, split),
        )
        if isinstance(loss, str) or isinstance(margin, str):
            assert self.evaluation.appraisal is not None
            seen = self.evaluation.appraisal.approvals[record.key]
        elif (seen := details_of(record).approvals) is None:  # type: ignore[assignment]
            assert loss and margin  # Format 1 kept none, and a calibrated PD itself says where to stop.
            return margin / (margin + loss)
        # An appraisal has a column's amounts in its sums already.
        earned, lost = (
            np.array(sums) * (1 if isinstance(price, str) else price)
            for sums, price in ((seen.good, margin), (seen.bad, loss))
        )
        return [0.0, *seen.pd][int(np.r_[0, earned - lost].argmax())]

    def within_cutoff(self, arm: str) -> Array:
        """Whether each held-out row is approved by the cut-off that earned most on its own development rows."""
        cutoffs = np.array(
            [self.most_profitable(arm, split.name) for split in self.evaluation.manifest.tested]
        )
        return np.asarray(self.evaluation.scores[arm].pd <= cutoffs[self.rows.fold])

    def earned(self) -> Array:
        """What each held-out loan made or lost."""
        return np.asarray(np.where(self.rows.y, -self._price("loss_on_bad"), self._price("margin_on_good")))

    def bad_rates(self, shipped: str) -> Outcomes | None:
        """Each arm's bad rate among the approved, if an approval rate was given."""
        if (rate := self.settings.approve) is None:
            return None
        return self._outcomes(
            self._at_rate(self.rows.y / rate, lambda arm: self.evaluation.scores[arm].order), shipped
        )

    def profits(self, shipped: str) -> Outcomes | None:
        """Each arm's profit for each application, if prices were given."""
        if self.settings.loss_on_bad is None:
            return None
        earned, scores = self.earned(), self.evaluation.scores
        if self.settings.approve:
            by_pd = self._at_rate(earned, lambda arm: scores[arm].order)
        else:
            by_pd = {arm: self._fixed(earned, self.within_cutoff(arm)) for arm in scores}
        outcomes = self._outcomes(by_pd, shipped)
        if not self.settings.price_columns:  # With the same prices for every loan, the two rules are one.
            return outcomes
        loss, margin = (self._price(role, expected=True) for role in ("loss_on_bad", "margin_on_good"))
        expected = {arm: (1 - own.pd) * margin - own.pd * loss for arm, own in scores.items()}
        if self.settings.approve:
            by_profit = self._at_rate(earned, lambda arm: -expected[arm])
        else:
            by_profit = {arm: self._fixed(earned, own > 0) for arm, own in expected.items()}
        more = {
            "by_expected_profit": {
                arm: interval_of(own.estimate, self._group) for arm, own in by_profit.items()
            },
            "gain_by_expected_profit": {arm: self._minus(own, by_pd[arm]) for arm, own in by_profit.items()},
        }
        return outcomes.model_copy(update=more)

    def _price(self, role: str, expected: bool = False) -> Array | float:
        if not isinstance(price := getattr(self.settings, role), str):
            return float(price)
        appraisal = self.evaluation.appraisal
        assert appraisal is not None
        return (appraisal.expected if expected else appraisal.actual)[role]

    def _at_rate(self, values: Array, score_of: Callable[[str], Array]) -> dict[str, Approved]:
        rate, weight = self.settings.approve, self.rows.weight
        assert rate is not None
        return {arm: approved_mean(values, score_of(arm), rate, weight) for arm in self.evaluation.scores}

    def _fixed(self, values: Array, approved: Array) -> Approved:
        """Under a rule that these rows had no say in."""
        return Approved(mean_of(values * approved, self.rows.weight), approved.astype(float), 0.0)

    def _outcomes(self, results: Mapping[str, Approved], shipped: str) -> Outcomes:
        against = self.evaluation.manifest.named("baseline", "incumbent")
        return Outcomes(
            approved=float(np.average(results[shipped].part, weights=self.rows.weight)),
            arms={arm: interval_of(own.estimate, self._group) for arm, own in results.items()},
            differences={
                pair(arm, other): self._minus(own, results[other])
                for other in against
                for arm, own in results.items()
                if arm != other
            },
        )

    def _minus(self, one: Approved, other: Approved) -> Interval:
        return paired(one, other, self.rows.weight, self._group)
