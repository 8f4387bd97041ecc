"""Every metric of a score, and every paired difference between two."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from scipy.special import expit

from ..arrays import Array
from ..metrics.calibration import binned, calibration_error
from ..metrics.intervals import Estimate, Interval, averaged
from .metric import Metric
from .registry import METRICS, of_kind
from .sample import Repeated, Sample, Score


class Measurer:
    """Measures any scores of one sample. A score that is compared several times is worked through once."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._known: WeakKeyDictionary[Score | Repeated, dict[Metric, Estimate]] = WeakKeyDictionary()

    def figures(self, score: Score) -> dict[str, float]:
        """Each metric that applies, with its 95% interval under NAME_low and NAME_high.

        A smoothed form is under NAME_smoothed. Those of a model's raw probabilities start with raw_.
        """
        sample = self.sample
        figures = {"bad_rate": sample.mean(sample.y)}
        for name, metric in METRICS.items():
            if metric.applies_to(score):
                interval = self.interval(score, metric)
                figures[name] = interval.estimate
                figures[f"{name}_low"] = max(interval.low, metric.bounds[0])
                figures[f"{name}_high"] = min(interval.high, metric.bounds[1])
                if metric.smoothed:
                    figures[f"{name}_smoothed"] = self._estimate(metric.smoothed, score).value
        if score.pd is not None:
            figures["calibration_error"] = calibration_error(binned(sample.y, score.forecast, sample.weight))
        if score.margin is not None:
            figures |= probability_figures(sample, expit(score.margin), "raw_")
        return figures

    def interval(self, score: Score | Repeated, metric: Metric) -> Interval:
        """One metric of a score, with its 95% interval."""
        return self.sample.interval(self._estimate(metric, score))

    def difference(
        self, score: Score | Repeated, other: Score | Repeated, metric: Metric = METRICS["ks"]
    ) -> Interval:
        """One score's metric minus another's, with its 95% interval."""
        metric = metric.smoothed or metric
        return metric.difference(self.sample, self._estimate(metric, score), self._estimate(metric, other))

    def differences(self, score: Score | Repeated, other: Score | Repeated) -> dict[str, Interval]:
        """The same for each metric that both scores have."""
        return {
            name: self.difference(score, other, metric)
            for name, metric in METRICS.items()
            if metric.compared and all(metric.applies_to(_each(one)[0]) for one in (score, other))
        }

    def _estimate(self, metric: Metric, score: Score | Repeated) -> Estimate:
        # One that will not be wanted again is not kept, as it has a number for each row.
        known = self._known.setdefault(score, {}) if metric.compared and not metric.smoothed else {}
        if metric not in known:
            known[metric] = averaged([metric.estimate(self.sample, one) for one in _each(score)])
        return known[metric]


def _each(score: Score | Repeated) -> Sequence[Score]:
    return score.scores if isinstance(score, Repeated) else [score]


def probability_figures(sample: Sample, pd: Array, prefix: str = "") -> dict[str, float]:
    """The metrics of some probabilities without intervals, and the calibration error over ten bins."""
    score = Score.of_pd(pd)
    figures = {name: metric.estimate(sample, score).value for name, metric in of_kind("probability").items()}
    figures["calibration_error"] = calibration_error(binned(sample.y, pd, sample.weight))
    return {prefix + name: value for name, value in figures.items()}
