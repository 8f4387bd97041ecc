"""Tune a KS-focused loss for a default model, track every run, and test it against plain BCE."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import WorkbenchError
from .version import __version__

if TYPE_CHECKING:
    from .api.backtest import backtest
    from .api.estimator import KSFocusedClassifier
    from .api.models import load_model
    from .api.objective import tracked_objective
    from .api.recalibrate import recalibrate
    from .api.results import Results, load_results
    from .api.run import run
    from .data.simulate import simulate_portfolio
    from .evaluation.compare import compare
    from .losses.adapters import KSMetric
    from .losses.auc import AUCLoss
    from .losses.base import Loss
    from .losses.check import check_derivatives
    from .losses.focal import FocalLoss
    from .losses.ks_focused import KSFocusedLoss
    from .losses.smooth_ks import SmoothKSLoss
    from .metrics.ranking import ks_statistic
    from .scoring.feed import FeedWarning

# Imported on first use, so that `workbench --help` and worker processes start quickly.
_HOMES = {
    "AUCLoss": "losses.auc",
    "FeedWarning": "scoring.feed",
    "FocalLoss": "losses.focal",
    "KSFocusedClassifier": "api.estimator",
    "KSFocusedLoss": "losses.ks_focused",
    "KSMetric": "losses.adapters",
    "Loss": "losses.base",
    "Results": "api.results",
    "SmoothKSLoss": "losses.smooth_ks",
    "backtest": "api.backtest",
    "check_derivatives": "losses.check",
    "compare": "evaluation.compare",
    "ks_statistic": "metrics.ranking",
    "load_model": "api.models",
    "recalibrate": "api.recalibrate",
    "load_results": "api.results",
    "run": "api.run",
    "simulate_portfolio": "data.simulate",
    "tracked_objective": "api.objective",
}

__all__ = [
    "AUCLoss",
    "FeedWarning",
    "FocalLoss",
    "KSFocusedClassifier",
    "KSFocusedLoss",
    "KSMetric",
    "Loss",
    "Results",
    "SmoothKSLoss",
    "WorkbenchError",
    "__version__",
    "backtest",
    "check_derivatives",
    "compare",
    "ks_statistic",
    "load_model",
    "load_results",
    "recalibrate",
    "run",
    "simulate_portfolio",
    "tracked_objective",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
