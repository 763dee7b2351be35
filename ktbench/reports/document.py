"""A document of panels as HTML, Markdown, LaTeX and CSV, with every name shown as it was typed."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle
from numbers import Integral, Real
from typing import Any

import pandas as pd
from jinja2 import Template
from markupsafe import Markup

from ktbench.evaluation.panels import Panel
from ktbench.io.writing import Outputs
from ktbench.reports import charts
from ktbench.reports.pages import template

_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row it would be an argument of the \\ before
    "*": "{*}",
    "±": r"$\pm$",
}


@dataclass
class Document:
    title: str
    subtitle: str = ""
    warnings: list[str] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)


def document_files(name: str) -> list[str]:
    return [f"{name}.{kind}" for kind in ("csv", "md", "tex", "html")]


def write_document(document: Document, rows: pd.DataFrame, outputs: Outputs, name: str) -> None:
    """Write the four files. The CSV holds `rows`; only the HTML has the figures."""
    outputs.save_csv(f"{name}.csv", rows)
    outputs.save_text(f"{name}.md", _markdown(document))
    outputs.save_text(f"{name}.tex", _latex(document))
    outputs.save_text(f"{name}.html", render(document))


def write_figures(document: Document, outputs: Outputs, folder: str) -> None:
    """Each figure of a comparison as PDF and SVG, named after its title."""
    from ktbench.reports.figures import as_file

    styles, taken = _model_styles(document.panels), Counter[str]()
    for panel in document.panels:
        if panel.kind != "table" and len(panel.frame):
            name = "-".join(re.findall(r"\w+", panel.title.lower().replace("'", "")))[:80]
            taken[name] += 1
            name += f"-{taken[name]}" if taken[name] > 1 else ""
            for kind in ("pdf", "svg"):
                with outputs.writing(f"{folder}/{name}.{kind}") as path:
                    path.write_bytes(as_file(panel, kind, styles))


def cell_text(value: Any) -> str:
    if value is None or pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:.4f}" if isinstance(value, Real) else str(value)


def without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns that would show nothing."""
    return frame.loc[:, ~(frame.isna() | (frame == "")).all()]


def _model_styles(panels: Iterable[Panel]) -> charts.Styles:
    """A colour and a dash for each model that these figures show, to be the same in them all."""
    figures = [each.frame for each in panels if each.kind != "table"]
    models = [model for frame in figures if frame.columns[0] == "model" for model in frame["model"]]
    return dict(zip(dict.fromkeys(models), cycle(charts.LINES), strict=False))


def _drawn(panel: Panel, styles: charts.Styles) -> Markup:
    if charts.can_draw(panel):
        return Markup(charts.draw(panel, styles))
    from ktbench.reports.figures import draw  # Matplotlib is slow to import

    return Markup(draw(panel, styles))


@cache
def _template() -> Template:
    return template("ktbench.reports", "page.html", cell=cell_text, svg=_drawn)


def render(document: Document) -> str:
    """One self-contained HTML page."""
    return _template().render(vars(document), styles=_model_styles(document.panels))


def _tables(document: Document) -> list[Panel]:
    return [panel for panel in document.panels if panel.kind == "table" and len(panel.frame)]


def _cells(panel: Panel) -> list[list[str]]:
    rows = [tuple(panel.frame.columns), *panel.frame.itertuples(index=False, name=None)]
    return [[cell_text(value) for value in row] for row in rows]


def markdown_text(text: str) -> str:
    # An underscore inside a word is not markup, and metric names are full of them.
    return re.sub(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def markdown_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _markdown(document: Document) -> str:
    blocks = [f"# {markdown_text(document.title)}", markdown_text(document.subtitle)]
    blocks += [f"> {markdown_text(warning)}" for warning in document.warnings]
    for panel in _tables(document):
        lines = [markdown_row(map(markdown_text, row)) for row in _cells(panel)]
        lines.insert(1, "|" + "---|" * panel.frame.shape[1])
        blocks += [
            f"## {markdown_text(panel.title)}",
            "\n".join(lines),
            markdown_text(panel.caption),
        ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def latex_text(text: str) -> str:
    printable = "".join(letter for letter in " ".join(text.split()) if letter.isprintable())
    escaped = printable.translate(str.maketrans(_LATEX))
    return re.sub(r"-(?=-)", "-{}", escaped)  # two hyphens would be set as one dash


def _latex(document: Document) -> str:
    """Tables to \\input into a paper. They need no package."""
    blocks = [latex_text(text) for text in (document.subtitle, *document.warnings)]
    for panel in _tables(document):
        cells = _cells(panel)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        columns = "".join("p{4cm}" if width > 30 else "l" for width in widths)
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in cells)
        caption = latex_text(f"{panel.title}. {panel.caption}")
        lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows]
        lines += [r"\hline", r"\end{tabular}", r"\end{table}"]
        blocks.append("\n".join(lines))
    return "\n\n".join(block for block in blocks if block) + "\n"
