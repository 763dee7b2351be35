"""A document of panels as one self-contained HTML page."""

from dataclasses import dataclass, field
from functools import cache
from numbers import Integral, Real
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, Template
from markupsafe import Markup

from ktbench.evaluation.panels import Panel
from ktbench.reports.figures import draw, is_wide


@dataclass
class Document:
    title: str
    subtitle: str = ""
    warnings: list[str] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)


def cell_text(value: Any) -> str:
    if value is None or pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:.4f}" if isinstance(value, Real) else str(value)


def without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Less the columns that would show nothing."""
    return frame.loc[:, ~(frame.isna() | (frame == "")).all()]


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("ktbench.reports"), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"cell": cell_text, "svg": lambda panel: Markup(draw(panel))}
    environment.tests["wide"] = is_wide
    return environment.get_template("page.html")


def render(document: Document) -> str:
    return _template().render(vars(document))
