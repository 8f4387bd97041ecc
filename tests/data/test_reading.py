import gzip
import zipfile

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

from workbench import WorkbenchError
from workbench.config.settings import Reading
from workbench.data.load import load_dataset
from workbench.tables.dates import read_times
from workbench.tables.source import Source

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "opened": pd.Timestamp("2022-01-01") + pd.to_timedelta(RNG.integers(700, size=300), "D"),
        "loan amount": RNG.integers(5, 90, 300) * 100,
        "rate": RNG.uniform(5, 25, 300).round(1),
        "ratio": pd.Series(RNG.uniform(1, 9, 300).round(3)).mask(RNG.random(300) < 0.1),
        "région": RNG.choice(["North", "Süd", "a, b; c"], 300),
        "owner": RNG.random(300) < 0.5,
        "bad": RNG.integers(2, size=300),
    }
)


def read(data, **settings):
    return load_dataset(data, Reading.of(**{"target": "bad", "time": "opened"} | settings))


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "loans.csv").write_bytes(text.encode(encoding))
    return tmp_path / "loans.csv"


def text(frame=CLEAN, **options):
    return frame.to_csv(index=False, **options)


SPELLINGS = {
    "plain": text(),
    "tabs": text(sep="\t"),
    "semicolons": text(sep=";"),
    "decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "BOM and CRLF": "\ufeff" + text(lineterminator="\r\n"),
    "title rows": 'Loan book\n"Exported, 2024",,,,,,\n\n' + text(),
    "titles with commas": "Loans, March\nby me, you\n" + text(sep=";", decimal=","),
    "no-break spaces": text().replace("a, b", "a,\u00a0b"),
    "title rows and CRLF": "Loan book\r\n\r\n\r\n" + text(lineterminator="\r\n"),
    "empty rows": text().replace("\n", "\n\n,,,,,,\n  \n", 5) + "\n\n",
    "empty columns": text().replace("\n", ",,\n"),
    "headers": text(CLEAN.rename(columns=lambda name: f" {name.upper().replace(' ', '_')} ")),
    "money": text(CLEAN.assign(**{"loan amount": CLEAN["loan amount"].map("${:,}".format)})),
    "percent": text(CLEAN.assign(rate=CLEAN.rate.map("{}%".format))),
    "words for the target": text(
        CLEAN.assign(bad=np.where(CLEAN.bad, RNG.choice(["Bad", "BAD"], 300), "good"))
    ),
    "yes and no": text(CLEAN.assign(bad=np.where(CLEAN.bad, "Yes", "No"))),
    "true and false": text(CLEAN.astype({"bad": bool})),
    "a target of .00 and 1": text(CLEAN.assign(bad=np.where(CLEAN.bad, "1", ".00"))),
    "labels in any case": text(
        CLEAN.assign(région=CLEAN.région.mask(CLEAN.index % 7 == 0, CLEAN.région.str.upper() + " "))
    ),
    "footer lines": text() + "\n\nSum of amounts in book A: 1200\n(300 rows affected)\n",
    "a totals row": text() + f"Total,{CLEAN['loan amount'].sum()},,,,,{CLEAN.bad.sum()}\n",
    "a note across the columns": text() + "Source: the loan book,,,,,,\n",
    "float target": text(CLEAN.astype({"bad": float})),
} | {f"missing as {sign}": text(na_rep=sign) for sign in ("?", "NA", "NULL", "n/a", " ")}
SPELLINGS |= {
    f"amounts as {money}": text(CLEAN.assign(**{"loan amount": CLEAN["loan amount"].map(money.format)}))
    for money in ("Rs. {:,}", "INR {:,}", "{}元", "₩{}", "{} zł", "US$ {:,}.00", "THB {}", "R {}", "R$ {},00")
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_data(tmp_path, spelling):
    dataset = read(saved(tmp_path, SPELLINGS[spelling]))
    assert dataset.fingerprint == read(CLEAN).fingerprint
    np.testing.assert_array_equal(
        dataset.matrix[:, :3], CLEAN[["loan amount", "rate", "ratio"]].astype("float32")
    )
    assert dataset.y.sum() == CLEAN.bad.sum() and not dataset.dropped


@pytest.mark.parametrize(
    "name", ["a.csv.gz", "A.CSV.GZ", "a.tsv.bz2", "a.csv.xz", "a.zip", "a.parquet", "a.xlsx", "a.feather"]
)
def test_every_format_gives_the_same_data(tmp_path, name):
    write = {"a.parquet": CLEAN.to_parquet, "a.xlsx": CLEAN.to_excel}.get(name, CLEAN.to_csv)
    if name == "a.feather":
        CLEAN.to_feather(tmp_path / name)
    else:
        write(tmp_path / name, index=False)
    assert read(tmp_path / name).fingerprint == read(CLEAN).fingerprint


def test_a_workbook_with_notes_and_two_tables(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"note": ["see next"]}).to_excel(book, sheet_name="notes")
        CLEAN.to_excel(book, sheet_name="2023", startrow=2, index=False)
        CLEAN[:200].to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(WorkbenchError, match=r"'2023', '2024'.*--sheet"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet=2023).fingerprint == read(CLEAN).fingerprint


