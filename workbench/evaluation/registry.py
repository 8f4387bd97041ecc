"""The metrics, by the names that summary.json and MLflow give them."""

from .metric import Kind, Metric
from .probability import Brier, LogLoss, ObservedOverExpected
from .ranking import AUC, KS, GapAtCutoff, Gini

METRICS: dict[str, Metric] = {
    "ks": KS(),
    "auc": AUC(),
    "gini": Gini(),
    "ks_at_cutoff": GapAtCutoff(),
    "observed_over_expected": ObservedOverExpected(),
    "log_loss": LogLoss(),
    "brier": Brier(),
}


def of_kind(*kinds: Kind) -> dict[str, Metric]:
    """The metrics of these kinds."""
    return {name: metric for name, metric in METRICS.items() if metric.kind in kinds}
