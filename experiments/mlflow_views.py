"""Drive the MLflow UI as a user would. With `workbench ui` running on the demo, this retakes docs/mlflow.png."""

import argparse
import io
import shutil
from urllib.parse import quote, urlencode

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from workbench import KSFocusedLoss

from .common import ROOT

LOADED_PLOTS = "[...document.querySelectorAll('[role=dialog] img')].filter(i => i.naturalWidth).length > 1"


def open_trials(page: Page, port: int, name: str) -> None:
    view = {
        "searchFilter": "tags.arm = 'ks_tuned' and tags.kind = 'trial'",
        "orderByKey": "metrics.`val_ks`",
        "orderByAsc": "false",
        "compareRunsMode": "CHART",
    }
    page.set_default_timeout(60_000)
    server = f"http://127.0.0.1:{port}"
    found = page.request.get(
        f"{server}/api/2.0/mlflow/experiments/get-by-name", params={"experiment_name": name}
    )
    number = found.json()["experiment"]["experiment_id"]
    page.goto(f"{server}/#/experiments/{number}/runs?{urlencode(view, quote_via=quote)}")
    page.get_by_text("ks trial").first.wait_for()
    page.get_by_role("button", name="Close").last.click()  # The assistant's side panel.


def compare_plots(page: Page, key: str) -> None:
    page.get_by_placeholder("Search metric charts").fill("plots")  # No metric matches; image panels stay.
    panel = page.get_by_test_id("experiment-view-compare-runs-card").filter(
        has=page.get_by_text(key, exact=True)
    )
    panel.locator("[data-component-id=fullscreen_button_chartcard]").click()
    page.wait_for_function(LOADED_PLOTS)


def parallel_coordinates(page: Page) -> None:
    page.get_by_placeholder("Search metric charts").fill("")
    page.get_by_role("button", name="Add chart").first.click()
    page.get_by_role("menuitem", name="Parallel coordinates").click()
    dialog = page.get_by_role("dialog")
    for box, names in ((1, KSFocusedLoss.ranges), (2, ["val_ks"])):
        dialog.get_by_role("combobox").nth(box).focus()
        for name in names:
            page.keyboard.type(name)
            page.keyboard.press("Enter")
        dialog.get_by_role("heading", name="Add new chart").click()
    for name in (*KSFocusedLoss.ranges, "val_ks"):
        dialog.locator("svg text", has_text=name[:8]).first.wait_for()


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--port", type=int, default=5000)
    port, shots = arguments.parse_args().port, []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1800, "height": 1050})
        open_trials(page, port, "demo")
        compare_plots(page, "ks")
        page.wait_for_timeout(3000)
        shots.append(page.screenshot())
        page.keyboard.press("Escape")
        parallel_coordinates(page)
        page.wait_for_timeout(1000)
        shots.append(page.screenshot())
    both = Image.new("RGB", (1800, 2100))
    for place, shot in enumerate(shots):
        both.paste(Image.open(io.BytesIO(shot)), (0, 1050 * place))
    both.save(ROOT / "docs" / "mlflow.png", optimize=True)


if __name__ == "__main__":
    main()