def test_the_fingerprint_sees_one_cell():
    changed = CLEAN.copy()
    changed.loc[7, "rate"] += 0.1
    assert read(changed).fingerprint != read(CLEAN).fingerprint


@pytest.mark.parametrize(
    "spelling",
    ["%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d/%m/%y", "%d-%b-%Y", "%d%b%Y", "%d-%b-%y",
     "%B %d, %Y", "%Y-%m-%dT00:00:00Z", "%d/%m/%Y 00:00", "%Y年%m月%d日", "%d%m%Y", "%d%m%y",
     "%m%d%y", "%m%d%Y", "%d%b%Y:00:00:00", "%d%b%y:00:00:00"],
)  # fmt: skip
def test_day_spellings(spelling):
    cells = pa.array(CLEAN.opened.dt.strftime(spelling))
    assert (pd.to_datetime(read_times(cells, "t", None).values, unit="s") == CLEAN.opened).all()


@pytest.mark.parametrize(
    "spelling", ["%Y-%m", "%Y%m", "%b-%Y", "%b-%y", "%m/%Y", "%B %Y", "%Y.%m", "%m.%Y", "%m%Y", "%b%y"]
)
def test_month_spellings(spelling):
    months = CLEAN.opened.dt.to_period("M").dt.start_time
    assert (
        pd.to_datetime(read_times(pa.array(months.dt.strftime(spelling)), "t", None).values, unit="s")
        == months
    ).all()


@pytest.mark.parametrize(("spelling", "kind"), [("%Y.%m", float), ("%Y%m", float), ("%m%Y", int)])
def test_months_stored_as_numbers(spelling, kind):
    months = CLEAN.opened.dt.to_period("M").dt.start_time
    times = read_times(pa.array(months.dt.strftime(spelling).astype(kind)), "t", None)
    assert (pd.to_datetime(times.values, unit="s") == months).all()


@pytest.mark.parametrize("spelling", ["%G-W%V", "%GW%V", "%G%V", "%G-%V"])
def test_week_spellings(spelling):
    times = read_times(pa.array(CLEAN.opened.dt.strftime(spelling)), "t", None)
    assert (pd.to_datetime(times.values, unit="s") == CLEAN.opened.dt.to_period("W").dt.start_time).all()


def test_day_and_month_in_doubt():
    early = CLEAN[CLEAN.opened.dt.day <= 12]
    written = early.assign(opened=early.opened.dt.strftime("%d/%m/%Y"))
    with pytest.raises(WorkbenchError, match=r"'opened' is ambiguous.*--date-order dmy"):
        read(written)
    assert read(written, date_order="dmy").fingerprint == read(early).fingerprint


