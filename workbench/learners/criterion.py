"""What stops a fit and ranks the trials: the setting `metric`, as a figure in which higher is better."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, or_ones, take
from ..config.settings import Experiment
from ..data.dataset import Dataset
from ..data.prices import PRICES
from ..evaluation.judges import judge_of
from ..metrics.ranking import Ranking, cumulative, ks_over_a_band


class Criterion(NamedTuple):
    """Every one lies on about KS's scale, so that one rule stops and prunes for them all."""

    key: str
    """Its name among a trial's metrics, after val_."""
    title: str
    riskiest: float | None = None
    """The share of the loans that is declined, if that is fixed."""
    prices: tuple[float | str | None, ...] = ()

    @classmethod
    def of(cls, settings: Experiment) -> "Criterion":
        """The lowest bad rate among the approved is the highest capture among the rest, so it is tuned on as that."""
        if settings.metric == "smoothed_ks":
            return cls(settings.metric, "KS over a band of cut-offs")
        judge = judge_of(settings.metric)
        if judge.kind == "profit":
            riskiest, prices = (
                settings.approve and 1 - settings.approve,
                [getattr(settings, role) for role in PRICES],
            )
            return cls("profit_share", "share of the greatest possible profit", riskiest, tuple(prices))
        if judge.kind == "bad_rate":
            judge = judge_of(f"capture@{1 - judge.share:g}")
        return cls(judge.key, judge.title, judge.share if judge.kind == "capture" else None)

    def score(self, dataset: Dataset, rows: Array, margin: Array, ranking: Ranking) -> float:
        """Of one fold's validation rows, whose `ranking` is known already."""
        if self.key in ranking._fields:
            return float(getattr(ranking, self.key))
        y, weight = dataset.y[rows], take(dataset.weight, rows)
        if self.prices:
            loss, gain = (
                dataset.prices[role].values[rows] if isinstance(price, str) else price
                for role, price in zip(PRICES, self.prices, strict=True)
            )
            return self._profit_share(np.where(y, np.negative(loss), gain), margin, or_ones(weight, len(y)))  # type: ignore[arg-type]
        if self.riskiest is None:
            return ks_over_a_band(y, margin, weight)
        curve = cumulative(y, margin, weight)
        return float(1 - np.interp(1 - self.riskiest, np.r_[0, curve.rows], np.r_[0, curve.bad]))

    def _profit_share(self, earned: Array, margin: Array, weight: Array) -> float:
        tie = np.unique(margin, return_inverse=True)[1]
        approved, profit = (np.r_[0, np.bincount(tie, weight * values).cumsum()] for values in (1, earned))
        if self.riskiest is not None:
            profit = np.interp([1 - self.riskiest], approved / approved[-1], profit)
        return float(profit.max() / max(weight @ earned.clip(0), 1e-300))
