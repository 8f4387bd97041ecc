"""A row's PD is the same alone, in any batch, in any order and in any format; or else the file is refused."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from workbench import WorkbenchError, load_model
from workbench.api.predict import predict_file
from workbench.config.settings import FileFormat

from ..support import findings_of, loans, trained

HOMES = {0: "Rent", 1: "Own", 2: "Family"}
TYPOS = ["950,50", "950.50", "1.234", "1,234", "12%", "JPY 5", "n.a.", "1.234,5"]


def book(rows, seed):
    frame, rng = loans(rows, seed=seed), np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "rating": pd.cut(frame.x7, [-99, -5, 5, 99], labels=["Good", "Average", "Poor"]).astype(str),
            "balance": np.exp(9 + frame["年龄"]).round().mask(frame.x8 > 1, 999_999_998 + frame.index % 2),
            "ratio": (frame.iloc[:, 1] + 4).round(3),
            "debt": np.exp(7 + frame.x4).round(2),
            "home": rng.choice(list(HOMES.values()), rows, p=[0.5, 0.4, 0.1]),
            "bad": frame.bad,
        }
    )


def grouped(frame, mark):
    """With separators between the thousands of the balance, as a spreadsheet shows it."""
    return frame.assign(balance=frame.balance.map("{:,.0f}".format).str.replace(",", mark))


def write_spss(frame, path):
    values = frame.assign(home=frame.home.map({label: value for value, label in HOMES.items()}))
    pyreadstat.write_sav(values, path, variable_value_labels={"home": HOMES})


FORMATS = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "grouped.csv": lambda frame, path: grouped(frame, ",").to_csv(path, index=False),
    "grouped.tsv": lambda frame, path: grouped(frame, ",").to_csv(path, index=False, sep="\t"),
    "points.csv": lambda frame, path: grouped(frame, ",").to_csv(path, index=False, sep=";"),
    "german.csv": lambda frame, path: grouped(frame, ".").to_csv(path, index=False, sep=";", decimal=","),
    "a.parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.sav": write_spss,
}


@pytest.fixture(scope="module", params=["plain.csv", "german.csv", "a.sav"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    FORMATS[request.param](book(2000, 0), folder / request.param)
    model = trained(folder / request.param, "logistic", holdout=0.1)
    model.save(folder)
    return model, folder


def scored(folder, path):
    predict_file(load_model(folder), path, path.with_name("scored.parquet"), FileFormat(), force=True)
    return pd.read_parquet(path.with_name("scored.parquet")).pd.to_numpy()


@pytest.mark.parametrize("name", FORMATS)
def test_every_row_of_any_batch_gets_its_own_pd(model, name, tmp_path):
    (model, folder), rng, new = model, np.random.default_rng(0), book(200, 1).drop(columns="bad")
    expected = np.array([model.predict_pd(row, force=True)[0] for _, row in new.iterrows()])
    for size in (1, 1, 1, 2, 2, 3, 5, 8, 40, 200):
        rows = rng.permutation(200)[:size]
        FORMATS[name](new.iloc[rows], tmp_path / name)
        np.testing.assert_allclose(scored(folder, tmp_path / name), expected[rows], rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", [name for name in FORMATS if name.endswith("sv")])
def test_a_mistyped_cell_changes_no_other_row(model, name, tmp_path):
    (model, folder), rng, new = model, np.random.default_rng(1), book(200, 1).drop(columns="bad")
    delimiter = {"grouped.tsv": "\t", "points.csv": ";", "german.csv": ";"}.get(name, ",")
    refused = 0
    for typo in TYPOS * 3:
        batch = new.sample(rng.integers(2, 12), random_state=rng)
        FORMATS[name](batch, tmp_path / name)
        cells = pd.read_csv(tmp_path / name, sep=delimiter, dtype=str)
        cells.loc[0, rng.choice(["balance", "ratio", "debt"])] = typo
        cells.to_csv(tmp_path / name, sep=delimiter, index=False)
        try:
            pds = scored(folder, tmp_path / name)
        except WorkbenchError as error:
            refused += 1
            assert "in data row" in str(error)
        else:
            np.testing.assert_allclose(pds[1:], model.predict_pd(batch, force=True)[1:], rtol=0, atol=1e-12)
    assert 0 < refused < 3 * len(TYPOS)


def test_only_a_line_that_cannot_be_a_loan_is_a_footer(model, tmp_path):
    table, file = "rating,balance,ratio,debt,home\nGood,5000,4,900,Own\n", tmp_path / "a.csv"
    for last, rows in (
        ("Average,700,3,800,Rent", 2),
        ("Average,,,,", 2),
        ("Total,5000,,900,", 1),
        ("End of file", 1),
    ):
        file.write_text(table + last)
        assert len(scored(model[1], file)) == rows
    file.write_text(table + "Average,70")
    with pytest.raises(WorkbenchError, match="cut short"):
        scored(model[1], file)


def test_no_cell_of_a_footer_or_of_a_rare_status_is_stored(tmp_path):
    frame = book(1000, 0).astype({"bad": object})
    frame.loc[7, "bad"] = "Jo Example"
    (tmp_path / "a.csv").write_text(frame.to_csv(index=False) + "Prepared by Jo Example\n")
    manifest = findings_of(tmp_path / "a.csv", bad=1, good=0).manifest
    assert len(manifest.data.notes) == 2 and "example" not in manifest.model_dump_json().casefold()
