"""A headless Chromium for the tests of class.html."""

import os
import shutil
from pathlib import Path

import pytest

from ktbench.advice.page import render
from tests.advice.support import advice_of


@pytest.fixture(scope="module")
def browser():
    found = list(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])))
    if not found:
        missing = pytest.fail if os.environ.get("KTBENCH_REQUIRE_BROWSER") else pytest.skip
        missing("There is no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found[0])


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for all the tests, and the list of its script errors, dialogs and requests."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent))
    page.add_init_script("window.print = () => {}")  # the tests print to PDF
    page.set_default_timeout(20_000)
    return page, faults


@pytest.fixture
def opened(tab):
    """Opens the page for a log, or else out/class.html. Any fault of the tab fails the test."""
    page, faults = tab
    faults.clear()

    def open_page(log=None, **options):
        file = Path("out/class.html").resolve()
        if log is not None:
            file.parent.mkdir(exist_ok=True)
            file.write_text(render(advice_of(log, **options)), encoding="utf-8")
        page.set_viewport_size({"width": 1280, "height": 720})
        page.emulate_media(media="null")
        page.goto("about:blank")
        page.goto(file.as_uri())
        return page

    yield open_page
    assert not faults
