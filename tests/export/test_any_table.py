"""Load the training file as a user would. The export gives `predict`'s results, or an error or a NULL."""

from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from workbench import WorkbenchError
from workbench.api.predict import predict_file
from workbench.config.settings import FileFormat
from workbench.export.checking import as_csv

from ..support import cli, shipped, trained
from .engines import ENGINES, exported, in_duckdb, in_sqlite

ROWS = 700
LABELS = [
    ["yes", "no"],
    ["Yes", "NO", ""],
    ["t", "f"],
    ["True", "False", "NA"],
    ["PAID", "IN_ARREARS", "Late", "late"],
    ["clerk\t", "trader\n", " driver", "a\r\nb", "\u200bchef"],
    ["under 1\u00a0000", "1\u202f000 to 5\u00a0000", "1,5", "other"],
    ["-05", "7", "012", "0"],
    ["1.00", "2.50", "3", "0.125", ""],
    ["+5", "1e3", ".5", "6."],
    ["0x1F", "0x20", "7"],
    ["10000000000000000", "20000000", "0.00001", "3"],
    ["none", "None", "some", "N/A", "?"],
    ["Köln", "Ko\u0308ln", "İzmir", "ISPARTA", "Straße", "ΟΔΌΣ"],
    ["2020-01-31", "2021-12-01"],
    ["it's", 'a "b"', "a\\b", "100%", "<&>"],
]
NUMBERS = [
    ["0.1", "0.35", "0.7", "1.15", ""],
    ["1", "2", "30", "NA"],
    ["1.5", "2.5", "?", "Missing", "NaN", "null"],
    ["True", "False"],
    ["TRUE", "false", ""],
    [" 12", "007", "1e2", "+3"],
]
NOT_FOR_A_DATABASE = [["13.5%", "2%", "40%"], ["1,200", "15,000.5", "300"], ["$5", "$70", "(3)"]]
TYPED = [
    (True, pa.array([Decimal("11"), Decimal("12.5"), Decimal("-3"), None], pa.decimal128(10, 2))),
    (True, pa.array([0.1, 2.0, 0.7], pa.float32())),
    (True, pa.array([True, False, None])),
    (True, pa.array([3, 40, None, -1], pa.int16())),
    (True, pa.array(["Rent", "OWN ", None]).dictionary_encode()),
    (False, pa.array([Decimal(text) for text in ("0.35", "0.07", "1.15", "0.29")], pa.decimal128(38, 10))),
    (False, pa.array([0.1, 0.35, 0.7, 0.9, None], pa.float32())),
    (False, pa.array([True, False, None])),
    (False, pa.array([1, 2, 250], pa.uint8())),
]
TEXT = [(kinds is LABELS, pa.array(cells)) for kinds in (LABELS, NUMBERS) for cells in kinds]
ARMS = [("bce", "scorecard"), ("bce", "lightgbm"), ("logistic", "lightgbm"), ("bce", "xgboost")]


def table_of(kinds, rng):
    """Every spelling of every column has a risk of its own."""
    y, columns = rng.random(ROWS) < 0.4, {}
    for at, (_, cells) in enumerate(kinds):
        odds = np.exp(np.linspace(-0.8, 0.8, len(cells)))
        good, bad = (rng.choice(len(cells), ROWS, p=side / side.sum()) for side in (odds, 1 / odds))
        columns[f"c{at}"] = cells.take(np.where(y, bad, good))
    labels = [f"c{at}" for at, (is_label, _) in enumerate(kinds) if is_label]
    settings = {"guess": False, "features": list(columns), "categorical": labels, "holdout": 0.1}
    return pa.table(columns | {"bad": y.astype(int)}), settings


