import pytest


@pytest.fixture
def no_drawing(monkeypatch):
    """For tests that read only tables."""
    monkeypatch.setattr("ktbench.reports.figures.draw", lambda *_: "")
