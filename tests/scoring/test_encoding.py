"""A value reaches the booster as it did in training, or is refused."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from workbench import KSFocusedClassifier, WorkbenchError, load_model
from workbench.api.predict import predict_file
from workbench.config.settings import FileFormat
from workbench.data.columns import Column, decide, with_codes
from workbench.data.decimals import Marks
from workbench.data.profiles import profile_of
from workbench.scoring.encoder import Dialect, Encoder, encode_plain_row
from workbench.scoring.features import Feature
from workbench.scoring.frames import table_from_frame


def encoded(training, scoring, mark=None):
    seen, new = (table_from_frame(pd.DataFrame(columns)) for columns in (training, scoring))
    marks, features = Marks.of(seen.columns, Dialect()), []
    for column in map(Column, seen.column_names, seen.columns):
        feature, values = with_codes(*decide(column, marks), column)
        features.append(
            replace(feature, profile=profile_of(feature, values, np.zeros(len(values), bool), None))
        )
    return Encoder(features, Dialect(mark)).encode(new).tolist()


def test_an_extra_column_has_no_say_in_the_decimal_mark():
    assert encoded({"a": ["8.5%"]}, {"a": ["8.125%"], "products": ["1,2"]}) == [[8.125]]


def test_an_ambiguous_cell_is_settled_by_its_column_and_never_by_other_rows():
    training = {"rate": ["13,5"], "income": ["66.557"], "debt": ["4.100,25"]}
    assert encoded(training, training) == [[13.5, 66_557, 4100.25]]
    assert encoded(training, {"rate": ["1,125"], "income": ["66.125"], "debt": ["7"]}) == [[1.125, 66_125, 7]]
    assert encoded(training, {"rate": ["2"], "income": ["7"], "debt": ["1.250"]}, mark=",") == [[2, 7, 1250]]
    with pytest.raises(WorkbenchError, match=r"'debt' is ambiguous: '1.250' in data row 2"):
        encoded(training, {"rate": ["2", "2"], "income": ["7", "7"], "debt": ["1.5", "1.250"]})


@pytest.mark.parametrize("mark", [".", ",", None])
def test_one_mistyped_cell_is_refused_by_its_place(mark):
    with pytest.raises(WorkbenchError, match="'950,50' in data row 3 of column 'a'"):
        encoded({"a": [41_000, 950]}, {"a": ["41,930", "28,560", "950,50"]}, mark)


def test_a_column_keeps_to_one_currency():
    assert encoded({"a": ["$5", "$ -"]}, {"a": ["USD 7", "8", " $ -  "]}) == [[7], [8], [0]]
    with pytest.raises(WorkbenchError, match="is in USD, but 'JPY 621000' in data row 1"):
        encoded({"a": ["$5"]}, {"a": ["JPY 621000"]})
    with pytest.raises(WorkbenchError, match="is in JPY, but 'USD 4570' in data row 2"):
        encoded({"a": [5]}, {"a": ["JPY 621000", "USD 4570"]})
    with pytest.raises(WorkbenchError, match="mixes currencies: JPY in data row 1 and USD in data row 2"):
        encoded({"a": ["JPY 621000", "USD 4570"]}, {"a": [1]})


def test_percentages_and_fractions_are_never_mixed():
    percent, fraction = {"a": ["13.5%", "40%", "120%"]}, {"a": [0.135, 0.4, 1.2]}
    assert encoded(percent, {"a": [13.5, 0]}) == [[13.5], [0]]
    for training, scoring in (
        (percent, fraction),
        (fraction, percent),
        (percent, {"a": ["13%", "9%", "0.4"]}),
    ):
        with pytest.raises(WorkbenchError, match="as in the training data"):
            encoded(training, scoring)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_are_days_in_any_unit(unit):
    ages = pd.to_timedelta([36, 48], "h")
    assert encoded({"a": ages}, {"a": ages.as_unit(unit)}) == [[1.5], [2]]


def test_a_long_code_is_one_label_as_an_integer_or_a_float():
    assert encoded({"a": pd.Categorical([10**10, 10**12])}, {"a": [1e12, 1e10]}) == [[1], [0]]


def test_labels_are_the_same_through_pandas():
    typed = {"a": ["None", "NONE", "NA", "Car"]}
    through_pandas = pd.read_csv(io.StringIO(pd.DataFrame(typed).to_csv(index=False)))
    np.testing.assert_array_equal(encoded(typed, typed), encoded(typed, through_pandas))


def test_predict_keeps_a_feature_called_pd(table, tmp_path):
    X = table[["x5", "x6"]].rename(columns={"x5": "PD"})
    classifier = KSFocusedClassifier().fit(X, table.bad)
    classifier.model_.save(tmp_path / "model")
    X.to_csv(tmp_path / "a.csv", index=False)
    predict_file(load_model(tmp_path / "model"), tmp_path / "a.csv", tmp_path / "b.csv", FileFormat())
    expected = X.rename(columns={"PD": "PD_input"}).assign(pd=classifier.predict_proba(X)[:, 1])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "b.csv"), expected)


def test_labels_match_in_any_case_and_an_exact_spelling_first():
    assert encoded({"a": ["RENT", "OWN"]}, {"a": [" rent", "Own ", "boat"]}) == [[1], [0], [-1]]
    both = Feature("a", ["RENT", "Rent"])
    assert [both.position(label) for label in ("RENT", "Rent")] == [0, 1]


@pytest.mark.parametrize(
    "feature",
    [
        Feature("a"),
        Feature("a", missing=["-9"]),
        Feature("a", codes=[-9, 7]),
        Feature("a", percent=True),
        Feature("a", decimal_comma=True),
        Feature("a", ["7", "x"]),
    ],
)
def test_the_shortcut_for_one_row_agrees_with_the_full_rules(feature):
    cells = [
        "7",
        " 7.0",
        "-9",
        "1.234",
        "13.5%",
        "1_0",
        "",
        "NA",
        "nan",
        "inf",
        "1e3",
        "X",
        "$5",
        7,
        0.5,
        -9.0,
        True,
        None,
        np.nan,
    ]
    taken = [
        (cell, plain) for cell in cells if (plain := encode_plain_row({"a": cell}, [feature])) is not None
    ]
    assert len(taken) >= 5
    for cell, plain in taken:
        table = table_from_frame(pd.DataFrame({"a": [cell]}))
        np.testing.assert_array_equal(plain, Encoder([feature], Dialect()).encode(table), repr(cell))
