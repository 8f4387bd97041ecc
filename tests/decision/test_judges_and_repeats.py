import numpy as np
import pytest

from workbench import WorkbenchError, compare, run
from workbench.api.reports import rebuild
from workbench.decision.verdicts import verdict_of
from workbench.experiment.prepare import prepare
from workbench.report.document import to_markdown
from workbench.report.single import sections

from ..support import FINISHED, HOLDOUT, findings_of, loans
from ..tracking.test_tracking import runs_in

FRAME = loans(1500, keep=["vintage", "customer"]).assign(lost=lambda rows: 300 + 10 * (rows.index % 40))
PLAIN = FRAME.drop(columns=["vintage", "customer", "lost"])
SHORT = {"boosting": {"max_rounds": 40}}


@pytest.mark.parametrize(
    ("judge", "tuned_on", "min_gain", "words"),
    [
        ("AUC", "val_auc", 0.003, "changed AUC by"),
        ("capture@.10", "val_capture_at_0.1", 0.005, "catch bad loans among the riskiest 10%"),
        (
            "bad_rate@0.7",
            "val_capture_at_0.3",
            round(PLAIN.bad.mean() / 100, 4),
            "the bad rate at 70% approved",
        ),
    ],
)
def test_the_verdict_and_both_studies_follow_the_judge(judge, tuned_on, min_gain, words):
    found = findings_of(PLAIN, judge=judge, trials=3, holdout=0.3, **SHORT)
    summary, scores = found.summary, found.evaluation.scores
    gain = compare(found.evaluation.sample.y, scores["ks_tuned"].pd, scores["bce"].pd, judge=judge)
    assert summary.gain == gain and summary.verdict == verdict_of(gain, min_gain)
    assert summary.settings["min_gain"] == min_gain and summary.delta_ks == summary.difference(
        "ks_tuned", "bce"
    )
    assert found.trials().score.tolist() == found.trials()[tuned_on].tolist()
    assert words in to_markdown(sections(found)[:1]) and "KS" in to_markdown(sections(found)[:1])


@pytest.mark.parametrize(
    "policy", [{"loss_on_bad": "lost", "incumbent": "today"}, {"loss_on_bad": 500, "approve": 0.7}]
)
def test_profit_is_judged_as_the_report_prices_it_and_its_prices_are_then_fixed(policy, tmp_path):
    frame = PLAIN.assign(lost=FRAME.lost, today=PLAIN.x5) if "incumbent" in policy else PLAIN
    settings = (
        HOLDOUT | SHORT | policy | {"judge": "profit", "margin_on_good": 100, "trials": 2, "out": tmp_path}
    )
    results = run(frame, **settings)
    summary = results.findings.summary
    assert (
        summary.gain == summary.profit.differences["ks_tuned - bce"] and summary.settings["min_gain"] == 0.5
    )
    assert results.trials.score.between(0, 1).all()
    with pytest.raises(WorkbenchError, match="are fixed"):
        rebuild(results.folder, margin_on_good=50)


@pytest.mark.parametrize(
    "settings",
    [{}, {"holdout": 0.3}, {"time": "vintage"}, {"time": "vintage", "outer_folds": 2}, {"group": "customer"}],
)
def test_a_repeat_tests_the_same_rows_with_fresh_draws(settings):
    frame = PLAIN.assign(
        **{name: FRAME[name] for name in ("vintage", "customer") if name in settings.values()}
    )
    first, second, third = prepare(frame, target="bad", repeats=3, **settings).repeats
    rows = [
        np.concatenate([split.held_out for split in repeat]).tolist() for repeat in (first, second, third)
    ]
    assert sorted(rows[0]) == sorted(rows[1]) == sorted(rows[2])
    assert (rows[0] != rows[1] != rows[2]) == ("holdout" not in settings and "time" not in settings)
    draws = [
        {fold.fit.number for split in repeat for fold in split.folds} for repeat in (first, second, third)
    ]
    assert not draws[0] & draws[1] and not draws[1] & draws[2]
    assert all(
        len(split.held_out) and not np.isin(split.held_out, split.development).any() for split in second
    )


def test_cross_fitted_repeats_are_lined_up_row_by_row():
    found = findings_of(PLAIN.assign(today=PLAIN.iloc[:, 1] * 2), repeats=3, incumbent="today", **SHORT)
    first, *later = found.evaluation.repeats
    for repeat in later:
        assert 0.8 < np.corrcoef(first.scores["bce"].pd, repeat.scores["bce"].pd)[0, 1] < 1
        assert (
            np.corrcoef(first.scores["incumbent"].ranking, repeat.scores["incumbent"].ranking)[0, 1] > 0.999
        )
    gains = [one["ks_tuned"] for one in found.summary.by_repeat]
    assert found.summary.gain.estimate == pytest.approx(np.mean([gain.estimate for gain in gains]))
    assert found.summary.gain.half_width < np.mean([gain.half_width for gain in gains])
    assert "in each repeat" in to_markdown(sections(found))


def test_raising_the_repeats_extends_a_finished_experiment_and_its_one_parent(table, finished, copy):
    results = run(table, **FINISHED, out=copy, repeats=2, tags={"condition": "noisy labels"})
    assert results.findings.summary.by_repeat[0]["ks_tuned"] == finished.findings.summary.gain
    assert results.models["bce"].members == finished.models["bce"].members
    runs = runs_in(copy, "loans")[1]
    (parent,) = (one for one in runs if one.data.tags["kind"] == "parent")
    again = [one for one in runs if one.data.tags["split"] == "repeat-2/holdout"]
    assert len(again) == 24 and {one.data.tags["mlflow.parentRunId"] for one in again} == {parent.info.run_id}
    assert sum(one.data.tags["kind"] == "arm" for one in runs) == 5
    assert parent.data.metrics["gain_estimate"] == results.gain["estimate"]
    assert {one.data.tags["condition"] for one in runs} == {"noisy labels"}
    with pytest.warns(UserWarning, match="already reached 2 repeats"):
        assert run(table, **FINISHED, out=copy).summary["evaluations"] == 2
