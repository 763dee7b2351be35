"""paper.tex and paper.md."""

import textwrap

from ktbench.io.outputs import Outputs
from ktbench.reports.formats import latex_text, markdown_text
from ktbench.reports.paper import (
    BETTER,
    CUT_SHORT,
    DIGITS,
    OTHER_FOLDS,
    WORSE,
    Cell,
    Paper,
    ResultsTable,
)

_LATEX_MARKS = {BETTER: "*", WORSE: r"\dagger", OTHER_FOLDS: r"\ddagger", CUT_SHORT: r"\S"}
# These keep a table inside the text of a one-column article.
_COLUMNS_ACROSS = 3
_HEADING_LETTERS = 17
_LABEL_LETTERS = 20


def write_paper(paper: Paper, outputs: Outputs) -> None:
    notes = paper.left_out if paper.tables else ["No run is fit for a paper.", *paper.left_out]
    latex = [r"% To \input into a document that has \usepackage{booktabs}."]
    latex += [f"% {latex_text(note)}" for note in notes] + [_latex(each) for each in paper.tables]
    outputs.save_text("paper.tex", "\n".join(latex) + "\n")
    markdown = [_markdown(each) for each in paper.tables] + [markdown_text(each) for each in notes]
    outputs.save_text("paper.md", "\n\n".join(markdown) + "\n")


def _figures(cell: Cell) -> str:
    text = f"{cell.group.mean:.{DIGITS}f}"
    return f"{text} ± {cell.group.spread:.{DIGITS}f}" if len(cell.group.runs) > 1 else text


def _markdown(table: ResultsTable) -> str:
    lines = [["model", *(markdown_text(column.title) for column in table.columns)]]
    lines.append(["---"] * len(lines[0]))
    for label in table.rows:
        cells = [_markdown_cell(column.cells.get(label)) for column in table.columns]
        lines.append([markdown_text(label), *cells])
    grid = "\n".join("| " + " | ".join(line) + " |" for line in lines)
    return f"{grid}\n\n{markdown_text(table.caption)}"


def _markdown_cell(cell: Cell | None) -> str:
    if cell is None:
        return ""
    text = f"**{_figures(cell)}**" if cell.is_best else _figures(cell)
    return f"{text} {markdown_text(''.join(cell.marks))}".rstrip()


def _latex(table: ResultsTable) -> str:
    caption = latex_text(table.caption)
    for mark in (WORSE, OTHER_FOLDS, CUT_SHORT):
        caption = caption.replace(mark, f"${_LATEX_MARKS[mark]}$")
    lines = [r"\begin{table}", r"\centering\footnotesize", rf"\caption{{{caption}}}", r"\smallskip"]
    for start in range(0, len(table.columns), _COLUMNS_ACROSS):
        columns = table.columns[start : start + _COLUMNS_ACROSS]
        headings = [_wrapped(column.title, _HEADING_LETTERS, "b") for column in columns]
        if start:
            lines.append(r"\par\medskip")
        lines += [rf"\begin{{tabular}}{{l{'l' * len(columns)}}}", r"\toprule"]
        lines += [" & ".join(["Model", *headings]) + r" \\", r"\midrule"]
        for label in table.rows:
            if any(label in column.cells for column in columns):
                cells = [_latex_cell(column.cells.get(label)) for column in columns]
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


def _latex_cell(cell: Cell | None) -> str:
    if cell is None:
        return "--"
    figures = _figures(cell).replace("±", r"\pm")
    if cell.is_best:
        figures = rf"\mathbf{{{figures}}}"
    if cell.marks:
        figures += "^{" + "".join(_LATEX_MARKS[mark] for mark in cell.marks) + "}"
    return f"${figures}$"
