"""Special codes, and what a statistical package's file says of its values."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.special import expit

from workbench import WorkbenchError, backtest
from workbench.api.inspection import inspect
from workbench.config.settings import Reading
from workbench.data.load import load_dataset
from workbench.experiment.prepare import prepare

from ..support import findings_of, trained

RNG = np.random.default_rng(0)
ROWS = 3000
SCORE = RNG.normal(680, 60, ROWS).round()
WHICH = RNG.choice(4, ROWS, p=[0.7, 0.1, 0.1, 0.1])
RISK = np.choose(WHICH, [expit(-1.5 - (SCORE - 680) / 60), 0.05, 0.3, 0.6])
BOOK = pd.DataFrame({"other": RNG.normal(size=ROWS).round(3), "bad": (RNG.random(ROWS) < RISK).astype(int)})


def coded(*codes):
    return BOOK.assign(score=np.choose(WHICH, [SCORE, *codes]))


def read(data, **settings):
    return load_dataset(data, Reading.of(**{"target": "bad"} | settings))


@pytest.mark.parametrize("missing", [(), (999_999_997, 999_999_998, 999_999_999)])
def test_codes_are_told_apart_before_rounding(missing):
    long, short = coded(999_999_997, 999_999_998, 999_999_999), coded(9997, 9998, 9999)
    model = trained(long, holdout=0.1, missing=missing)
    assert np.array_equal(model.predict_pd(long), trained(short, holdout=0.1).predict_pd(short))
    assert model.predict_pd(long.iloc[WHICH.argmax()]) == model.predict_pd(long)[WHICH.argmax()]


def test_a_lone_code_is_found_and_escapes_a_monotone_constraint():
    lone = coded(SCORE, SCORE, 9999)[WHICH % 3 == 0]
    model = trained(lone, holdout=0.1, boosting={"monotone": {"score": -1}})
    assert model.predict_pd(lone.query("score == 9999")).mean() == pytest.approx(0.6, abs=0.08)
    days_late = BOOK.assign(days=RNG.choice([0, 1, 2, 5, 10, 15, 30, 90], ROWS))
    assert read(days_late).features[1].codes == []


@pytest.mark.parametrize("code", [-7, -1, 9999])
def test_outcomes_have_no_say_in_what_is_a_code(code):
    frame = coded(SCORE, SCORE, code)
    for outcomes in (frame.bad, RNG.permutation(frame.bad), frame.bad.mask(WHICH == 3, frame.index % 3 == 0)):
        assert read(frame.assign(bad=np.asarray(outcomes, int))).features[1].codes == [code]


@pytest.mark.parametrize("rows", [3000, 200_000])
def test_negative_amounts_that_run_into_the_others_are_no_codes(rows):
    days = (RNG.exponential(9, rows) - 3).round()
    frame = pd.DataFrame({"days": days, "bad": RNG.random(rows) < expit(-2 + days / 8)})
    assert read(frame).features[0].codes == []
    never = frame.assign(days=np.where(frame.index % 3, days + 3, -1))
    assert read(never).features[0].codes == [-1]


def test_the_incumbents_codes_are_ranked_by_their_own_bad_rates():
    findings = findings_of(coded(9997, 9998, 9999), incumbent="score")
    truth = findings_of(BOOK.assign(risk=RISK), incumbent="risk")
    assert findings.summary.arms["incumbent"]["ks"] == pytest.approx(
        truth.summary.arms["incumbent"]["ks"], abs=0.02
    )


def test_a_files_own_missing_codes_count(tmp_path):
    pyreadstat.write_sav(coded(1, 2, 3), tmp_path / "a.sav", missing_ranges={"score": [{"lo": 1, "hi": 3}]})
    tagged = coded(1, 2, 3).astype({"score": object}).replace({"score": {1: "a", 2: "b", 3: "c"}})
    pyreadstat.write_dta(tagged, tmp_path / "a.dta", missing_user_values={"score": ["a", "b", "c"]})
    datasets = [read(source) for source in (coded(-9, -8, -7), tmp_path / "a.sav", tmp_path / "a.dta")]
    assert [list(own.features[1].codes) for own in datasets] == [[-9, -8, -7], [1, 2, 3], [".a", ".b", ".c"]]
    assert all(np.array_equal(own.matrix, datasets[0].matrix) for own in datasets)


def test_a_files_own_labels_say_which_outcome_is_bad(tmp_path):
    reversed_book = coded(-9, -8, -7).assign(bad=1 - BOOK.bad)

    def saved(zero, one):
        pyreadstat.write_sav(
            reversed_book, tmp_path / "a.sav", variable_value_labels={"bad": {0: zero, 1: one}}
        )
        return tmp_path / "a.sav"

    for labels, settings in (("Bad Good", {}), ("Bad Good", {"bad": "Bad"}), ("X Y", {"bad": 0})):
        assert np.array_equal(read(saved(*labels.split()), **settings).y, BOOK.bad)
    assert np.array_equal(read(saved("Default", "No default")).y, BOOK.bad)
    with pytest.raises(WorkbenchError, match="Say which is bad"):
        read(saved("Ausfall", "kein Ausfall"))
    model = trained(saved("Bad", "Good"), holdout=0.1)
    assert backtest(model, reversed_book, target="bad", out=tmp_path).bad == BOOK.bad.sum()


def test_a_parquet_folder_has_the_columns_of_all_its_files(tmp_path):
    BOOK[:1000].to_parquet(tmp_path / "2022.parquet", index=False)
    coded(-9, -8, -7)[1000:].to_parquet(tmp_path / "2023.parquet", index=False)
    described = read(tmp_path).describe()
    assert described.missing == {"score": 1000} and "Only some files have 'score'" in described.notes[0]


def test_a_run_from_the_written_decisions_reads_the_same_and_guesses_nothing(tmp_path):
    frame = coded(-9, -8, -7).assign(
        customer_id=np.arange(ROWS) // 2 + 5000,
        opened=(pd.Timestamp("2022-01-01") + pd.to_timedelta(np.arange(ROWS) // 5, "D")).strftime("%d/%m/%Y"),
        **{'a "b"\n# c': RNG.choice(["x", "y"], ROWS), "note\nx = 1": "same"},
    )
    frame.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    file = tmp_path / "plans" / "a.toml"
    dataset, _, _ = inspect(str(tmp_path / "a.csv"), {"target": "bad", "time": "opened"}, file)
    again = prepare(file).dataset
    assert (again.fingerprint, again.features) == (
        dataset.fingerprint,
        dataset.features,
    ) and again.group is not None
    file.write_text("".join(line for line in file.read_text().splitlines(True) if not line.startswith("#")))
    edited = prepare(file, codes={"score": []}, borrower=[]).dataset
    assert edited.group is None and not edited.features[1].codes
    with pytest.raises(WorkbenchError, match="exists already"):
        inspect(str(tmp_path / "a.csv"), {"target": "bad"}, file)
