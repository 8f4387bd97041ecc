"""Every kind of model, in every engine, against `predict`."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot

from workbench import WorkbenchError, load_model
from workbench.api.predict import predict_file
from workbench.config.settings import FileFormat
from workbench.export import checking
from workbench.scoring.card import ReasonRules

from ..store.test_formats import unpacked
from ..support import cli, loans, trained
from .engines import ENGINES, TABLE, exported, in_sqlite

MODELS = {
    "lightgbm": ("bce", {}),
    "xgboost": ("ks_default", {"booster": "xgboost"}),
    "logistic": ("logistic", {}),
    "scorecard": ("bce", {"booster": "scorecard"}),
}
TOWNS = ["Köln", "O'Hare", 'the "Bay"', "Straße", "Москва Южная", "ΟΔΌΣ", "a\\b", "100%", *"ABCDEFGHIJKL"]


@cache
def portfolio():
    """Codes, blanks, rates, whole-number labels and awkward text, each of which matters to the outcome."""
    rng, frame = np.random.default_rng(0), loans(4000).drop(columns=["loan_id", "x6"])

    def risky(safe, unsafe):
        return np.where(
            rng.random(4000) < np.where(frame.bad, 0.6, 0.3), rng.choice(unsafe, 4000), rng.choice(safe, 4000)
        )

    return frame.assign(
        **{"l'été": risky(TOWNS[::2], TOWNS[1::2]), "branch": risky(["007", "0", "12"], ["031", "5"])},
        months=np.where(rng.random(4000) < 0.8, rng.integers(400, size=4000), risky([-7, 999999998], [-8])),
        opened=20_230_000 + risky(range(100, 140), range(140, 170)),
        x5=frame.x5.mask(frame.index % 9 == 0, -99999),
        owner=risky([True], [False]),
    )


@cache
def model_of(kind):
    if kind == "worded":
        model = model_of("scorecard")
        reasons = {"wording": dict.fromkeys(["months", "branch"], "It's <late>"), "exclude": ["opened"]}
        return model.with_card(reasons=ReasonRules(**reasons))
    arm, settings = MODELS[kind]
    reading = {
        "categorical": "branch",
        "missing": {"x5": [-99999], "months": [-7, -8, 999999998]},
        "keep": "opened",
    }
    return trained(portfolio(), arm, holdout=0.1, **reading, **settings)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", [*MODELS, "worded"])
def test_an_export_gives_what_predict_gives(score_in, tmp_path, kind, engine):
    model = model_of(kind).with_card(cutoff_by="rate", grades={"A'1": 0.03, "<B>": 0.2, "C": 1.0})
    written = exported(model, tmp_path, engine)
    labels = {feature.name: str for feature in model.features if feature.levels is not None}
    made_up = pd.read_csv(written.test_rows, dtype=labels)
    real = portfolio()[:300].astype(labels)
    rows = pd.concat([made_up, real], ignore_index=True)[[feature.name for feature in model.features]]
    assert {"l'été", "branch", "months", "opened"} <= set(rows)

    rows.to_parquet(tmp_path / "rows.parquet")
    paths = (tmp_path / name for name in ("rows.parquet", "scored.parquet"))
    predict_file(model, *paths, FileFormat.of(), reasons=4 if model.scorecard else 0, force=True)
    wanted, found = pd.read_parquet(tmp_path / "scored.parquet"), score_in(written.path, rows)
    np.testing.assert_allclose(found.pd.astype(float), wanted.pd, atol=1e-6, rtol=0)
    np.testing.assert_allclose(made_up.expected_pd, wanted.pd[: len(made_up)], atol=1e-12)
    results = [name for name in wanted.columns[len(rows.columns) :] if not name.endswith("_value")]
    for name in results[1:]:
        assert found[name].fillna("").tolist() == wanted[name].fillna("").tolist()
    assert engine == "pmml" or list(found) == [*rows, *results]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_labels_may_be_stored_as_numbers_and_switches(score_in, tmp_path, engine):
    rows, model = portfolio()[:200].astype({"branch": float}), model_of("scorecard")
    rows = (
        rows.astype({"owner": float}) if "owner" not in [f.name for f in model.features if f.levels] else rows
    )
    found = score_in(model.export(tmp_path / "m.sql", engine, TABLE).path, rows)
    np.testing.assert_allclose(found.pd.astype(float), model.predict_pd(rows), atol=1e-9)


@pytest.mark.parametrize("dialect", ["mysql", "snowflake", "bigquery", "oracle"])
def test_other_dialects_parse_and_say_that_they_were_not_run(tmp_path, dialect):
    written = model_of("scorecard").export(tmp_path / "m.sql", dialect)
    assert (
        sqlglot.parse_one(written.path.read_text("utf-8"), dialect)
        and f"for {dialect} was not run" in written.checked
    )


def test_sql_that_errs_is_never_written(tmp_path, monkeypatch):
    right = checking.to_sql
    monkeypatch.setattr(checking, "to_sql", lambda *arguments: right(*arguments).replace(" < ", " <= "))
    with pytest.raises(WorkbenchError, match="nothing was written"):
        model_of("scorecard").export(tmp_path / "m.sql")
    assert not list(tmp_path.iterdir())


def test_stored_models_are_exported_exactly_or_refused(tmp_path):
    rows = unpacked(1, tmp_path / "1")
    for booster in ("lightgbm", "xgboost"):
        model = load_model(tmp_path / "1" / booster)
        found = in_sqlite(model.export(tmp_path / "m.sql", "sqlite", TABLE).path, rows)
        np.testing.assert_allclose(found.pd, model.predict_pd(rows, force=True), atol=1e-6)
    unpacked(2, tmp_path / "2")
    done = cli("export", next((tmp_path / "2").rglob("MLmodel")).parent, "-o", tmp_path / "2.sql")
    assert done.returncode == 1 and "Train it again" in done.stderr and not (tmp_path / "2.sql").exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["m.txt"], ".sql or .pmml"),
        (["m.sql", "postgress"], "postgres"),
        (["m.pmml", "duckdb"], "do nothing"),
        (["m.sql", "tsql"], "tsql cannot express"),
        (["m.sql", "postgres", "t" * 64], "a name of 63 bytes"),
    ],
)
def test_wrong_options_are_named(tmp_path, arguments, named):
    with pytest.raises(WorkbenchError, match=named):
        model_of("scorecard").export(tmp_path / arguments[0], *arguments[1:])