def test_decimal_mark_in_doubt(tmp_path):
    path = saved(tmp_path, text(CLEAN[["opened", "ratio", "bad"]], sep=";", decimal=",", float_format="%.3f"))
    with pytest.raises(WorkbenchError, match=r"'ratio' is ambiguous.*--decimal"):
        read(path)
    assert np.nanmax(read(path, decimal=",").matrix) < 10 < np.nanmin(read(path, decimal=".").matrix)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_not_guessed(tmp_path, encoding):
    path = saved(tmp_path, text(), encoding)
    with pytest.raises(WorkbenchError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding).fingerprint == read(CLEAN).fingerprint


def with_cell(column, value):
    frame = CLEAN.astype({column: object})
    frame.loc[250, column] = value
    return text(frame)


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (with_cell("rate", "twelve"), {}, r"'rate' holds numbers.*'twelve' in data row 251.*--missing"),
        (with_cell("bad", None), {}, "missing in 1 row, first in data row 251.*--good"),
        (with_cell("bad", "unsure"), {}, r"has 3: .*'unsure' \(1 row\).*--good"),
        (with_cell("opened", "soon"), {}, "'soon' in data row 251"),
        (with_cell("opened", "9999-12-31"), {}, "'9999-12-31' in data row 251"),
        (
            text(CLEAN.assign(opened=CLEAN.opened.dt.strftime("%d%m%Y").mask(CLEAN.index == 9, "0"))),
            {},
            "'0' in",
        ),
        (text(CLEAN.assign(opened=CLEAN.opened.dt.strftime("%m.%y"))), {}, "a month and a year"),
        (text(CLEAN.assign(opened=CLEAN.opened.dt.strftime("%m%y").astype(int))), {}, "a month and a year"),
        (text(CLEAN.assign(opened=CLEAN.opened.dt.strftime("%y-%b-%d"))), {}, "--date-order ymd"),
        (text(CLEAN.assign(opened=CLEAN.opened.dt.strftime("%m/%y"))), {}, "a month and a year"),
        (with_cell("rate", -1), {"weight": "rate"}, "negative"),
        (with_cell("région", None), {"group": "région"}, "Give every row a group"),
        (text(CLEAN.assign(bad=0)), {}, "one class"),
        (text(CLEAN.assign(bad=CLEAN.bad + 1)), {}, rf"'2' \({CLEAN.bad.sum()} rows\).*--bad"),
        (text(), {"bad": 7}, "no value '7'"),
        (text(), {"target": "baad"}, "Did you mean 'bad'"),
        (text(), {"drop": "ratoi"}, "Did you mean 'ratio'"),
        (text(), {"sheet": "a"}, "would do nothing"),
        (text().replace("ratio", "Rate"), {}, "Duplicate header"),
        (text() + "1,2\n", {}, "a row has 2 cells and the header has 7"),
        (text(CLEAN[:0]), {}, "no data rows"),
        ("", {}, "empty"),
        (text(header=False), {}, "has no header"),
        (text(CLEAN[["rate", "bad"]], sep=" "), {}, "separated by spaces"),
        ("@relation loans\n@attribute bad {0,1}\n@data\n0\n", {}, "ARFF"),
    ],
    ids=range(25),
)
def test_bad_input_names_the_cause(tmp_path, content, settings, message):
    with pytest.raises(WorkbenchError, match=message):
        read(saved(tmp_path, content), **settings)


@pytest.mark.parametrize("order", [["ratio", "bad", "note"], ["ratio", "note", "bad"]])
@pytest.mark.parametrize("rows", [[250], [250, 251], [100, 280]])
def test_a_stray_quote_never_swallows_rows(tmp_path, order, rows):
    notes = np.where(CLEAN.index.isin(rows), "QUOTEurgent", "two\nlines" if len(rows) == 1 else "fine")
    content = text(CLEAN.assign(note=notes)[order])
    assert len(read(saved(tmp_path, content), time=None).y) == 300
    with pytest.raises(WorkbenchError, match="quote"):
        read(saved(tmp_path, content.replace("QUOTE", '"').replace('"two\nlines"', "fine")), time=None)


