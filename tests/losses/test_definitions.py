import numpy as np
import pytest
from scipy.special import expit

from workbench import AUCLoss, SmoothKSLoss, ks_statistic

RNG = np.random.default_rng(0)
Y = RNG.random(400) < 0.3
MARGIN = RNG.normal(Y - 1.0)


def test_the_auc_term_is_the_mean_over_all_pairs():
    term = AUCLoss(1, 0.7)(Y, expit(MARGIN)) - AUCLoss(0)(Y, expit(MARGIN))
    assert term == pytest.approx(np.exp(-0.7 * (MARGIN[Y][:, None] - MARGIN[~Y])).mean())


def test_the_smooth_ks_term_tends_to_ks():
    term = SmoothKSLoss(0)(Y, expit(MARGIN)) - SmoothKSLoss(1, 1e-4)(Y, expit(MARGIN))
    assert term == pytest.approx(ks_statistic(Y, MARGIN), abs=0.01)