def saved(table, path):
    pq.write_table(table, path) if path.suffix == ".parquet" else path.write_bytes(as_csv(table))
    return path


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    @cache
    def made(seed):
        """A training file, its model and `predict`'s results. Each model gets to see every kind of column."""
        rng, folder, (arm, booster) = (
            np.random.default_rng(seed),
            tmp_path_factory.mktemp("case"),
            ARMS[seed // 3],
        )
        order = np.random.default_rng(seed // 3).permutation(len(TEXT))
        kinds = [TYPED, [TEXT[at] for at in order[::2]], [TEXT[at] for at in order[1::2]]][seed % 3]
        table, settings = table_of(kinds, rng)
        file = saved(table, folder / ("loans.parquet" if kinds is TYPED else "loans.csv"))
        model = trained(file, arm, **settings, booster=booster, boosting={"max_rounds": 30}).with_card(
            cutoff_by="rate"
        )
        predict_file(
            model, file, folder / "scored.parquet", FileFormat.of(), reasons=4 if model.scorecard else 0
        )
        return file, model, pd.read_parquet(folder / "scored.parquet").iloc[:, table.num_columns :]

    return made


def loads(file, engine):
    if file.suffix == ".parquet":
        frame = pd.read_parquet(file)
        # Neither SQLite's driver nor JPMML's takes a Decimal.
        frames = [frame.map(lambda cell: float(cell) if isinstance(cell, Decimal) else cell)]
        frames += [frame] if engine == "postgres" else []
    else:
        frames = [pd.read_csv(file), pd.read_csv(file, dtype=str, keep_default_na=False)]
    return [*frames, file] if engine == "duckdb" else frames


def require_same(found, wanted):
    given = found.pd.notna()
    np.testing.assert_allclose(found.pd[given].astype(float), wanted.pd[given], atol=1e-6, rtol=0)
    for name in (name for name in wanted.columns[1:] if not name.endswith("_value")):
        assert found[name][given].fillna("").tolist() == wanted[name][given].fillna("").tolist()
    return given.all()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(3 * len(ARMS)))
def test_the_training_file_scores_as_in_predict_however_it_is_loaded(case, score_in, tmp_path, seed, engine):
    file, model, wanted = case(seed)
    written = exported(model, tmp_path, engine, **({} if engine == "pmml" else {"check": file}))
    complete = [require_same(score_in(written.path, rows), wanted) for rows in loads(file, engine)]
    assert all(complete) or engine == "pmml"  # JPMML refuses a row that has a word where it wants a number.


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("cells", NOT_FOR_A_DATABASE, ids=lambda cells: cells[0])
def test_a_number_that_only_predict_can_read_is_never_taken_for_another(score_in, tmp_path, cells, engine):
    table, settings = table_of([(False, pa.array(cells))], np.random.default_rng(0))
    model = trained(file := saved(table, tmp_path / "loans.csv"), **settings, booster="scorecard")
    path, rows = exported(model, tmp_path, engine).path, pd.read_csv(file)
    if engine == "pmml":
        found = score_in(path, rows)
        assert "errors" in found and ("pd" not in found or not require_same(found, model.score(rows)))
        return
    with pytest.raises(Exception, match=r"no number in c0|Could not convert|invalid input syntax"):
        score_in(path, rows)
    with pytest.raises(WorkbenchError, match=r"The SQL stops on .*loans\.csv"):
        exported(model, tmp_path, engine, check=file)


@pytest.mark.parametrize(
    ("is_label", "cells", "cause"),
    [
        (True, ["1.5", "1.50", "2"], "differ as text"),
        (True, ["yes", "true", "no"], "differ as text"),
        (True, ["31/01/2020", "01/02/2020"], "dates or times"),
        (True, ["9:30", "14:00"], "dates or times"),
        (True, ["A", "B", "#NA"], "loads as a blank"),
        (False, pd.to_timedelta([1, 5, 9], "D"), "durations"),
        (False, ["1.200", "15.000", "300"], "twelve hundred"),
    ],
)
def test_what_a_database_would_load_as_something_else_is_refused(tmp_path, is_label, cells, cause):
    table, settings = table_of([(is_label, pa.array(cells))], np.random.default_rng(0))
    model = trained(table, **settings, decimal=",")
    for name in ("m.sql", "m.pmml"):
        with pytest.raises(WorkbenchError, match=cause):
            model.export(tmp_path / name)


def plain_loans(**renamed):
    table, _ = table_of(
        [TEXT[4], (False, pa.array(range(9))), (False, pa.array(range(7)))], np.random.default_rng(0)
    )
    return table.to_pandas().rename(columns=renamed)


def test_check_finds_a_spelling_that_the_sql_would_miss(tmp_path):
    model = trained(frame := plain_loans(), holdout=0.1)
    model.save(tmp_path / "model")
    frame.to_csv(tmp_path / "good.csv", index=False)
    done = cli("export", "model", "-o", "m.sql", "--dialect", "sqlite", "--check", "good.csv", cwd=tmp_path)
    assert "and the 700 rows of good.csv" in done.stdout
    with pytest.raises(WorkbenchError, match=r"another pd .* in \d+ rows of the DataFrame"):
        model.export(tmp_path / "other.sql", check=frame.replace("PAID", "PAID\t"))
    with pytest.raises(WorkbenchError, match="is the input"):
        model.export(tmp_path / "m.sql", check=tmp_path / "m.test-rows.csv")
    assert not (tmp_path / "other.sql").exists()


def test_a_column_with_a_results_name_is_refused_until_the_table_is_without_it(tmp_path):
    frame = plain_loans(c2="PD")
    model = shipped(frame, incumbent="PD", holdout=0.2)
    for check in (None, frame):
        with pytest.raises(WorkbenchError, match="has the column 'PD'"):
            model.export(tmp_path / "m.sql", check=check)
    renamed = frame.rename(columns={"PD": "old_pd"})
    path = exported(model, tmp_path, "sqlite", check=renamed).path
    np.testing.assert_allclose(in_sqlite(path, renamed).pd, model.predict_pd(frame))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_feature_may_have_a_name_that_starts_with_an_underscore(score_in, tmp_path, engine):
    frame = plain_loans(c0="_score", c1="_total", c2="_points")
    model = trained(frame, booster="scorecard", holdout=0.1)
    assert require_same(score_in(exported(model, tmp_path, engine).path, frame), model.score(frame))


def test_only_the_features_that_are_used_count_towards_a_width(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 900))).add_prefix("x").assign(bad=rng.random(300) < 0.5)
    settings = {"holdout": 0.1, "boosting": {"max_rounds": 5}, "guess": False, "features": list(frame)[:-1]}
    assert trained(frame, **settings).export(tmp_path / "m.sql").path.exists()
    with pytest.raises(WorkbenchError, match="postgres allows 1,664"):
        trained(frame, "logistic", **settings).export(tmp_path / "m.sql")


