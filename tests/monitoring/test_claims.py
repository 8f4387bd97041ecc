"""What a back-test and a recalibration may claim. These work in memory, with no report and no MLflow."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from workbench import WorkbenchError
from workbench.api.later_loans import BacktestOptions, score_later
from workbench.api.predict import predict_file
from workbench.config.settings import FileFormat
from workbench.monitoring.backtest import BacktestFindings
from workbench.monitoring.recalibration import fit_recalibration, recalibrated
from workbench.report.backtest import sections
from workbench.report.document import to_markdown

from ..support import loans, shipped

TRAINING, POOL = loans(3000), loans(12_000, seed=5, keep=["true_pd"])


@cache
def model():
    return shipped(TRAINING, holdout=0.4, approve=0.7)


def later(frame, other=None, **options):
    return score_later(other or model(), frame, BacktestOptions.of(target="bad", **options))


def judged(frame, other=None, **options):
    return BacktestFindings("later", later(frame, other, **options))


def first_screen(findings):
    return to_markdown(sections(findings)[:1])


def redrawn(frame, pds):
    return frame.assign(bad=np.random.default_rng(0).random(len(frame)) < pds)


@pytest.mark.parametrize("rows", [30, 70, 300])
def test_a_healthy_model_is_seldom_flagged_on_few_loans(rows):
    draws = (POOL.sample(rows, random_state=seed) for seed in range(100))
    summaries = [judged(draw).summary for draw in draws if draw.bad.any()]
    assert np.mean([bool(summary.flags or summary.moved) for summary in summaries]) <= 0.05


def test_a_psi_of_few_loans_is_not_shown():
    few, many = (to_markdown(sections(judged(POOL[:rows]))) for rows in (70, 3000))
    assert "| Score PSI | – | too few |" in few and "| x5 | too few |" in few and "too few |" not in many


def test_it_opens_with_the_policy_and_each_answer_has_its_figure_and_tolerance():
    pds = model().predict_pd(POOL)
    findings = judged(redrawn(POOL, pds * 1.12))
    summary, approved = findings.summary, pds <= model().cutoff
    _, policy, ranking, calibration = first_screen(findings).split("\n\n")[:4]
    assert policy.startswith(
        f"**It approves {approved.mean():.1%} of these loans, against 70.0% in its held-out test."
    )
    assert f"Of those, {findings.loans.y[approved].mean():.1%} went bad, against" in policy
    assert (summary.ranking, summary.calibration) == ("holds", "holds")
    assert f"{summary.ks:.3f}" in ranking and "within the tolerance" in ranking
    assert (
        f"{1 - pds.mean() / findings.loans.y.mean():.0%} too low, within the tolerance of 20%" in calibration
    )
    assert [band.highest_pd for band in findings.bands[:-1]] == list(model().card.score_bins.edges)


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (lambda pd: pd * 0.75, "calibration"),
        (lambda pd: pd * 1.5, "calibration"),
        (lambda pd: expit(2 * logit(pd) + 0.9), "calibration"),
        (lambda pd: (pd + pd.mean()) / 2, "ranking"),
    ],
)
def test_a_fault_is_caught_on_3000_loans(fault, answer):
    frame = POOL[:3000]
    assert getattr(judged(redrawn(frame, fault(model().predict_pd(frame)))).summary, answer) == "worsened"


@pytest.mark.parametrize("known_by", ["copies", "--group", "the model"])
def test_a_borrowers_rows_count_once(known_by):
    once = POOL[:400].assign(client=np.arange(400))
    often = once.loc[once.index.repeat(12)]
    if known_by != "copies":
        often = often.assign(
            x5=often.x5 + np.arange(len(often)) * 1e-6, x6=often.x6 + np.arange(len(often)) * 1e-6
        )
    card = model().card
    knowing = (
        model().with_card(roles=replace(card.roles, borrower=[["CLIENT"]]))
        if known_by == "the model"
        else None
    )
    single, repeated = judged(once), judged(often, knowing, group="client" if known_by == "--group" else None)
    assert (single.summary.ranking, single.summary.calibration) == ("too_few_loans", "too_few_loans")
    assert (repeated.summary.ranking, repeated.summary.calibration) == ("too_few_loans", "too_few_loans")
    assert repeated.summary.metrics["gini_low"] == pytest.approx(
        single.summary.metrics["gini_low"], abs=0.005
    )
    assert "4,800 rows of 400 borrowers" in first_screen(repeated)


def test_a_model_of_a_weighted_sample_is_compared_like_with_like(tmp_path):
    def thinned(frame):
        return frame[(frame.bad == 1) | (frame.index % 6 == 0)].assign(w=lambda rows: 6 - 5 * rows.bad)

    weighted, portfolio = (
        shipped(thinned(loans(15_000)), weight="w", holdout=0.3),
        POOL.drop(columns="true_pd"),
    )
    for frame in (portfolio, thinned(portfolio)):
        summary = judged(frame, weighted).summary
        assert (
            not summary.flags
            and not summary.moved
            and summary.metrics["bad_rate"] == pytest.approx(0.2, abs=0.01)
        )
        frame.to_csv(tmp_path / "new.csv", index=False)
        _, (mean, *rest) = predict_file(weighted, tmp_path / "new.csv", tmp_path / "out.csv", FileFormat.of())
        now, then = pd.Series([mean]).str.findall(r"([\d.]+)%")[0]
        assert float(now) == pytest.approx(float(then), rel=0.1) and not any("Moved" in note for note in rest)


def test_todays_score_is_compared_whenever_the_file_has_it():
    def with_today(frame):
        return frame.assign(today=600 - 20 * frame.x7).drop(columns="true_pd", errors="ignore")

    known, frame = shipped(with_today(TRAINING), incumbent="today", holdout=0.25), with_today(POOL[:3000])
    assert judged(frame, known).summary.against == "today"
    assert judged(frame.drop(columns="today"), known).summary.against is None
    both = score_later(known, frame, BacktestOptions.of(target="bad"), against="x5")
    assert list(both.rivals) == ["x5", "today"]
    assert "too few loans to tell whether it ranks better than today" in first_screen(
        judged(frame[:40], known)
    )
    assert "is not used" in " ".join(judged(frame.assign(today=1), known).summary.notes)


@pytest.mark.parametrize(
    "settings",
    [{}, {"test": POOL[-500:]}, {"booster": "scorecard", "holdout": 0.2}],
    ids=["folds", "test", "card"],
)
def test_training_loans_are_noticed_shuffled_and_beside_new_ones(settings):
    own = shipped(TRAINING[:700], **settings)
    mixed = pd.concat([TRAINING[:700], POOL[:300]]).sample(frac=1, random_state=0)
    summary = judged(mixed, own).summary
    assert (summary.ranking, summary.calibration, [flag.kind for flag in summary.flags]) == (
        None,
        None,
        ["leak"],
    )
    with pytest.raises(WorkbenchError, match="that the model was built on"):
        fit_recalibration(later(mixed, own))
    assert judged(POOL[:1000], own).summary.why_not_new is None


def test_a_few_training_loans_are_known_by_their_dates():
    frame = loans(3000, keep=["vintage"])
    own = shipped(frame, time="vintage")
    assert "date from the period" in judged(frame[frame.vintage < "2020-06"][:60], own).summary.why_not_new
    assert judged(frame[frame.vintage == frame.vintage.max()], own).summary.why_not_new is None
    assert judged(loans(3000, keep=["vintage"], seed=1), own).summary.why_not_new is None
    assert later(POOL[:60].assign(vintage=46_000), own).why_not_new is None  # A spreadsheet's day numbers.


def test_a_recalibrated_model_gets_no_answer_on_its_own_loans_and_is_not_taken_for_its_source():
    frame = redrawn(POOL, expit(0.7 + logit(POOL.true_pd)))
    fitted_to = later(frame[:3000])
    new = recalibrated(fitted_to, fit_recalibration(fitted_to))
    assert "recalibrated on" in judged(frame[:3000][::-1], new).summary.why_not_new
    summary = judged(frame[3000:], new).summary
    assert (summary.calibration, summary.flags) == ("holds", []) and "log_loss" not in summary.development


def test_a_ranking_that_is_reversed_or_lost_is_not_recalibrated():
    frame = POOL[-2000:]
    with pytest.raises(WorkbenchError, match=r"reversed.*--bad"):
        fit_recalibration(later(frame.assign(bad=1 - frame.bad)))
    with pytest.raises(WorkbenchError, match="lost most of its ranking"):
        fit_recalibration(later(redrawn(POOL, 0.3 + POOL.true_pd / 5)))
    with pytest.raises(WorkbenchError, match="better than chance"):
        fit_recalibration(later(redrawn(frame[:60], 0.4)))


@pytest.mark.parametrize("outcomes", [[0], [0, None]])
def test_with_no_bad_loan_yet_it_says_to_leave_out_the_target(outcomes):
    with pytest.raises(WorkbenchError, match="leave out --target"):
        later(POOL[:100].assign(bad=np.resize(outcomes, 100)))


def test_declined_applicants_with_no_outcome_still_count_in_approvals_and_fairness():
    pds = model().predict_pd(POOL)
    frame = POOL.assign(side=np.where(pds > np.median(pds), "riskier", "safer"))
    whole = judged(frame, protected="side", segment="side")
    booked = judged(
        frame.assign(bad=frame.bad.where(pds <= model().cutoff)), protected="side", segment="side"
    )
    for name in ("approval_rate", "bad_rate_approved"):
        assert booked.summary.metrics[name] == whole.summary.metrics[name]
    assert [part.approval_rate for part in booked.slices()["segment"]] == [
        part.approval_rate for part in whole.slices()["segment"]
    ]
    assert [flag.kind for flag in booked.summary.flags] == ["fairness"]
    assert booked.summary.ranking is None and "Few of the loans that it would decline" in first_screen(booked)


def test_a_second_recalibration_remembers_the_loans_of_the_first():
    own = model()
    for part in (POOL[:3000], POOL[3000:6000]):
        loans_now = later(part, own)
        own = recalibrated(loans_now, fit_recalibration(loans_now))
    assert "recalibrated on" in later(POOL[:3000], own.from_files(own.to_files())).why_not_new


def test_a_rival_that_learnt_from_the_loans_is_pointed_out():
    rival, options = (
        shipped(POOL[:1500].drop(columns="true_pd"), holdout=0.2),
        BacktestOptions.of(target="bad"),
    )
    assert "flatters" in " ".join(score_later(model(), POOL[:1500], options, rival).notes)
    assert "flatters" not in " ".join(score_later(model(), POOL[1500:3000], options, rival).notes)


def test_a_named_group_counts_once_however_large():
    frame = POOL[:3000].assign(branch=np.arange(3000) % 5)
    assert "3,000 rows of 5 borrowers" in " ".join(later(frame, group="branch").notes)


def test_a_long_tail_of_labels_has_not_moved():
    def with_towns(frame, seed):
        return frame.assign(
            town=[f"t{n}" for n in np.random.default_rng(seed).integers(600, size=len(frame))]
        )

    own = shipped(with_towns(TRAINING, 0), categorical="town", keep="town")
    assert not judged(with_towns(POOL, 1), own).summary.moved
