import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from experiments.mlflow_views import compare_plots, open_trials, parallel_coordinates

from .support import MARKUP, WORKBENCH, free_port, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH, so the pages are not checked")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.route(lambda url: not url.startswith(("file:", "http://127.0.0.1")), lambda route: route.abort())
        yield page
        browser.close()


def test_the_report_is_self_contained_fits_a_laptop_and_keeps_text_as_text(page, finished):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(finished.report.as_uri())
    assert len([url for url in requests if not url.startswith("data:")]) == 1
    assert finished.report.stat().st_size < 3e6
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for part in (".lead", "img", ".facts"):
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)
    assert page.get_by_role("cell", name=MARKUP, exact=True).count() == 3  # Top features, features, segments.
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 inside its margins.
    assert page.evaluate("document.documentElement.scrollWidth") <= 688


def test_the_mlflow_ui_sorts_and_compares_the_runs_of_a_moved_folder(page, finished, tmp_path):
    out, port = shutil.copytree(finished.folder.parent, tmp_path / "moved"), free_port()
    trials = finished.trials.query("arm == 'ks_tuned'")
    with serving([*WORKBENCH, "ui", "--out", out, "--port", port], port):
        open_trials(page, port, "loans")
        expect(page.locator(".ag-row[row-index='0']").get_by_role("link").first).to_have_text(
            f"ks trial {trials.number[trials.val_ks.idxmax()]}"
        )
        compare_plots(page, "ks")
        page.keyboard.press("Escape")
        parallel_coordinates(page)


def test_optuna_dashboard_lists_both_studies(page, finished):
    port = free_port()
    with serving([*WORKBENCH, "ui", "--optuna", "--out", finished.folder.parent, "--port", port], port):
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.get_by_text("loans/bce_tuned")).to_be_visible(timeout=60_000)
