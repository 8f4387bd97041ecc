import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from workbench import WorkbenchError, compare
from workbench.evaluation.judges import judge_of
from workbench.evaluation.measuring import Measurer
from workbench.evaluation.policy import AmongApproved
from workbench.evaluation.sample import Repeated, Sample, Score

JUDGES = ["ks", "auc", "capture@0.1", "bad_rate@0.7"]


def scores(rng, rows):
    risk = rng.normal(size=rows)
    return (
        rng.random(rows) < expit(1.2 * risk - 2),
        risk + 0.3 * rng.normal(size=rows),
        risk + rng.normal(size=rows),
    )


def test_each_gain_is_what_its_name_says():
    y, sharp, blurred = scores(np.random.default_rng(0), 2000)
    plain = {
        "auc": lambda score: roc_auc_score(y, score),
        "capture@0.1": lambda score: y[score.argsort()[-200:]].sum() / y.sum(),
        "bad_rate@0.7": lambda score: -y[score.argsort()[:1400]].mean(),
    }
    for judge, figure in plain.items():
        gain = compare(y, sharp, blurred, judge=judge)
        assert gain.estimate == pytest.approx(figure(sharp) - figure(blurred)) and gain.low > 0
        assert compare(y, blurred, sharp, judge=judge).high == pytest.approx(-gain.low)


@pytest.mark.parametrize("judge", JUDGES[1:])
def test_a_weight_counts_as_so_many_copies(judge):
    rng = np.random.default_rng(1)
    columns, weight = scores(rng, 500), rng.integers(4, size=500)
    copied = compare(*(np.repeat(column, weight) for column in columns), judge=judge)
    assert compare(*columns, weight, judge=judge).estimate == pytest.approx(copied.estimate)


@pytest.mark.parametrize("judge", JUDGES[1:])
def test_the_interval_covers_the_truth(judge):
    rng = np.random.default_rng(2)
    truth = compare(*scores(rng, 400_000), judge=judge).estimate
    gains = [compare(*scores(rng, 1000), judge=judge) for _ in range(300)]
    assert 0.92 <= np.mean([gain.low <= truth <= gain.high for gain in gains]) <= 0.99


@pytest.mark.parametrize("judge", JUDGES)
def test_repeats_average_the_noise_of_training_and_copies_of_one_gain_nothing(judge):
    rng = np.random.default_rng(3)
    y, sharp, _ = scores(rng, 3000)
    one, other = ([Score(sharp + 0.3 * rng.normal(size=3000)) for _ in range(5)] for _ in range(2))
    measurer = Measurer(sample := Sample(y=y))
    metric = judge_of(judge).metric(sample)
    each = [measurer.difference(*both, metric) for both in zip(one, other, strict=True)]
    mean = measurer.difference(Repeated(one), Repeated(other), metric)
    assert mean.estimate == pytest.approx(np.mean([gain.estimate for gain in each]))
    assert mean.half_width < 0.6 * each[0].half_width
    copies = measurer.difference(Repeated(one[:1] * 5), Repeated(other[:1] * 5), metric)
    assert copies.half_width == pytest.approx(each[0].half_width)


@pytest.mark.parametrize(
    "judge", ["gini", "capture", "capture@10", "capture@10%", "ks@0.1", "bad_rate@0.0", "profit"]
)
def test_an_unknown_judge_is_refused(judge):
    with pytest.raises(WorkbenchError, match=r"capture@0\.1|prices"):
        compare(*scores(np.random.default_rng(0), 100), judge=judge)


def test_a_few_approved_loans_that_happen_to_be_good_prove_no_profit():
    y, pd = np.arange(720) % 5 == 4, np.where(np.arange(720) < 4, 0.01, 0.2)
    profit = AmongApproved(np.where(y, -100.0, 1.0), None)
    lead = Measurer(Sample(y=y)).difference(Score.of_pd(pd, 0.011), Score.of_pd(pd, 0.0), profit)
    assert lead.low < -lead.estimate < 0
