import openpyxl
import pytest

from workbench.metrics.intervals import Interval
from workbench.report.blocks import Section, Table
from workbench.report.cells import count, difference
from workbench.report.document import write
from workbench.report.single import sections
from workbench.report.wording import action, advice, plain_difference


def cells_of(path):
    return [
        cell
        for sheet in openpyxl.load_workbook(path)
        for row in sheet.iter_rows()
        for cell in row
        if cell.value is not None
    ]


def test_the_workbook_has_every_table_with_numbers_as_numbers(finished):
    values = [cell.value for cell in cells_of(finished.folder / "report.xlsx")]
    tables = [
        block
        for section in sections(finished.findings)
        for block in section.blocks
        if isinstance(block, Table)
    ]
    assert len(tables) > 15 and {table.caption for table in tables} <= set(values)
    assert pytest.approx(finished.delta_ks["low"]) in values
    assert openpyxl.load_workbook(finished.folder / "report.xlsx").sheetnames[:3] == [
        "Decision",
        "Cut-off",
        "Features",
    ]


def test_users_text_stays_text_in_a_workbook(tmp_path):
    texts = ["=1+1", "+cmd|x", "007", "https://example.org", "{=A1}"]
    rows = [{"=name": text, "n": count(3), "Δ": difference(Interval(0.1, 0, 0.2, 0.05))} for text in texts]
    write([Section("", "Sheet", [Table(rows, "=caption")])], "=title", tmp_path)
    cells = cells_of(tmp_path / "report.xlsx")
    assert {cell.data_type for cell in cells} == {"s", "n"} and not any(cell.hyperlink for cell in cells)
    assert {*texts, "=name", "=caption", "Δ, high", 0.2} <= {cell.value for cell in cells}


def test_the_report_explains_its_terms_before_it_uses_them(finished):
    title, terms, lead = (finished.folder / "report.md").read_text("utf-8").split("\n\n")[:3]
    assert finished.findings.evaluation.looks[-1].time[:10] in title and "BCE" not in title
    assert (
        terms.startswith("BCE is")
        and "A proxy is" in terms
        and "An arm is" in terms
        and lead.startswith("**Keep BCE")
    )


@pytest.mark.parametrize(
    ("verdicts", "recommended", "words"),
    [
        ({"ks_tuned": "better"}, "ks_tuned", "Use the proxy loss"),
        ({"ks_tuned": "better"}, "bce_tuned", "Keep BCE, and tune it"),
        ({"ks_tuned": "worse"}, "bce", "lowers held-out KS"),
        ({"ks_tuned": "no_gain"}, "bce", "no worthwhile gain"),
        ({"ks_tuned": "inconclusive"}, "bce", "cannot tell"),
        ({"ks_tuned": "worse", "auc_tuned": "inconclusive"}, "bce", "For auc_tuned, this data cannot tell"),
        ({"ks_tuned": "inconclusive", "auc_tuned": "inconclusive"}, "bce", "any of the 2"),
    ],
)
def test_each_verdict_has_its_sentence(finished, verdicts, recommended, words):
    changes = {
        "verdicts": verdicts,
        "verdict": verdicts["ks_tuned"],
        "recommended": recommended,
        "advice": None,
    }
    summary = finished.findings.summary.model_copy(update=changes)
    assert words in action(summary) and advice(summary) == []


@pytest.mark.parametrize("agrees", [True, False])
def test_a_plain_lead_that_the_estimate_reverses_is_explained(finished, agrees):
    summary = finished.findings.summary.model_copy(deep=True, update={"recommended": "bce"})
    summary.arms["logistic"]["ks"] = summary.arms["bce"]["ks"] + 0.01
    summary.comparisons["bce - logistic"]["ks"] = Interval(-0.006 if agrees else 0.006, -0.02, 0.02, 0.01)
    sentence = "logistic has the higher plain KS, by 0.010, but with less noise bce leads it by 0.0060."
    assert (sentence in plain_difference(summary)) != agrees