@pytest.mark.parametrize("booster", ["scorecard", "lightgbm"])
def test_a_cutoff_is_none_of_the_models_pds(tmp_path, booster):
    frame = plain_loans().drop(columns="c2").assign(loss=np.random.default_rng(0).integers(3000, 5000, ROWS))
    model = shipped(frame, booster=booster, holdout=0.3, loss_on_bad=4000, margin_on_good=2200)
    scored = model.score(frame)
    assert np.abs(scored.pd - model.cutoff).min() > 1e-6 and scored.decision.nunique() == 2
    assert require_same(in_duckdb(exported(model, tmp_path, "duckdb").path, frame), scored)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_a_workbooks_dates_are_the_same_labels_once_loaded_as_timestamps(score_in, tmp_path, engine):
    table, settings = table_of(
        [(True, pa.array(pd.date_range("2024-01-31", periods=3).date))], np.random.default_rng(0)
    )
    table.to_pandas().to_excel(file := tmp_path / "loans.xlsx", index=False)
    model, frame = trained(file, **settings, booster="scorecard"), pd.read_excel(file, engine="calamine")
    wanted = model.score(frame.assign(c0=frame.c0.dt.strftime("%Y-%m-%d")))
    assert wanted.pd.nunique() == 3 and model.score(frame).equals(wanted)
    assert require_same(score_in(exported(model, tmp_path, engine).path, frame), wanted)


def test_codes_that_spss_declares_missing_are_refused(tmp_path):
    frame = plain_loans().astype({"c1": float})
    frame.loc[::4, "c1"] = -9
    pyreadstat.write_sav(frame, file := tmp_path / "loans.sav", missing_ranges={"c1": [-9]})
    with pytest.raises(WorkbenchError, match="declares missing"):
        trained(file, holdout=0.1).export(tmp_path / "m.sql")
