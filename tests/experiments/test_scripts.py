import numpy as np
import pytest
from scipy.special import expit, logit

from experiments.common import PUBLIC_SETS, ROOT, public_set, run_steps
from experiments.safety.__main__ import planted, true_slope
from experiments.verdict_proof.__main__ import comparisons
from experiments.verdict_proof.replications import portfolio, replicate, true_ks
from workbench import ks_statistic
from workbench.config.settings import Experiment
from workbench.config.sources import read_experiment_file


@pytest.mark.parametrize("file", sorted(ROOT.glob("experiments/**/*.toml")), ids=lambda file: file.stem)
def test_every_experiment_file_is_valid(file):
    assert Experiment.of(**read_experiment_file(file)).target


def test_each_public_set_has_its_file(tmp_path):
    assert {public_set(name, tmp_path)[0] for name in PUBLIC_SETS} == set(ROOT.glob("experiments/public/*"))


def test_true_ks_is_the_ks_of_very_many_outcomes():
    loans = portfolio(200_000, seed=1)
    score = loans.x1.fillna(0).to_numpy() + logit(loans.true_pd.to_numpy(float))
    assert true_ks(score, loans) == pytest.approx(ks_statistic(loans.bad, score), abs=0.01)


def test_the_true_slope_finds_a_known_one():
    margin = np.random.default_rng(0).normal(-2, 1, 1000)
    assert true_slope(expit(margin), expit(1.2 * margin + 0.1)) == pytest.approx(1.2)


def test_a_withheld_feature_makes_a_true_gap():
    (row,) = comparisons(replicate("large gap", 0), 0)
    assert 0.005 < row["true"] < 0.04 and abs(row["estimate"] - row["true"]) < 2 * row["half"]


def test_finished_steps_are_not_run_again(tmp_path):
    case = [("A payment made after the outcome", 0)]
    first = run_steps(planted, case, tmp_path)
    (file,) = tmp_path.iterdir()
    written = file.stat().st_mtime_ns
    assert first.caught.all() and run_steps(planted, case, tmp_path).equals(first)
    assert file.stat().st_mtime_ns == written
