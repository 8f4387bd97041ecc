"""What every built-in loss must do. A new one is held to this as soon as it is registered."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from workbench import Loss, WorkbenchError, check_derivatives
from workbench.losses.registry import BUILT_IN
from workbench.metrics.ranking import rank

from ..learners.test_training import fit, prepare
from ..support import BOOSTERS, QUICK, loans

pytestmark = pytest.mark.parametrize("kind", BUILT_IN.values(), ids=BUILT_IN)


def drawn(kind, rng):
    return kind(**{name: rng.uniform(*bounds[:2]) for name, bounds in kind.ranges.items()})


@pytest.mark.parametrize("seed", range(6))
def test_derivatives_match_finite_differences(kind, seed):
    assert max(check_derivatives(drawn(kind, np.random.default_rng(seed)), seed=seed).values()) < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_whole_weights_equal_repeated_rows(kind, seed):
    rng = np.random.default_rng(seed)
    loss, y, p, w = drawn(kind, rng), rng.integers(2, size=30), rng.random(30), rng.integers(4, size=30)
    rows = np.repeat(np.arange(30), w)
    assert_allclose(loss(y, p, w), loss(y[rows], p[rows]))
    assert_allclose(loss.gradient(y, p, w), np.bincount(rows, loss.gradient(y[rows], p[rows]), 30), atol=1e-9)


def test_takes_the_keywords_of_its_definition(kind):
    y, p = [0, 1, 0, 1], [0.2, 0.6, 0.4, 0.9]
    for call in (kind(), kind().gradient, kind().hessian):
        assert_allclose(call(y_true=y, y_pred=p), call(y, p))


def test_plain_bce_is_plain_bce(kind):
    rng = np.random.default_rng(0)
    loss, y, margin = kind(**kind.plain_bce), rng.integers(2, size=100), rng.normal(size=100)
    p = expit(margin)
    assert_allclose(loss(y, p), -np.log(np.where(y, p, 1 - p)).mean())
    assert_allclose(loss.boosting_terms(y, margin, None), [p - y, p * (1 - p)], atol=1e-5)


@pytest.mark.parametrize("bad_rate", [0, 0.005, 0.2, 1])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_boosters_get_the_exact_gradient_and_a_positive_curvature(kind, weighted, bad_rate):
    rng = np.random.default_rng(1)
    loss, y = drawn(kind, rng), rng.random(40_001) < bad_rate
    margin = rng.normal(y - 1, 1.5).astype(np.float32).astype(float)
    w, p = rng.uniform(0.1, 3, 40_001) if weighted else None, expit(margin)
    gradient, curvature = loss.boosting_terms(y, margin, w)
    assert_allclose(gradient, loss.gradient(y, p, w) * p * (1 - p), rtol=2e-4, atol=2e-4)
    assert (curvature > 0).all()


def test_stays_finite_at_extreme_margins_and_refuses_other_labels(kind):
    margin = np.array([-1e5, -100, -30, 0, 30, 100, 1e5] * 2)
    gradient, curvature = kind().boosting_terms(np.repeat([0, 1], 7), margin, None)
    assert np.isfinite(gradient).all() and (curvature > 0).all()
    with pytest.raises(WorkbenchError, match="Labels must be 0"):
        kind().boosting_terms(np.repeat([1, 2], 7), margin, None)
    with pytest.raises(WorkbenchError, match="Labels must be 0"):  # As a user's loss, which has no kernel.
        Loss.boosting_terms(kind(), np.repeat([-1, 1], 7), margin, None)
    with pytest.raises(WorkbenchError, match="non-negative"):
        replace(kind(), **{next(iter(kind.ranges)): -1})


@pytest.mark.parametrize("bad_rate", [0.005, 0.5])
@pytest.mark.parametrize("booster", BOOSTERS)
def test_training_is_stable_at_every_corner_of_the_search_space(kind, booster, bad_rate):
    workspace = prepare(loans(6000, bad_rate=bad_rate), **QUICK, booster=booster)
    y = np.concatenate([workspace.dataset.y[fold.validation] for fold in workspace.splits[0].folds])
    for corner in itertools.product(*(bounds[:2] for bounds in kind.ranges.values())):
        margin = fit(workspace, kind(**dict(zip(kind.ranges, corner, strict=True)))).margin
        assert np.abs(margin).max() < 30, corner
        assert bad_rate < 0.1 or rank(y, margin).auc > 0.6, corner
