import re
import sys

import nbformat
import pytest
from playwright.sync_api import expect

from workbench import backtest, run
from workbench.plots.run_plots import FILES
from workbench.store.files import sqlite_url
from workbench.tracking.view import runs_address

from ..support import HOLDOUT, MARKUP, WORKBENCH, free_port, loans, serving
from ..tracking.test_tracking import runs_in
from .mlflow_ui import CHROMIUM, compare, laptop_page, printed_address, run_row, show_plot

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH, so the pages are not checked")


HIDDEN_COLUMNS = """[...document.querySelectorAll(".table")]
    .filter(table => table.scrollWidth > table.clientWidth).map(table => table.innerText.slice(0, 80))"""
BROKEN_WORDS = """[...document.querySelectorAll("th, td")].flatMap(cell => {
    const text = cell.lastChild, range = document.createRange();
    return [...(text?.nodeType == 3 ? text.data.matchAll(/\\w+/g) : [])].filter(word => {
        range.setStart(text, word.index);
        range.setEnd(text, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(word => word[0]);
})"""


@pytest.fixture
def page():
    with laptop_page() as page:
        yield page


def test_the_report_is_self_contained_fits_a_laptop_and_keeps_text_as_text(page, finished):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(finished.report.as_uri())
    assert len([url for url in requests if not url.startswith("data:")]) == 1
    assert finished.report.stat().st_size < 3e6
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for part in (".lead", "img", "table"):
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Bad rate among the approved")).to_be_hidden()
    for section in page.locator("details.section > summary").all():
        section.click()
    assert page.get_by_role("cell", name=MARKUP, exact=True).count() >= 2 and page.title().startswith("loans")
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate(HIDDEN_COLUMNS) == page.evaluate(BROKEN_WORDS) == []
    expect(page.get_by_text(", continued").locator("visible=true")).to_have_count(0)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = false)")
    page.emulate_media(media="print")
    expect(
        page.get_by_text("Bad rate among the approved, at equal").locator("visible=true").first
    ).to_be_visible()
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 inside its margins.
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    assert page.evaluate(HIDDEN_COLUMNS) == page.evaluate(BROKEN_WORDS) == []


def test_the_mlflow_ui_lands_on_the_winner_and_compares_plots_in_a_moved_folder(page, finished, copy):
    winner = finished.findings.evaluation.final("ks_tuned")
    backtest(finished.model, loans(800, seed=3), target="bad", out=copy)
    with printed_address(copy / "loans") as address:
        page.goto(address)
        expect(run_row(page, 0).get_by_role("link").first).to_have_text(
            f"ks trial {winner.number} (winner)", timeout=60_000
        )
        for shown in (
            str(winner.metrics["val_ks"])[:6],
            *(f"{weight:.4g}" for weight in winner.params.values()),
        ):
            expect(run_row(page, 0).get_by_text(re.compile(f"^{shown}")).first).to_be_in_viewport()
        compare(page, [0, 2, 10])
        for file in FILES:
            assert all(natural >= 700 and shown >= 300 for natural, shown in show_plot(page, file, 3))
        page.goto(f"{address}&compareRunsMode=CHART")
        for chart in ("Parallel Coordinates", "val_ks_by_round"):
            expect(page.get_by_role("heading", name=chart).first).to_be_in_viewport(timeout=60_000)
        page.goto(address)
        run_row(page, 1).get_by_role("link", name="loans").click()
        expect(page.get_by_text("Keep the standard loss").first).to_be_visible(timeout=60_000)
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").click()
        page.frame_locator("iframe").get_by_text("Cut-off and approvals").click()
        expect(page.frame_locator("iframe").get_by_text("Bad rate among the approved")).to_be_visible()


def test_however_one_arrives_at_a_stock_server_the_winner_and_the_model_are_at_hand(page, finished):
    winner, port = finished.findings.evaluation.final("ks_tuned"), free_port()
    name, weights = (
        f"ks trial {winner.number}",
        [f"{key}={value:.4g}" for key, value in winner.params.items()],
    )

    def follow(link):
        """In this tab, where MLflow would open another."""
        page.goto(
            f"http://127.0.0.1:{port}/"
            + page.locator("strong").get_by_role("link", name=link, exact=True).get_attribute("href")
        )

    def require_signposts():
        for link in (finished.recommended, name):
            shown = page.locator("strong").get_by_role("link", name=link, exact=True).first
            expect(shown).to_be_in_viewport(ratio=1, timeout=60_000)
        line = page.locator("p", has_text="Winner:").first
        for words in (f"val_ks={winner.metrics['val_ks']:.3f}", *weights):
            expect(line).to_contain_text(words)

    server = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--port",
        port,
        "--workers",
        1,
        "--no-serve-artifacts",
    ]
    with serving([*server, "--backend-store-uri", sqlite_url(finished.folder.parent / "mlflow.db")], port):
        page.goto(f"http://127.0.0.1:{port}/#/experiments")
        page.get_by_role("link", name="loans", exact=True).click()
        require_signposts()
        page.goto(f"http://127.0.0.1:{port}{runs_address('1', True)}")
        require_signposts()
        for way_back in (
            page.go_back,
            page.get_by_role("link", name=re.compile("^(Training r|R)uns$")).first.click,
        ):
            follow(name)
            expect(page.get_by_role("heading", name=f"{name} (winner)")).to_be_visible(timeout=60_000)
            expect(page.get_by_text(weights[-1])).to_be_in_viewport()
            way_back()
            require_signposts()
        page.reload()
        require_signposts()
        follow(finished.recommended)
        expect(page.get_by_text("Register this one")).to_be_visible(timeout=60_000)