def test_year_first_with_a_named_month_and_plain_numbers():
    cells = pa.array(CLEAN.opened.dt.strftime("%y-%b-%d"))
    assert (pd.to_datetime(read_times(cells, "t", "ymd").values, unit="s") == CLEAN.opened).all()
    for numbers in (
        range(1, 40),
        range(100, 400),
        range(2015, 2025),
        range(44_927, 45_300, 30),
        range(10**5, 10**6, 7001),
    ):
        times = read_times(pa.array(numbers), "t", None)
        assert not times.are_dates and list(times.values) == list(numbers)


def test_another_column_never_scales_a_feature_by_1000(tmp_path):
    frame = pd.DataFrame({"ratio": CLEAN.rate.map("{:.3f}".format), "products": "1,2", "bad": CLEAN.bad})
    for data in (saved(tmp_path, text(frame)), frame):
        assert read(data, time=None, drop="products").matrix.max() < 26
    with pytest.raises(WorkbenchError, match="'ratio' is ambiguous"):
        read(tmp_path / "loans.csv", time=None)
    with pytest.raises(WorkbenchError, match="'ratio' is ambiguous"):
        read(frame.assign(ratio=frame.ratio + " €"), time=None, drop="products")


def test_a_test_file_must_not_repeat_the_training_rows():
    reading = Reading.of(target="bad")
    assert load_dataset(CLEAN[:200], reading, CLEAN[200:]).test_rows == 100
    few_kinds = CLEAN[["owner", "région", "bad"]]
    assert load_dataset(few_kinds[:200], reading, few_kinds[200:]).test_rows == 100
    with pytest.raises(WorkbenchError, match="--test: most of its rows"):
        load_dataset(CLEAN, reading, CLEAN[200:])


def test_long_group_numbers_match_as_integers_and_floats():
    frame = CLEAN.assign(customer=10**12 + CLEAN.index % 50)
    reading = Reading.of(target="bad", group="customer")
    assert load_dataset(frame[:200], reading, frame[200:].astype({"customer": float})).group.max() == 49


