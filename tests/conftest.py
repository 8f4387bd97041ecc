import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from workbench import run, tracking

from .support import FINISHED, loans

os.environ |= tracking.ENVIRONMENT | {"OMP_NUM_THREADS": "1"}
os.environ.pop("MLFLOW_TRACKING_URI", None)
gc.set_threshold(50_000)  # A process that holds every library is slow to collect.


@pytest.fixture(scope="session")
def table():
    return loans()


@pytest.fixture(scope="session")
def finished(table, tmp_path_factory):
    """One whole experiment. Tests that change it work on a copy."""
    out = tmp_path_factory.mktemp("finished") / "runs 100% é"
    return run(table, **FINISHED, out=out)


@pytest.fixture
def copy(finished, tmp_path):
    """The finished experiment's output folder, moved."""
    return Path(shutil.copytree(finished.folder.parent, tmp_path / "moved"))


@pytest.fixture(params=range(8))
def sample(request):
    """Half of the samples have many ties, and half have weights."""
    rng = np.random.default_rng(request.param)
    margin = rng.normal(-1, 1.5, 600).round(0 if request.param % 2 else 8)
    weight = rng.integers(4, size=600).astype(float) if request.param >= 4 else None
    return rng.random(600) < expit(0.7 * margin), expit(margin), weight
