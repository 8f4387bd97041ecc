"""The aims that a loss can be judged on, by the names that `config.values.judge_named` gives."""

from typing import NamedTuple

from ..metrics.intervals import Interval
from .metric import Metric
from .policy import AmongApproved, Capture
from .registry import METRICS
from .sample import Sample


class Judge(NamedTuple):
    """An aim, and the words for it."""

    name: str
    title: str
    """As in "it changed … by"."""
    does: str
    did: str
    """What a good score does, as in "it did not … any better" and "it … better"."""
    usual_gain: float
    """The smallest worthwhile gain. For the bad rate it is a part of the table's, and for profit of the margin."""

    @property
    def kind(self) -> str:
        """The name without its share."""
        return self.name.partition("@")[0]

    @property
    def share(self) -> float:
        """Of the loans: the riskiest for capture, and the approved for the bad rate."""
        return float(self.name.partition("@")[2])

    @property
    def key(self) -> str:
        """Its name among the metrics. MLflow refuses an @."""
        return self.name.replace("@", "_at_")

    @property
    def gain_title(self) -> str:
        """Such as "ΔKS"."""
        if self.kind in ("ks", "auc"):
            return f"Δ{self.title}"
        return f"{'Fall' if self.kind == 'bad_rate' else 'Gain'} in {self.title}"

    def metric(self, sample: Sample) -> Metric:
        """What measures it. Profit has none here, as it needs prices and cut-offs."""
        if self.kind == "capture":
            return Capture(self.share)
        if self.kind == "bad_rate":
            return AmongApproved(sample.y / self.share, self.share)
        return METRICS[self.name]

    def gain(self, difference: Interval) -> Interval:
        """A difference in its metric, turned so that higher is better."""
        return -difference if self.kind == "bad_rate" else difference


def judge_of(name: str) -> Judge:
    """The judge of that name."""
    kind, _, share = name.partition("@")
    part = f"{100 * float(share or 0):g}%"
    if kind == "capture":
        aim = f"bad loans among the riskiest {part}"
        return Judge(name, f"capture at {part}", f"catch {aim}", f"caught {aim}", 0.005)
    if kind == "bad_rate":
        aim = f"bad loans out of the {part} approved"
        return Judge(name, f"the bad rate at {part} approved", f"keep {aim}", f"kept {aim}", 0.01)
    if kind == "profit":
        return Judge(
            name, "profit per application", "choose profitable loans", "chose profitable loans", 0.005
        )
    aim = "good loans from bad"
    return Judge(name, name.upper(), f"separate {aim}", f"separated {aim}", 0.005 if name == "ks" else 0.003)
