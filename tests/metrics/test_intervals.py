import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from workbench import WorkbenchError, compare
from workbench.metrics.estimates import auc, observed_over_expected, plain_ks
from workbench.metrics.intervals import interval_of, mean_of


def difference(y, one, other, weight=None):
    return compare(y, one, other, weight).estimate


def population_ks(p, score):
    order = np.argsort(score)
    last = np.r_[np.diff(score[order]) > 0, True]
    return (np.cumsum(1 - p[order]) / np.sum(1 - p) - np.cumsum(p[order]) / p.sum())[last].max()


def two_scores(kind, rng, rows):
    """True probabilities, a better score and a worse one."""
    risk, noise = rng.normal(size=(2, rows))
    worse = {
        "noisier": risk + 0.4 * noise,
        "worse only near the cut-off": np.where(np.abs(risk - 0.4) < 0.5, rng.uniform(-0.1, 0.9, rows), risk),
        "worse only at the ends": np.where(np.abs(risk - 0.4) > 1, risk.clip(-0.6, 1.4) + 1e-3 * noise, risk),
        "five grades": np.digitize(risk + 0.3 * noise, [-1, -0.3, 0.4, 1.2]),
    }[kind]
    return expit(-2.6 + 1.1 * risk), risk, worse


@pytest.mark.parametrize(
    "kind", ["noisier", "worse only near the cut-off", "worse only at the ends", "five grades"]
)
def test_the_estimate_is_near_the_true_difference_and_its_interval_holds_it(kind):
    rng = np.random.default_rng(0)
    p, better, worse = two_scores(kind, rng, 1_000_000)
    truth, intervals = population_ks(p, better) - population_ks(p, worse), []
    for _ in range(400):
        p, better, worse = two_scores(kind, rng, 6000)
        intervals.append(compare(rng.random(6000) < p, better, worse))
    assert np.mean([one.estimate for one in intervals]) == pytest.approx(truth, abs=max(0.003, truth / 5))
    assert np.mean([one.low < truth < one.high for one in intervals]) >= 0.93


def test_it_is_less_noisy_than_the_plain_difference():
    rng, plain, smooth = np.random.default_rng(0), [], []
    for _ in range(100):
        risk, one, other = rng.normal(size=(3, 6000))
        y, scores = rng.random(6000) < expit(-2.6 + risk), (risk + 0.1 * one, risk + 0.1 * other)
        plain.append(plain_ks(y, scores[0], None).value - plain_ks(y, scores[1], None).value)
        smooth.append(difference(y, *scores))
    assert np.std(smooth) < 0.8 * np.std(plain)


def test_only_the_order_of_the_scores_and_not_the_unit_of_the_weights_matters(sample):
    y, p, w = sample
    other = p + np.random.default_rng(0).normal(0, 0.1, len(p))
    same = difference(y, p**3, np.exp(other), None if w is None else 7 * w)
    assert difference(y, p, other, w) == pytest.approx(same) == pytest.approx(-difference(y, other, p, w))


@pytest.mark.parametrize("statistic", [auc, observed_over_expected])
def test_standard_errors_agree_with_a_bootstrap(sample, statistic):
    y, p, w = sample
    draws = np.random.default_rng(0).integers(len(y), size=(300, len(y)))
    resampled = [statistic(y[rows], p[rows], None if w is None else w[rows]).value for rows in draws]
    assert interval_of(statistic(y, p, w), None).standard_error == pytest.approx(np.std(resampled), rel=0.15)
    assert auc(y, p, w).value == pytest.approx(roc_auc_score(y, p, sample_weight=w))


def test_copies_within_a_group_do_not_narrow_the_interval():
    values, copies = np.random.default_rng(0).normal(size=100), np.repeat(np.arange(100), 4)
    single = interval_of(mean_of(values, None), None)
    assert single.standard_error == pytest.approx(stats.sem(values))
    assert interval_of(mean_of(values[copies], None), copies).half_width == pytest.approx(single.half_width)
    assert interval_of(mean_of(values[copies], None), None).half_width < 0.6 * single.half_width


def test_compare_counts_a_borrower_once_and_refuses_bad_input(sample):
    y, p, _ = sample
    other, twice = p + np.random.default_rng(99).normal(0, 0.4, len(p)), np.tile(np.arange(600), 2)
    grouped, alone = (
        compare(y[twice], p[twice], other[twice], group=own) for own in (twice.astype(str), None)
    )
    assert grouped.standard_error == pytest.approx(alone.standard_error * 2**0.5, rel=0.01)
    for arguments, message in (((y, p, other[1:]), "equally long"), ((y * 0, p, other), "one class")):
        with pytest.raises(WorkbenchError, match=message):
            compare(*arguments)
