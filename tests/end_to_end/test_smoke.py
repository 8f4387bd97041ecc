"""Short whole runs that need no extra. `make newest` repeats them on a newer Python and the newest libraries."""

import pandas as pd
import pytest

from ..support import BOOSTERS, cli_process


@pytest.mark.parametrize("booster", BOOSTERS)
def test_a_run_and_its_model_work_and_exit_quietly(table, tmp_path, booster):
    table.to_csv(tmp_path / "loans.csv", index=False)
    study = ["--booster", booster, "--trials", 2, "--holdout", 0.25, "--ship", "bce"]
    for command in (
        ["run", "loans.csv", "--target", "bad", *study],
        ["predict", "runs/loans/model", "loans.csv", "-o", "scored.csv"],
    ):
        done = cli_process(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert not [word for word in ("Exception", "Warning", "MLflow") if word in done.stderr]
    assert pd.read_csv(tmp_path / "scored.csv").pd.mean() == pytest.approx(table.bad.mean(), abs=0.02)
