import numpy as np
import pytest
from fairlearn.metrics import MetricFrame, selection_rate

from workbench import WorkbenchError, backtest, ks_statistic, run
from workbench.data.groups import names_an_attribute
from workbench.evaluation.fairness import groups_of
from workbench.evaluation.sample import Population, Score
from workbench.evaluation.slices import grouped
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
            results.model, FRAME[FRAME.age > 34], **outcomes, out=tmp_path, name=f"later{len(outcomes)}"
        )
        assert later.summary["fairness"]["sex"]["M"]["ratio"] == pytest.approx(groups["M"]["ratio"], abs=0.06)
        assert "fairness" in [flag["kind"] for flag in later.flags]
        assert list(later.summary["fairness"]["age"]) == list(results.summary["fairness"]["age"])[1:]


def by_group(labels, pd, cutoff=0.7, **columns):
    population = Population(size=len(pd), protected={"": labels.astype(object)}, **columns)
    return groups_of(population, Score.of_pd(pd, cutoff))[""]


@pytest.mark.parametrize(("rows", "copies"), [(70, 1), (300, 1), (2000, 1), (300, 8)])
def test_groups_drawn_by_lot_are_seldom_flagged(rows, copies):
    rng, findings, each = np.random.default_rng(2), [], np.repeat(np.arange(rows), copies)
    for _ in range(150):
        labels = rng.choice([*"abcdefghijk", ""], rows, p=rng.dirichlet(np.ones(12)))
        groups = by_group(
            labels[each], rng.random(rows)[each], 0.5, borrower=each, weight=rng.lognormal(0, 0.5, rows)[each]
        )
        findings.append({group.finding for group in groups.values()})
    assert np.mean(["confirmed" in found for found in findings]) <= 0.03
    assert np.mean(["cannot_tell" in found for found in findings]) > 0.5


def test_blanks_set_no_standard_and_a_real_gap_is_confirmed():
    rng = np.random.default_rng(3)
    labels = rng.choice(["F", "M", "X", ""], 3000, p=[0.44, 0.44, 0.08, 0.04])
    groups = by_group(labels, rng.random(3000) * np.select([labels == "", labels == "X"], [0.1, 1 / 0.65], 1))
    assert {groups["F"].finding, groups["M"].finding} == {"standard", None}
    assert (groups["X"].finding, groups["(missing)"].finding) == ("confirmed", None)


def test_the_ratios_interval_covers():
    rng, covered = np.random.default_rng(1), []
    for _ in range(400):
        small = rng.random(800) < 0.15
        pd = rng.random(800) * np.where(small, 1.5, 1)
        group = by_group(np.where(small, "b", "a"), pd)["b"]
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
    assert len(set(prepare(FRAME, target="bad", segment="age").dataset.slices["segment"])) == 5
    labels = prepare(FRAME, target="bad", segment="age", categorical="age").dataset.slices["segment"]
    members = grouped(Population(size=len(labels)), labels)
    assert len(members) == 31 and sum(map(len, members.values())) == len(FRAME)
    with pytest.raises(WorkbenchError, match="neither kept"):
        prepare(FRAME, target="bad", protected="sex", keep="sex")


def test_a_test_file_may_have_a_label_that_training_lacks():
    frame = loans(1500).assign(side=np.resize(["a", "b"], 1500))
    test = frame[1000:].assign(c1="new")
    assert "c1" in prepare(frame[:1000], target="bad", test=test, protected="side").dataset.stand_ins["side"]