def test_a_zip_with_a_password(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", text())
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(WorkbenchError, match="Unzip it"):
        read(tmp_path / "a.zip")


def test_damaged_files(tmp_path):
    for name in ("a.csv.gz", "a.parquet", "a.xlsx", "a.zip"):
        (tmp_path / name).write_bytes(gzip.compress(text().encode())[:-200])
        with pytest.raises(WorkbenchError, match="Cannot read"):
            read(tmp_path / name)


def test_declared_missing_codes():
    coded = CLEAN.assign(ratio=CLEAN.ratio.fillna(-99999))
    assert read(coded).fingerprint != read(CLEAN).fingerprint
    for missing in ([-9, -99999], {"Ratio": [-99999]}):
        assert read(coded, missing=missing).fingerprint == read(CLEAN).fingerprint
    narrow = CLEAN.assign(ratio=CLEAN.ratio.fillna(-999.9).astype("float32"))
    assert read(narrow, missing=[-999.9]).fingerprint == read(CLEAN).fingerprint


def test_identifiers_are_left_out_of_a_file_sorted_by_class():
    rng = np.random.default_rng(1)
    frame = CLEAN.sort_values("bad").assign(
        counter=range(300),
        serial=np.cumsum(rng.integers(1, 5000, 300)),
        reference=[f"L{number}" for number in range(300)],
        customer_id=np.arange(300) // 2,
        account=rng.integers(10**9, 10**10, 300),
        country="DE",
        booked=CLEAN.opened.dt.strftime("%Y%m%d").astype(int),
        quarter=CLEAN.opened.dt.to_period("Q"),
        closed=CLEAN.opened.astype(str),
        income=rng.lognormal(11, 1, 300).astype(int),
    )
    left_out = {
        "counter",
        "serial",
        "reference",
        "customer_id",
        "account",
        "country",
        "booked",
        "quarter",
        "closed",
    }
    assert set(read(frame).dropped) == left_out
    by_income = (
        frame.drop(columns="serial").rename(columns={"income": "amount_paid"}).sort_values("amount_paid")
    )
    assert "amount_paid" not in read(by_income).dropped
    with pytest.raises(WorkbenchError, match="'serial' alone"):  # Shuffled, it shows only as a leak.
        read(frame.sample(frac=1, random_state=0))


@pytest.mark.parametrize(
    "leak",
    [
        CLEAN.bad * 7.5 + CLEAN.ratio.fillna(0) / 2,
        CLEAN.rate.where(CLEAN.bad == 1),
        CLEAN.bad.map({0: "paid", 1: "lost"}),
    ],
)
def test_a_leak_stops_the_run_until_it_is_named(leak):
    frame = CLEAN.assign(outcome=leak)
    with pytest.raises(WorkbenchError, match=r"'outcome' alone.*--drop.*--keep"):
        read(frame)
    assert read(frame, drop="outcome").fingerprint == read(CLEAN).fingerprint
    assert read(frame, keep="outcome").features[-1].name == "outcome"


def test_limits(tmp_path):
    with pytest.raises(WorkbenchError, match="10,001 columns"):
        read(saved(tmp_path, ",".join(f"c{n}" for n in range(10_001)) + "\n" + "1," * 10_000 + "1\n"))
    with pytest.raises(WorkbenchError, match="limit is 1,000 cells"):
        Source(saved(tmp_path, text()), Reading.of(target="bad"), [], most_cells=1000).read()


PLAIN = CLEAN.drop(columns=["opened", "owner"]).set_axis(["amount", "rate", "ratio", "region", "bad"], axis=1)


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_statistical_packages_files(tmp_path, suffix):
    write = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}[suffix]
    coded = PLAIN.assign(region=PLAIN.region.astype("category").cat.codes.astype(int))
    labels = {"region": dict(enumerate(sorted(set(PLAIN.region)))), "bad": {0: "Paid", 1: "Lost"}}
    write(PLAIN, tmp_path / "a.xpt") if suffix == "xpt" else write(
        coded, tmp_path / f"a.{suffix}", variable_value_labels=labels
    )
    assert read(tmp_path / f"a.{suffix}", time=None).fingerprint == read(PLAIN, time=None).fingerprint
    (tmp_path / "b.sas7bdat").write_bytes(b"no SAS file")
    with pytest.raises(WorkbenchError, match="Cannot read"):
        read(tmp_path / "b.sas7bdat")


