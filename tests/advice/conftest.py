"""class.html, opened in the headless browser."""

from pathlib import Path

import pytest

from ktbench.advice.page import render
from tests.advice.support import advice_of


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
