"""Tune a KS-focused loss for a default model, track every run, and test it against plain BCE."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import WorkbenchError
from .version import __version__

if TYPE_CHECKING:
    from .data.simulate import simulate_portfolio
    from .losses.adapters import KSMetric
    from .losses.base import Loss
    from .losses.check import check_derivatives
    from .losses.ks_focused import KSFocusedLoss
    from .metrics.ranking import ks_statistic
    from .models.estimator import KSFocusedClassifier
    from .pipeline.objective import tracked_objective
    from .pipeline.results import Results, load_results
    from .pipeline.run import run
    from .scoring.model import load_model

# Imported on first use, so that `workbench --help` and worker processes start quickly.
_HOMES = {
    "KSFocusedClassifier": "models.estimator",
    "KSFocusedLoss": "losses.ks_focused",
    "KSMetric": "losses.adapters",
    "Loss": "losses.base",
    "Results": "pipeline.results",
    "check_derivatives": "losses.check",
    "ks_statistic": "metrics.ranking",
    "load_model": "scoring.model",
    "load_results": "pipeline.results",
    "run": "pipeline.run",
    "simulate_portfolio": "data.simulate",
    "tracked_objective": "pipeline.objective",
}

__all__ = [
    "KSFocusedClassifier",
    "KSFocusedLoss",
    "KSMetric",
    "Loss",
    "Results",
    "WorkbenchError",
    "__version__",
    "check_derivatives",
    "ks_statistic",
    "load_model",
    "load_results",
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
