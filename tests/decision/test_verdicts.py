import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from workbench import WorkbenchError
from workbench.decision.decide import decide
from workbench.decision.verdicts import detectable_gain, pooled, recommend, verdict_of, what_would_settle
from workbench.metrics.intervals import Interval
from workbench.report.opening import opening

from ..support import findings_of


def said(findings):
    return " ".join(
        getattr(block, "conclusion", "") + " " + getattr(block, "text", block) for block in opening(findings)
    )


def between(low, high):
    return Interval((low + high) / 2, low, high, (high - low) / 2 / 1.959964)


UP, FLAT, DOWN = between(0.002, 0.02), between(-0.01, 0.014), between(-0.02, 0.01)


@pytest.mark.parametrize(
    ("low", "high", "losses", "verdict"),
    [
        (-0.02, -0.001, 1, "worse"),
        (-0.02, 0, 1, "no_gain"),
        (0.001, 0.004, 1, "no_gain"),
        (0.001, 0.02, 1, "better"),
        (0, 0.02, 1, "inconclusive"),
        (-0.001, 0.005, 1, "inconclusive"),
        (0.001, 0.02, 4, "inconclusive"),
        (0.003, 0.02, 4, "better"),
        (-0.02, -0.001, 4, "worse"),
    ],
)
def test_verdict_rules(low, high, losses, verdict):
    assert verdict_of(between(low, high), 0.005, losses) == verdict


@pytest.mark.parametrize(
    ("control_gain", "verdicts", "over_control", "arm"),
    [
        (FLAT, {"a": "inconclusive"}, {"a": UP}, "plain"),
        (UP, {"a": "no_gain"}, {"a": DOWN}, "control"),
        (UP, {"a": "better"}, {"a": FLAT}, "a"),
        (UP, {"a": "better"}, {"a": DOWN}, "control"),
        (FLAT, {"a": "better"}, {"a": DOWN}, "control"),
        (DOWN, {"a": "worse"}, {"a": FLAT}, "plain"),
        (
            DOWN,
            {"a": "better", "b": "better", "c": "inconclusive"},
            {"a": FLAT, "b": UP, "c": between(0, 1)},
            "b",
        ),
    ],
)
def test_anything_but_the_plain_baseline_needs_evidence(control_gain, verdicts, over_control, arm):
    assert recommend("plain", "control", control_gain, verdicts, over_control) == arm


def test_the_detectable_gain_is_found_four_times_in_five():
    gain = detectable_gain(FLAT)
    assert stats.norm(gain, FLAT.standard_error).sf(FLAT.half_width) == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("interval", "min_gain", "untested", "expected"),
    [
        (between(-0.003, 0.009), 0.005, (3000, 300), ("stop", 1000, 0.006)),
        (between(-0.02, 0.02), 0.005, (3000, 300), ("cross_fit", 4000, 0.02 / 2**0.5)),
        (between(-0.005, 0.015), 0.005, (0, 0), ("more_rows", 4000, 0.005)),
        (between(-0.009, 0.011), 0.005, (0, 0), ("more_rows", 4000, 0.005)),
        (between(-0.001, 0.011), 0.005, (0, 0), ("more_rows", 2200, 0.004)),
        (between(-0.003, 0.003), 0, (0, 0), ("more_rows", 2200, 0.002)),
        (between(-0.05, 0.05), 0.005, (0, 0), ("stop", 100_000, 0.005)),
    ],
)
def test_what_would_settle_it(interval, min_gain, untested, expected):
    advice = what_would_settle(interval, min_gain, (1000, 100), untested)
    assert (advice.action, advice.rows, advice.half_width) == (
        expected[0],
        pytest.approx(expected[1], rel=0.05),
        pytest.approx(expected[2]),
    )
    assert advice.bad * 10 == pytest.approx(advice.rows, rel=0.05)


