"""The paper's tables, set in LaTeX and in Markdown."""

import textwrap
from typing import Any

import numpy as np

from ktbench.io.writing import Outputs
from ktbench.reports.document import latex_text, markdown_row, markdown_text
from ktbench.reports.paper import CUT_SHORT, DIGITS, OTHER_FOLDS, WORSE, PaperTable

_LATEX_MARKS = {WORSE: r"\dagger", OTHER_FOLDS: r"\ddagger", CUT_SHORT: r"\S"}
# These keep a table inside the text of a one-column article.
_COLUMNS_ACROSS = 3
_HEADING_LETTERS = 17
_LABEL_LETTERS = 20


def write_paper(tables: list[PaperTable], left_out: list[str], outputs: Outputs) -> None:
    notes = left_out if tables else ["No run is fit for a paper.", *left_out]
    latex = [r"% To \input into a document that has \usepackage{booktabs}."]
    latex += [f"% {latex_text(note)}" for note in notes] + [_latex(each) for each in tables]
    outputs.save_text("paper.tex", "\n".join(latex) + "\n")
    markdown = [_markdown(each) for each in tables] + [markdown_text(each) for each in notes]
    outputs.save_text("paper.md", "\n\n".join(markdown) + "\n")


def _figures(cell: Any) -> str:
    text = f"{cell.score:.{DIGITS}f}"
    return text if np.isnan(cell.spread) else f"{text} ± {cell.spread:.{DIGITS}f}"


def _markdown(table: PaperTable) -> str:
    titles, columns = zip(*table.columns(), strict=True)
    lines = [["model", *map(markdown_text, titles)], ["---"] * (1 + len(titles))]
    for label in table.rows():
        lines.append([markdown_text(label), *(_markdown_cell(each.get(label)) for each in columns)])
    return "\n".join([*map(markdown_row, lines), "", markdown_text(table.caption)])


def _markdown_cell(cell: Any) -> str:
    if cell is None:
        return ""
    text = f"**{_figures(cell)}**" if cell.best else _figures(cell)
    return f"{text} {markdown_text(cell.marks)}".rstrip()


def _latex(table: PaperTable) -> str:
    caption, all_columns, rows = latex_text(table.caption), table.columns(), table.rows()
    for mark, command in _LATEX_MARKS.items():
        caption = caption.replace(mark, f"${command}$")
    lines = [r"\begin{table}", r"\centering\footnotesize", rf"\caption{{{caption}}}", r"\smallskip"]
    for start in range(0, len(all_columns), _COLUMNS_ACROSS):
        titles, columns = zip(*all_columns[start : start + _COLUMNS_ACROSS], strict=True)
        headings = [_wrapped(title, _HEADING_LETTERS, "b") for title in titles]
        if start:
            lines.append(r"\par\medskip")
        lines += [rf"\begin{{tabular}}{{l{'l' * len(columns)}}}", r"\toprule"]
        lines += [" & ".join(["Model", *headings]) + r" \\", r"\midrule"]
        for label in rows:
            if any(label in column for column in columns):
                cells = [_latex_cell(column.get(label)) for column in columns]
                lines.append(" & ".join([_wrapped(label, _LABEL_LETTERS, "t"), *cells]) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join([*lines, r"\end{table}"])


def _wrapped(text: str, letters: int, aligned: str) -> str:
    """A name on as many lines as it needs, aligned by its top ("t") or bottom ("b") one."""
    lines = textwrap.wrap(text, letters, break_long_words=False)
    if len(lines) < 2:
        return latex_text(text)
    stacked = r" \\ ".join(map(latex_text, lines))
    return rf"\begin{{tabular}}[{aligned}]{{@{{}}l@{{}}}}{stacked}\end{{tabular}}"


def _latex_cell(cell: Any) -> str:
    if cell is None:
        return "--"
    figures = _figures(cell).replace("±", r"\pm")
    if cell.best:
        figures = rf"\mathbf{{{figures}}}"
    if cell.marks:
        figures += "^{" + cell.marks.translate(str.maketrans(_LATEX_MARKS)) + "}"
    return f"${figures}$"