def test_a_parquet_folder_and_other_kinds_of_text(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for number, part in enumerate((PLAIN[:100], PLAIN[100:])):
        part.to_parquet(tmp_path / "parts" / f"part-{number}.parquet")
    table = pa.Table.from_pandas(PLAIN)
    others = [
        table.set_column(3, "region", table["region"].cast(kind)) for kind in (pa.binary(), pa.string_view())
    ]
    pyarrow.parquet.write_table(others[0], tmp_path / "bytes.parquet")
    for data in (tmp_path / "parts", tmp_path / "bytes.parquet", polars.from_pandas(PLAIN), *others):
        assert read(data, time=None).fingerprint == read(PLAIN, time=None).fingerprint
    banded = read(PLAIN.assign(rate=pd.cut(PLAIN.rate, [0, 10, 20, 30])), time=None)
    assert banded.features[1].levels == ["(0, 10]", "(10, 20]", "(20, 30]"]


def test_a_partitioned_folders_files_may_differ_in_order_type_and_columns(tmp_path):
    parts = {
        "2023": {"amount": [1, 2], "bad": [0, 1]},
        "2024": {"bad": [1], "region": ["north"], "amount": [2.5]},
    }
    for year, columns in parts.items():
        (tmp_path / f"year={year}").mkdir()
        pyarrow.parquet.write_table(pa.table(columns), tmp_path / f"year={year}" / "part.parquet")
    assert Source(tmp_path, Reading.of(target="bad"), ["bad"]).read().to_pydict() == {
        "amount": [1.0, 2.0, 2.5],
        "bad": [0, 1, 1],
        "year": [2023, 2023, 2024],
        "region": [None, None, "north"],
    }


def test_merged_cells_and_a_merged_header(tmp_path):
    frame = PLAIN.sort_values("region", ignore_index=True)
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as book:
        frame.to_excel(book, startrow=1, index=False)
        (sheet,) = book.sheets.values()
        sheet["A1"], sheet["E1"] = "Applicant", "bad"
        for cells in (
            "A1:D1",
            "E1:E2",
            *(f"D{rows.min() + 3}:D{rows.max() + 3}" for rows in frame.groupby("region").groups.values()),
        ):
            sheet.merge_cells(cells)
    assert read(tmp_path / "a.xlsx", time=None).fingerprint == read(frame, time=None).fingerprint
    for content, cause in ((text().encode(), "Rename it"), (b"\x09\x00\x04\x00" * 200, "Excel 4")):
        (tmp_path / "b.xls").write_bytes(content)
        with pytest.raises(WorkbenchError, match=cause):
            read(tmp_path / "b.xls")


def test_lines_of_any_length(tmp_path):
    wide = pd.DataFrame(RNG.integers(9, size=(30, 3000))).add_prefix(
        "a_rather_long_name_of_a_bureau_attribute_no_"
    )
    assert len(read(saved(tmp_path, text(wide.assign(bad=wide.index % 2))), time=None).features) == 3000
    essay = PLAIN.assign(note=["word " * 2_000_000 if at == 250 else "none" for at in PLAIN.index])
    assert (
        read(saved(tmp_path, text(essay)), time=None, drop="note").fingerprint
        == read(PLAIN, time=None).fingerprint
    )


def test_footers_are_counted_and_a_short_row_among_the_data_is_not_one(tmp_path):
    (note,) = read(saved(tmp_path, text() + "Total,7,,,,,\n")).notes
    assert note == "Left out 1 line of totals or notes under the table."
    assert len(read(saved(tmp_path, text(PLAIN) + f"1,2,3,,{PLAIN.bad.sum()}\n"), time=None).y) == 300
    last_is_a_label = PLAIN[["region", "rate", "bad"]].replace({"region": {PLAIN.region.iloc[-1]: "Average"}})
    assert len(read(last_is_a_label, time=None).y) == 300
    with pytest.raises(WorkbenchError, match="a row has 1 cell "):
        read(saved(tmp_path, text(CLEAN[:100]) + "Page 2 of 3\n" + text(CLEAN[100:], header=False)))


@pytest.mark.parametrize("spelling", ["%d-%b-%y", "%d/%m/%y", "%b-%y", "%d%b%y"])
def test_two_digit_years_are_never_in_the_future(spelling):
    days = pd.Series(pd.date_range("1966-01-15", "2013-12-31", freq="97D"))
    years = pd.to_datetime(read_times(pa.array(days.dt.strftime(spelling)), "t", "dmy").values, unit="s").year
    assert list(years) == list(days.dt.year)


def test_codes_of_digits_and_letters_and_incomes_of_seven_digits():
    frame = PLAIN.assign(
        scheme=RNG.choice(["9", "H", "F"], 300, p=[0.8, 0.1, 0.1]),
        pay=RNG.choice(9 * 10**6, 300, False) + 10**6,
    )
    assert [(feature.name, feature.levels) for feature in read(frame, time=None).features[-2:]] == [
        ("scheme", ["9", "F", "H"]),
        ("pay", None),
    ]
    with pytest.raises(WorkbenchError, match="'amount' is ambiguous"):
        read(PLAIN.assign(amount=PLAIN.amount.map("R$ {:,}".format).str.replace(",", ".")), time=None)


def test_good_and_bad_choose_among_statuses():
    status = RNG.choice(["paid", "Written Off", "late", "open", None], 300)
    dataset = read(CLEAN.assign(bad=status), bad=["written off", "late"], good="paid")
    kept = np.flatnonzero(np.isin(status, ["paid", "Written Off", "late"]))
    assert list(dataset.source_rows) == list(kept) and list(dataset.y) == list(status[kept] != "paid")
    assert f"Left out {300 - len(kept)} rows" in dataset.notes[0] and "open" in dataset.notes[0]
    for settings, message in (
        ({"bad": "late"}, "--good"),
        ({"good": "paid"}, "--bad"),
        ({"good": "late", "bad": "late"}, "both"),
    ):
        with pytest.raises(WorkbenchError, match=message):
            read(CLEAN.assign(bad=np.where(pd.isna(status), "open", status)), **settings)


def test_features_names_the_columns_to_use():
    dataset = read(CLEAN, features=["Rate", "région"])
    assert [feature.name for feature in dataset.features] == ["rate", "région"]
    assert dataset.dropped["ratio"] == "not among the features"


def test_a_test_file_without_the_weight_column_weighs_1():
    dataset = load_dataset(
        CLEAN[:200], Reading.of(target="bad", weight="rate"), CLEAN[200:].drop(columns="rate")
    )
    assert list(dataset.weight) == [*CLEAN.rate[:200], *[1] * 100]


def test_running_out_of_memory_is_not_called_a_damaged_file():
    class Huge:
        shape = columns = (1, 1)

        def __arrow_c_stream__(self, requested_schema=None):
            return pa.allocate_buffer(2**60)

    with pytest.raises(MemoryError):
        read(Huge())


def test_a_stray_nul_is_not_blamed_on_the_encoding(tmp_path):
    with pytest.raises(WorkbenchError, match="line 3 holds a NUL"):
        read(saved(tmp_path, "home,bad\nown,0\nrent\0\0\0\0\0\0,1\n"), time=None)
    for encoding in ("utf-16-le", "utf-16-be"):
        with pytest.raises(WorkbenchError, match="not UTF-8"):
            read(saved(tmp_path, "home,bad\nown,0\nrent,1\n", encoding), time=None)


STATUSES = CLEAN.assign(bad=np.where(CLEAN.bad, "default", "paid"))


def test_a_test_files_other_status_is_never_taken_for_bad():
    test = STATUSES[200:].replace({"bad": {"default": "current"}})
    with pytest.raises(WorkbenchError, match=r"--test.*one class only"):
        load_dataset(STATUSES[:200], Reading.of(target="bad", good="paid"), test)


@pytest.mark.parametrize("role", ["weight", "group"])
@pytest.mark.parametrize("in_test_file", [False, True])
def test_a_message_counts_rows_as_the_file_does(role, in_test_file):
    frame = STATUSES.assign(own=np.arange(300.0) + 1)
    faulty, clean = frame[:150].copy(), frame[150:]
    faulty.loc[:1, "bad"], faulty.loc[6, "own"] = "current", np.nan
    data, test = (clean, faulty) if in_test_file else (faulty, clean)
    with pytest.raises(WorkbenchError, match=r"in data row 7\."):
        load_dataset(data, Reading.of(target="bad", good="paid", bad="default", **{role: "own"}), test)


def test_odd_but_sound_files_keep_their_rows(tmp_path):
    sparse = CLEAN.copy()
    sparse.insert(0, "loan", [f"LN {1000 + row}" for row in range(300)])
    sparse.loc[299, ["opened", "loan amount", "rate", "ratio", "région"]] = None
    assert len(read(saved(tmp_path, text(sparse)), time=None).y) == 300
    addresses = CLEAN[["rate", "bad"]].assign(address="Flat 2\n1 High St, Leeds, UK")
    assert len(read(saved(tmp_path, text(addresses)), time=None).y) == 300
    late = CLEAN.assign(**{"dpd>=30": CLEAN.rate.astype(str).mask(CLEAN.index == 3, "refused")})
    assert read(late, missing="dpd>=30=refused").describe().missing["dpd>=30"] == 1


def test_rows_with_a_blank_borrower_key_stand_alone():
    frame = CLEAN.assign(rate=CLEAN.rate.mask(CLEAN.ratio.isna()))
    group = read(frame, borrower=[["rate", "ratio"]]).group
    assert group is None or len(set(group[frame.ratio.isna()])) == frame.ratio.isna().sum()