def test_optuna_dashboard_lists_both_studies_and_agrees_on_importances(page, table, tmp_path):
    results = run(table, **HOLDOUT | {"trials": 8}, pruning=False, name="loans", out=tmp_path)
    port = free_port()
    with serving([*WORKBENCH, "ui", "--optuna", "--out", tmp_path, "--port", port], port):
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.get_by_text("loans/bce_tuned")).to_be_visible(timeout=60_000)
        for study in page.request.get(f"http://127.0.0.1:{port}/api/studies").json()["study_summaries"]:
            (shown,) = page.request.get(
                f"http://127.0.0.1:{port}/api/studies/{study['study_id']}/param_importances"
            ).json()["param_importances"]
            ours = results.findings.evaluation.looks[-1].importances[
                "ks_tuned" if study["study_name"] == "loans" else "bce_tuned"
            ]
            arm = "ks_tuned" if study["study_name"] == "loans" else "bce_tuned"
            detail = page.request.get(f"http://127.0.0.1:{port}/api/studies/{study['study_id']}").json()
            assert detail["best_trials"][0]["number"] == results.findings.evaluation.final(arm).number
            assert "cannot win" in detail["note"]["body"]
            assert {one["name"]: one["importance"] for one in shown} == pytest.approx(ours)


def test_the_dashboard_opens_on_the_named_study(page, copy):
    with printed_address("loans", "--out", copy, "--optuna") as address:
        page.goto(address)
        expect(page.get_by_text("Best Trial")).to_be_visible(timeout=60_000)
        expect(page.get_by_text("ks_weight").first).to_be_visible()


def test_in_jupyterlab_a_slider_redraws_and_a_link_opens_the_latest_report(page, tmp_path, copy):
    source = "import workbench\nloans = workbench.simulate_portfolio(2000).drop(columns='true_pd')\n"
    source += "workbench.tracked_objective(loans, target='bad').explore()"
    reports = [
        "%cd moved\nworkbench.load_results('./loans')",
        "from workbench.api.reports import rebuild\nrebuild(workbench.load_results('./loans').folder, ship='logistic')",
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(
        nbformat.v4.new_notebook(
            cells=[*map(nbformat.v4.new_code_cell, [source, *reports])], metadata=kernel
        ),
        tmp_path / "a.ipynb",
    )
    port = free_port()
    options = (
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--IdentityProvider.token=test",
    )
    offline = (
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    )
    with serving([sys.executable, "-m", "jupyterlab", *options, *offline], port, cwd=tmp_path):
        page.goto(f"http://127.0.0.1:{port}/lab/tree/a.ipynb?token=test&reset")
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Shift+Enter")
        before = page.locator("img.widget-image").get_attribute("src")
        page.locator(".noUi-base").first.click(position={"x": 5, "y": 2})
        expect(page.locator("img.widget-image")).not_to_have_attribute("src", before, timeout=30_000)
        expect(page.get_by_text(re.compile(r"With ks_weight = 0.*Validation KS"))).to_be_visible()
        page.locator(".noUi-handle").first.focus()
        for _ in range(8):
            page.keyboard.press("ArrowRight")
        expect(page.get_by_text(re.compile(r"With ks_weight = (0.[89]|1),.*Validation KS"))).to_be_visible(
            timeout=30_000
        )
        for cell, words in enumerate(["Use the boosted model", "You chose the logistic model"], 1):
            page.get_by_role("tab", name="a.ipynb").click()
            page.locator(".jp-Cell .cm-content").nth(cell).click()
            page.keyboard.press("Shift+Enter")
            page.locator(".jp-Cell").nth(cell).get_by_role("link", name="The full report").click()
            expect(page.frame_locator("iframe >> visible=true").get_by_text(words)).to_be_visible(
                timeout=30_000
            )
    assert len([one for one in runs_in(tmp_path / "runs", "study")[1] if " try " in one.info.run_name]) <= 5
