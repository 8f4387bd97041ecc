"""Drives the MLflow UI as a user would."""

import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from ..support import WORKBENCH, free_port, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def laptop_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(60_000)
        page.route(lambda url: not url.startswith(("file:", "http://127.0.0.1")), lambda route: route.abort())
        yield page
        browser.close()


@contextmanager
def printed_address(*arguments):
    port = free_port()
    with serving(
        [*WORKBENCH, "ui", *arguments, "--port", port], port, stdout=subprocess.PIPE, text=True
    ) as server:
        yield re.search(r"http\S+", server.stdout.readline())[0]


def run_row(page, number):
    return page.locator(f".ag-row[row-index='{number}']")


def compare(page, rows):
    for number in rows:
        run_row(page, number).locator("input[type=checkbox]").first.check()
    page.get_by_role("button", name="Compare").click()


def show_plot(page, file, runs):
    """The natural and the shown width of each run's copy."""
    page.get_by_text(file).click()
    page.wait_for_timeout(500)
    loaded = "[...document.images].filter(image => image.naturalWidth > 500 && image.checkVisibility())"
    page.wait_for_function(f"{loaded}.length == {runs}")
    return page.evaluate(f"{loaded}.map(image => [image.naturalWidth, image.width])")
