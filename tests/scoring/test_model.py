import json
from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb

from workbench import FeedWarning, WorkbenchError, load_model
from workbench.data.profiles import profile_of
from workbench.scoring.features import Feature
from workbench.scoring.feed import FeedCheck

from ..support import BOOSTERS, loans, trained

RISK = 'income [€], "net": {a}'
NEW = loans(200, seed=5)


@pytest.fixture(scope="module")
def models():
    return {booster: trained(loans(6000), holdout=0.1, booster=booster) for booster in BOOSTERS}


@pytest.mark.filterwarnings("ignore::workbench.FeedWarning")
@pytest.mark.parametrize(("column", "cell"), [(RISK, None), ("c1", "never seen")])
def test_a_gap_that_training_never_had_is_scored_neutrally(models, column, cell):
    for model in models.values():
        row = NEW.iloc[0]
        over_all_values = model.predict_margin(NEW.assign(**row.drop(column).to_dict()), force=True)
        assert model.predict_margin(row.to_dict() | {column: cell}) == pytest.approx(
            over_all_values.mean(), abs=0.25 * over_all_values.std()
        )


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [
        (RISK, None, "blank in 200 of 200"),
        ("x7", -999, "far out of range in 200"),
        ("c1", "48", "never saw in 200"),
    ],
)
def test_a_broken_feed_is_refused_but_a_single_row_always_scores(models, column, cell, words):
    model, broken = models["lightgbm"], NEW.assign(**{column: cell})
    with pytest.raises(WorkbenchError, match=f"{words}.*force=True"):
        model.predict_proba(broken)
    assert [finding.column for finding in model.check(broken) if finding.broken] == [column]
    assert np.isfinite(model.predict_pd(broken, force=True)).all()
    assert not any(finding.broken for finding in model.check(broken[:1]))


@pytest.mark.parametrize("factor", [12, 1 / 12])
def test_a_column_in_another_unit_is_refused_even_within_its_range(factor):
    rng = np.random.default_rng(0)
    income = np.exp(11 + 0.4 * rng.standard_t(3, 6000))
    contacted = np.where(rng.random(6000) < 0.3, rng.integers(1, 30, 6000), 999)
    matrix = np.column_stack([income, contacted]).astype(np.float32)
    plain = [Feature(name) for name in ("income", "contacted")]
    feed = FeedCheck(
        [
            replace(one, profile=profile_of(one, own, own > 0, None))
            for one, own in zip(plain, matrix.T, strict=True)
        ]
    )

    def refused(rows):
        return [str(finding) for finding in feed.findings(feed.count(rows), len(rows), {}) if finding.broken]

    rescaled = matrix * [factor, 1]
    assert np.mean((rescaled[:, 0] > income.min()) & (rescaled[:, 0] < income.max())) > 0.95
    (message,) = refused(rescaled)
    assert "'income'" in message and "another unit" in message
    richest_fifth, one_applicant = matrix[income > np.quantile(income, 0.8)], rescaled[[0] * 100]
    assert not any(map(refused, (matrix, matrix * [1.5, 1], richest_fifth, one_applicant)))


def test_a_legitimate_batch_scores(models):
    model, thin_files, new_branch = models["lightgbm"], NEW.assign(x4=None), NEW.assign(c1="G")
    for batch in (thin_files, new_branch, NEW[:5].assign(x5=None, c1=list("VWXYZ"))):
        with pytest.warns(FeedWarning):
            assert np.isfinite(model.predict_pd(batch)).all()
    with pytest.raises(WorkbenchError, match="never saw"):
        model.predict_pd(NEW.assign(c1="class " + NEW.c1))


@pytest.mark.parametrize("seed", range(3))
def test_a_few_chance_blanks_do_not_decide_how_a_blank_scores(seed):
    frame = loans(3000, seed=seed)
    frame.loc[frame.sample(12, random_state=seed).index, RISK] = None
    model, new = trained(frame, holdout=0.1), loans(3000, seed=9)
    margins = [model.predict_margin(rows, force=True) for rows in (new, new.assign(**{RISK: None}))]
    assert margins[1].mean() == pytest.approx(margins[0].mean(), abs=0.1)
    parts = model.contributions(new.assign(**{RISK: None}), force=True)
    np.testing.assert_allclose(parts.sum(axis=1), margins[1], atol=1e-6)


def test_a_few_blanks_that_are_nearly_all_bad_are_learnt():
    frame = loans(3000)
    frame.loc[frame.query("bad == 1").index[:40], RISK] = None
    assert not trained(frame, holdout=0.1, keep=RISK).features[0].profile.stand_ins


def test_a_smaller_share_is_counted_and_usual_blanks_are_not(models):
    model = models["lightgbm"]
    assert NEW.x4.isna().any() and model.check(NEW) == []
    with pytest.warns(FeedWarning, match="'x5' is blank in 20 of 200 rows"):
        model.predict_pd(NEW.assign(x5=NEW.x5.mask(NEW.index < 20)))


def test_a_profile_holds_the_range_the_blanks_and_the_distribution(models):
    (feature,), column = (f for f in models["xgboost"].features if f.name == "x4"), loans(6000).x4
    assert feature.profile.blank == pytest.approx(column.isna().mean(), abs=0.01)
    assert (
        column.min() - 1e-6
        <= feature.profile.low
        < feature.profile.edges[0]
        < feature.profile.high
        <= column.max() + 1e-6
    )
    assert feature.profile.shares == pytest.approx([(1 - feature.profile.blank) / 10] * 10, abs=0.002)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_a_cut_or_altered_file_is_refused_before_any_loader_sees_it(models, booster, tmp_path):
    models[booster].save(tmp_path)
    for file in (tmp_path / "model.json", next(tmp_path.glob("booster-0.*"))):
        whole = file.read_bytes()
        for damaged in (b"", whole[: len(whole) // 2], whole.replace(b"5", b"6")):
            file.write_bytes(damaged)
            with pytest.raises(WorkbenchError, match=r"is damaged.*workbench report"):
                load_model(tmp_path)
        file.write_bytes(whole.replace(b"\n", b"\r\n"))  # As a checkout on Windows may leave it.
        np.testing.assert_array_equal(load_model(tmp_path).predict_pd(NEW), models[booster].predict_pd(NEW))


def test_the_exported_boosters_name_their_features(models):
    names = lgb.Booster(model_str=models["lightgbm"].members[0].text).feature_name()
    assert (
        names == xgb.Booster(model_file=bytearray(models["xgboost"].members[0].text.encode())).feature_names
    )
    assert names[:2] == ["income_€_net_a_", "年龄"] and names[3:] == [
        "x4",
        "x5",
        "x6",
        "x7",
        "x8",
        "c1",
        "region",
    ]


def test_the_documented_steps_score_without_this_package(tmp_path):
    frame = loans(3000)[["x7", "c1", "bad"]]
    (model := trained(frame, holdout=0.1, boosting={"max_levels": 2})).save(tmp_path)
    about, outputs = json.loads((tmp_path / "model.json").read_text()), []
    for name, rates in zip(about["booster_files"], about["rates"], strict=True):
        labels = [rates["c1"][about["features"][1]["levels"].index(label)] for label in frame.c1]
        outputs.append(
            lgb.Booster(model_file=tmp_path / name).predict(np.float32([frame.x7, labels]).T, raw_score=True)
        )
    np.testing.assert_allclose(about["start_margin"] + np.mean(outputs, axis=0), model.predict_margin(frame))
