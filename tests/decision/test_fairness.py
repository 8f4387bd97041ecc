import numpy as np
import pytest
from fairlearn.metrics import MetricFrame, selection_rate

from workbench import WorkbenchError, backtest, ks_statistic, run
from workbench.data.groups import names_an_attribute
from workbench.decision.fairness import groups_of
from workbench.decision.portfolio import grouped
from workbench.experiment.prepare import prepare

from ..support import QUICK, findings_of, loans

RNG = np.random.default_rng(0)
FRAME = loans(4000)
FRAME = FRAME.assign(
    sex=np.where(FRAME["年龄"].fillna(0) + FRAME.bad + 0.7 * RNG.normal(size=4000) > 0.3, "M", "F"),
    age=RNG.integers(18, 75, 4000),
    w=RNG.integers(1, 4, 4000),
)


def test_the_figures_are_fairlearns_and_the_column_is_no_feature(tmp_path):
    results = run(
        FRAME,
        **QUICK | {"trials": 1},
        holdout=0.5,
        protected=["sex", "age"],
        weight="w",
        approve=0.6,
        out=tmp_path,
    )
    own, groups = results.scores.query("arm == @results.recommended"), results.summary["fairness"]["sex"]
    theirs = MetricFrame(
        metrics=selection_rate,
        y_true=own.y,
        y_pred=own.pd <= results.model.cutoff,
        sensitive_features=FRAME.sex[own.row].to_numpy(),
        sample_params={"sample_weight": own.weight},
    )
    assert {name: group["approved"] for name, group in groups.items()} == pytest.approx(
        theirs.by_group.to_dict()
    )
    assert groups["M"]["ratio_low"] < groups["M"]["ratio"] == pytest.approx(theirs.ratio())
    men = own[FRAME.sex[own.row].to_numpy() == "M"]
    assert groups["M"]["ks"] == pytest.approx(ks_statistic(men.y, men.pd, men.weight))
    assert [flag["columns"] for flag in results.flags if flag["kind"] in ("fairness", "protected")] == [
        ["sex"]
    ]
    assert all({"sex", "age"}.isdisjoint(f.name for f in model.features) for model in results.models.values())
    assert list(results.summary["fairness"]["age"]) == [
        "below 30",
        "30 to below 40",
        "40 to below 50",
        "50 to below 60",
        "60 and over",
    ]
    assert "by telling one group from the rest: 年龄" in results.report.read_text("utf-8")
    assert set(results.summary["fairness_by_arm"]["sex"]) >= set(results.arms.index)
    for outcomes in ({"target": "bad"}, {}):
        later = backtest(
            results.model, FRAME, **outcomes, protected="sex", out=tmp_path, name=f"later{len(outcomes)}"
        )
        assert later.summary["fairness"]["sex"]["M"]["ratio"] == pytest.approx(groups["M"]["ratio"], abs=0.06)
        assert "fairness" in [flag["kind"] for flag in later.flags]


def test_the_ratios_interval_covers():
    rng, covered = np.random.default_rng(1), []
    for _ in range(400):
        small = rng.random(800) < 0.15
        pd = rng.random(800) * np.where(small, 1.5, 1)
        group = groups_of(np.where(small, "b", "a").astype(object), None, pd, None, None, 0.7)["b"]
        covered.append(group.ratio_low <= 1 / 1.5 <= group.ratio_high)
    assert 0.93 <= np.mean(covered) <= 0.985


def test_a_feature_that_names_an_attribute_is_flagged():
    (flag,) = (flag for flag in findings_of(FRAME, holdout=0.25).summary.flags if flag.kind == "protected")
    assert "--protected sex" in flag.option
    assert all(
        map(
            names_an_attribute,
            ["SEX", "MARRIAGE", "applicantAge", "Marital Status", "age_years", "CODE_GENDER"],
        )
    )
    assert not any(
        map(names_an_attribute, ["account_age", "mortgage", "status", "Essex", "vehicle age", "stage"])
    )


def test_a_segment_is_banded_or_pooled_and_no_row_is_left_out():
    assert len(set(prepare(FRAME, target="bad", segment="age").dataset.segment)) == 5
    labels = prepare(FRAME, target="bad", segment="age", categorical="age").dataset.segment
    members = grouped(labels, None)
    assert len(members) == 31 and sum(map(len, members.values())) == len(FRAME)
    with pytest.raises(WorkbenchError, match="neither kept"):
        prepare(FRAME, target="bad", protected="sex", keep="sex")
