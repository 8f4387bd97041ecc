import os

import pytest

from workbench import run, tracking

from .support import QUICK, loans

os.environ |= tracking.ENVIRONMENT | {"OMP_NUM_THREADS": "1"}
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(scope="session")
def table():
    return loans()


@pytest.fixture(scope="session")
def finished(table, tmp_path_factory):
    """One whole experiment. Tests that change it work on a copy."""
    out = tmp_path_factory.mktemp("finished") / "runs 100% é"
    return run(table, **QUICK | {"trials": 10}, segment="region", name="loans", out=out)
