import io

import openpyxl

from workbench.report.blocks import Aside, Section, Table
from workbench.report.cells import TOO_FEW, bounded, count
from workbench.report.workbook import write_workbook


def sheet_of(rows, *before):
    content = write_workbook([Section("", "Sheet", [*before, Table(rows, "Caption")])], "Title")
    return openpyxl.load_workbook(io.BytesIO(content)).active


def test_an_interval_is_kept_when_the_first_and_last_rows_have_none():
    interval = bounded({"ks": 0.3, "ks_low": 0.2, "ks_high": 0.4}, "ks")
    rows = list(sheet_of([{"KS": cell} for cell in (TOO_FEW, interval, TOO_FEW)]).values)
    assert ("KS", "KS, low", "KS, high") in rows and (0.3, 0.2, 0.4) in rows


def test_a_column_is_as_wide_as_the_longest_word_of_its_heading():
    assert sheet_of([{"min_data_in_leaf": count(1)}]).column_dimensions["A"].width > len("min_data_in_leaf")


def test_text_stands_apart_from_the_number_on_its_left():
    sheet = sheet_of([{"Arm": "bce", "Rows": count(3), "Verdict": "recommended"}])
    assert [cell.alignment.indent for cell in sheet[sheet.max_row]] == [0, 0, 1]


def test_the_terms_are_explained_above_the_table():
    assert sheet_of([{"Arm": "bce"}], Aside("=An arm is a model."))["A3"].value == "=An arm is a model."


def test_a_long_cell_wraps_in_a_row_that_is_high_enough():
    sheet = sheet_of([{"Why": "many words " * 20}])
    assert sheet[sheet.max_row][0].alignment.wrap_text and sheet.row_dimensions[sheet.max_row].height >= 75
