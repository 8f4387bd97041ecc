import re

import numpy as np
import openpyxl
import pytest

from workbench import compare
from workbench.metrics.intervals import Interval
from workbench.report.blocks import Section, Table
from workbench.report.cells import count, difference
from workbench.report.document import to_markdown, write
from workbench.report.single import sections
from workbench.report.wording import action, advice

from ..support import findings_of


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
        terms.startswith("KS measures")
        and "BCE is" in terms
        and "A proxy is" in terms
        and "An arm is" in terms
        and lead.startswith(("**Keep BCE", "**Use the"))
    )


@pytest.mark.parametrize(
    ("verdicts", "recommended", "words"),
    [
        ({"ks_tuned": "better"}, "ks_tuned", "Use the proxy loss"),
        ({"ks_tuned": "better"}, "bce_tuned", "Keep BCE, and tune it"),
        ({"ks_tuned": "worse"}, "bce", "lowers held-out KS"),
        ({"ks_tuned": "no_gain"}, "bce", "no worthwhile gain"),
        ({"ks_tuned": "inconclusive"}, "bce", "Keep BCE: the proxy loss shows no clear effect"),
        ({"ks_tuned": "worse", "auc_tuned": "inconclusive"}, "bce", "For auc_tuned, this data cannot tell"),
        ({"ks_tuned": "inconclusive", "auc_tuned": "inconclusive"}, "bce", "none of the 2"),
    ],
)
def test_each_verdict_has_its_sentence(finished, verdicts, recommended, words):
    changes = {
        "verdicts": verdicts,
        "verdict": verdicts["ks_tuned"],
        "recommended": recommended,
        "favoured": recommended,
        "advice": None,
    }
    summary = finished.findings.summary.model_copy(update=changes)
    assert words in action(summary) and advice(summary) == []


def test_delta_ks_is_the_difference_of_two_figures_in_the_arms_table(finished):
    smoothed, scores = finished.arms.ks_smoothed, dict(list(finished.scores.groupby("arm")))
    assert finished.delta_ks["estimate"] == pytest.approx(smoothed["ks_tuned"] - smoothed["bce"])
    assert f"| {smoothed['bce']:.4f} |" in (finished.folder / "report.md").read_text("utf-8")
    assert vars(compare(scores["bce"].y, scores["ks_tuned"].pd, scores["bce"].pd)) == finished.delta_ks


def test_the_first_screen_names_no_option_and_no_code(table):
    leaky = table.assign(hint=2.2 * table.bad + np.random.default_rng(0).normal(size=2000), today=table.x7)
    findings = findings_of(leaky, incumbent="today", holdout=0.3, keep="hint")
    text = to_markdown(sections(findings)[:1])
    assert findings.summary.flags and not re.search(r"--[a-z]|workbench\.|\w\[|=", text)
    assert f"{findings.summary.recommended} against today's score: **ΔKS +" in text


def test_every_feature_has_its_row_and_curve_and_the_reference_trial_is_marked(finished):
    page = finished.report.read_text("utf-8")
    assert page.count("<svg") == len(finished.model.features) and "reference: plain BCE" in page


def test_the_workbook_keeps_the_notes_and_the_cutoff(finished):
    values = [cell.value for cell in cells_of(finished.folder / "report.xlsx")]
    notes = [
        block for section in sections(finished.findings) for block in section.blocks if isinstance(block, str)
    ]
    assert set(notes) <= set(values) and pytest.approx(finished.model.cutoff) in values
