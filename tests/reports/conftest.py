import pytest


@pytest.fixture
def no_drawing(monkeypatch):
    """For tests that read only tables."""
    monkeypatch.setattr("ktbench.reports.charts.can_draw", lambda _: True)
    monkeypatch.setattr("ktbench.reports.charts.draw", lambda *_: "")
