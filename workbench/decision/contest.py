"""The arms' paired differences, in every metric and on the experiment's own judge."""

from collections.abc import Mapping
from functools import cache

from ..evaluation.judges import judge_of
from ..evaluation.measuring import Measurer
from ..evaluation.metric import Metric
from ..evaluation.sample import Repeated, Score
from ..metrics.intervals import Interval
from ..store.evaluation import Evaluation
from .economics import Economics


class Contest:
    """A difference is the mean over the repeats. An arm's own figures are of the first, which gave the model."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.judge, self._scores = judge_of(evaluation.manifest.settings.judge), evaluation.scores
        self._measurer = Measurer(evaluation.sample)
        self._repeated = {
            arm: Repeated([repeat.scores[arm] for repeat in evaluation.repeats]) for arm in evaluation.scores
        }
        self._judged: Mapping[str, Repeated] = self._repeated
        if self.judge.name == "profit":
            economics = Economics(evaluation)
            self._metric: Metric = economics.profit
            self._judged = {arm: economics.priced(arm) for arm in self._scores}
        else:
            self._metric = self.judge.metric(evaluation.sample)
        self.differences = cache(self._differences)

    def lead(self, arm: str, other: str) -> Interval:
        """One arm's gain over another, in the judge's unit."""
        return self.judge.gain(self.differences(arm, other)[self.judge.key])

    def leads_by_repeat(self, arm: str, other: str) -> list[Interval]:
        """The same in each repeat alone."""
        pairs = zip(self._judged[arm].scores, self._judged[other].scores, strict=True)
        return [
            self.judge.gain(Measurer(self._measurer.sample).difference(*both, self._metric)) for both in pairs
        ]

    def figures(self, arm: str) -> dict[str, float]:
        """An arm's metrics, the judge's among them."""
        figures, key = self._measurer.figures(self._scores[arm]), self.judge.key
        if key not in figures:
            first: Score = self._judged[arm].scores[0]
            own = self._measurer.interval(first, self._metric)
            figures |= {key: own.estimate, f"{key}_low": own.low, f"{key}_high": own.high}
        return figures

    def _differences(self, arm: str, other: str) -> dict[str, Interval]:
        found = self._measurer.differences(self._repeated[arm], self._repeated[other])
        if self.judge.key not in found:
            found[self.judge.key] = self._measurer.difference(
                self._judged[arm], self._judged[other], self._metric
            )
        return found