def test_pooling():
    assert pooled([between(0, 0.02), between(0.02, 0.04)], ["x", "x"]).low == pytest.approx(0.01)
    alike = pooled([between(-0.01, 0.01)] * 5, list("aabcd"))
    assert (alike.estimate, alike.half_width) == (0, pytest.approx(0.01 / 2))
    apart = pooled([between(gap - 1e-4, gap + 1e-4) for gap in (0, 0.01, 0.05)], list("abc"))
    assert (apart.low, apart.high) == pytest.approx(
        stats.ttest_1samp([0, 0.01, 0.05], 0).confidence_interval()
    )


def test_no_interval_has_zero_width(table):
    summary = findings_of(table).summary  # After one trial, the control is the baseline itself.
    assert summary.difference("bce_tuned", "bce").estimate == 0 and summary.recommended == "bce"
    assert all(one.low < one.high for intervals in summary.comparisons.values() for one in intervals.values())


def test_constant_scores_give_an_error_and_no_verdict(table):
    frame = table[["x7", "bad"]]
    with pytest.raises(WorkbenchError, match="every held-out row the same score"):
        findings_of(frame[:1500], test=frame[1500:].assign(x7=3))
    with pytest.raises(WorkbenchError, match="constant"):
        findings_of(frame, boosting={"min_data_in_leaf": 5000})


def test_the_ablation_is_measured_on_held_out_rows(table):
    findings = findings_of(table, ablate=True)
    assert [one.term for one in findings.ablations()] == ["focus_weight", "ks_weight", "var_weight"]
    assert all(len(margin) == len(table) for margin in findings.evaluation.ablations.values())
    assert all(one.held_out.low < one.held_out.high for one in findings.ablations())


def straight_lines(rows):
    """Loans whose log-odds are a sum of many weak effects, which trees learn slowly."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 30))).add_prefix("x")
    return frame.assign(truth=(truth := expit(0.3 * frame.sum(axis=1) - 1)), bad=rng.random(rows) < truth)


def test_the_logistic_arm_is_recommended_on_evidence_unless_another_is_asked_for():
    frame = straight_lines(4000)
    found = findings_of(frame, drop="truth", holdout=0.5)
    assert found.summary.recommended == "logistic" and "Use the logistic model" in said(found)
    asked = findings_of(frame, drop="truth", holdout=0.5, ship="ks_default")
    assert (asked.summary.recommended, asked.summary.favoured) == ("ks_default", "logistic")
    assert "You chose the boosted model trained on the KS loss at its default weights." in said(asked)
    assert re.search(r"would choose the logistic model \(0.\d+\), which does better", said(asked))


def test_a_tie_with_the_logistic_model_is_a_choice_and_no_flag():
    found = findings_of(straight_lines(3000).iloc[:, 26:], drop="truth")
    assert found.summary.recommended == "bce" and not found.summary.flags
    assert "is easier to explain, so it is a fair choice too" in said(found)


def test_a_score_that_beats_every_model_is_kept_and_a_pd_is_shown_as_it_stands():
    frame = straight_lines(4000).iloc[:, 20:]
    found = findings_of(frame.assign(truth=frame.truth / 1.5), incumbent="truth")
    assert "Keep today's score" in said(found)
    assert found.summary.arms["incumbent"]["observed_over_expected"] == pytest.approx(
        1.5 * frame.bad.sum() / frame.truth.sum()
    )


@pytest.mark.parametrize("seed", range(3))
def test_it_says_so_when_no_model_beats_chance(table, seed):
    found = findings_of(table.assign(bad=np.random.default_rng(seed).permutation(table.bad)))
    assert found.summary.action == "no_signal" and "better than chance" in said(found)


def test_under_joint_a_loss_must_also_beat_plain_bce(table):
    crippled = {"num_leaves": 2, "learning_rate": 0.001, "feature_fraction": 1.0, "extra_trees": False}
    evaluation = findings_of(table, joint=True, control_ranges=crippled).evaluation
    scores = evaluation.scores | {"ks_tuned": evaluation.scores["bce"]}
    summary = decide(replace(evaluation, repeats=[replace(evaluation.repeats[0], scores=scores)]))
    assert summary.delta_ks.low > 0 and summary.verdict != "better" and summary.best_booster == "bce"
