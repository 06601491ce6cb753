"""Rewrite the README's screenshot: `python -m scripts.make_screenshot`."""

import tempfile

from playwright.sync_api import sync_playwright

from tests.browser.driver import dashboard, launch, open_example
from tests.support import ROOT

with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder, dashboard(folder) as (url, _):
    page = launch(playwright.chromium).new_page(viewport={"width": 1440, "height": 1090})
    open_example(page, url, "Handwritten digits").mouse.move(0, 0)
    page.screenshot(path=ROOT / "docs" / "summary.png")
