import re
import warnings

import numpy as np
import openpyxl
import pytest
from matplotlib import font_manager

from workbench import compare, run
from workbench.api.reports import combine
from workbench.evaluation.calibration import bands_of
from workbench.evaluation.sample import Sample
from workbench.metrics.intervals import Interval
from workbench.plots.style import png
from workbench.report.blocks import Section, Table
from workbench.report.cells import count, difference
from workbench.report.document import to_markdown, write
from workbench.report.opening import headline
from workbench.report.performance import band_table
from workbench.report.single import sections
from workbench.report.wording import advice

from ..support import QUICK, findings_of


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


def test_the_report_opens_in_plain_sentences_and_its_terms_come_after(finished):
    title, *paragraphs = (finished.folder / "report.md").read_text("utf-8").split("\n\n")
    assert finished.findings.evaluation.looks[-1].time[:10] in title and "BCE" not in title
    loss, figures, model, test = paragraphs[:4]
    assert loss.startswith("**Keep the standard loss") and "the truth is likely between" in figures
    assert model.startswith("**Use the boosted model.**") and "tested on 500 loans" in test
    assert not re.search(r"BCE|bce|ks_|ΔKS|proxy|\barm", " ".join(paragraphs[:4]))
    assert any("BCE is" in text and "A proxy is" in text and "An arm is" in text for text in paragraphs[4:10])


@pytest.mark.parametrize(
    ("verdicts", "best", "words"),
    [
        ({"ks_tuned": "better"}, "ks_tuned", "Use the KS loss"),
        ({"ks_tuned": "better"}, "bce_tuned", "Keep the standard loss, and tune the booster"),
        ({"ks_tuned": "worse"}, "bce", "separated good loans from bad less well"),
        ({"ks_tuned": "no_gain"}, "bce", "Training for KS did not separate"),
        ({"ks_tuned": "inconclusive"}, "bce", "Keep the standard loss. These loans cannot tell"),
        ({"ks_tuned": "worse", "auc_tuned": "inconclusive"}, "bce", "None of the 2 others was shown"),
        ({"ks_tuned": "worse", "auc_tuned": "better"}, "auc_tuned", "Use the auc loss"),
    ],
)
def test_each_verdict_has_its_sentence(finished, verdicts, best, words):
    changes = {"verdicts": verdicts, "verdict": verdicts["ks_tuned"], "best_booster": best, "advice": None}
    summary = finished.findings.summary.model_copy(update=changes)
    assert words in headline(summary) and advice(summary) == []


def test_a_cross_fitted_report_says_that_the_shipped_model_learnt_from_every_loan(table):
    text = to_markdown(sections(findings_of(table))[:1])
    assert "The model that ships then learnt from them all" in text and "never" not in text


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
    assert f"against {findings.summary.arms['incumbent']['ks']:.3f} for today's score" in text


def test_every_feature_has_its_row_and_curve_and_the_reference_trial_is_marked(finished):
    page = finished.report.read_text("utf-8")
    assert page.count("<svg") == len(finished.model.features) and "reference: plain BCE" in page


def test_the_workbook_keeps_the_notes_and_the_cutoff(finished):
    values = [cell.value for cell in cells_of(finished.folder / "report.xlsx")]
    notes = [
        block for section in sections(finished.findings) for block in section.blocks if isinstance(block, str)
    ]
    assert set(notes) <= set(values) and pytest.approx(finished.model.cutoff) in values


def test_the_workbook_keeps_the_settings_and_the_marks_of_failed_tests(finished, tmp_path):
    assert 'target = "bad"' in [cell.value for cell in cells_of(finished.folder / "report.xlsx")]
    bands = bands_of(Sample(y=np.arange(400) % 4 == 0), np.repeat([0.05, 0.3], 200))
    write([Section("", "Sheet", [band_table(bands, "Bands")])], "Title", tmp_path)
    marked = [cell.value for cell in cells_of(tmp_path / "report.xlsx") if "!" in cell.number_format]
    assert marked == [pytest.approx(bands[0].p_value)]


def test_experiments_on_one_test_file_are_one_data_set_and_count_each_others_looks(table, tmp_path):
    settings = QUICK | {"trials": 1, "test": table[1400:], "out": tmp_path, "loss": ["ks", "focal"]}
    first, second = (run(table[:rows], **settings, name=f"on {rows}") for rows in (1000, 1400))
    assert "evaluated 2 times" in second.report.read_text("utf-8")
    combined = combine([first.folder, second.folder], tmp_path, "both")
    assert combined["data_sets"] == 1 and "For focal, the data cannot tell" in combined["headline"]
    assert "the same loans up to 2 times" in (tmp_path / "both/report.md").read_text("utf-8")


def test_a_plot_draws_any_script_that_the_machine_has_a_font_for(finished):
    fonts = [
        font_manager.get_font(font.fname)
        for font in font_manager.fontManager.ttflist
        if "Last" not in font.name
    ]
    has_font = any(font.get_char_index(ord("龄")) for font in fonts)
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of a letter that it cannot draw.
        png(figure := finished.plots["features"])
    assert ("年龄" in [ax.get_title() for ax in figure.axes]) == has_font
