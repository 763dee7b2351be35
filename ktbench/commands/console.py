"""What the commands show in the terminal, and keep in train.log."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from ktbench.reports.document import Document
    from ktbench.storage.folder import RunFolder

_logger = logging.getLogger("ktbench")


def printable(text: str) -> str:
    """Spell out control characters, with which a name in a file could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(text: str) -> None:
    sys.stdout.write(printable(text) + "\n")
    sys.stdout.flush()


def show_table(frame: "pd.DataFrame", title: str = "") -> None:
    from ktbench.reports.document import cell_text

    if title:
        say(f"\n{title}")
    columns = [Column(Text(printable(str(name))), overflow="fold") for name in frame.columns]
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in frame.itertuples(index=False, name=None):
        table.add_row(*(Text(printable(cell_text(value))) for value in row))  # Text: no markup
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def show_tables(document: "Document") -> None:
    for warning in document.warnings:
        say(warning)
    for panel in document.panels:
        if panel.kind == "table" and len(panel.frame):
            show_table(panel.frame, panel.title)


def show_results(folder: "RunFolder") -> None:
    from ktbench.reports.run_report import metrics_caption, metrics_table, run_title, run_warnings

    record, metrics = folder.record(), folder.metrics()
    show_table(metrics_table(metrics), run_title(record))
    for sentence in filter(
        None, [metrics_caption(record, metrics), *run_warnings(record, metrics)]
    ):
        say(sentence)
    say(f"Run folder: {folder.path}")


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        sys.stderr.write(prefix + printable(record.getMessage()) + "\n")


@contextmanager
def logging_to_console(level: int) -> Iterator[None]:
    """Show ktbench's messages from this level up, in place of any other level."""
    handlers, propagate, own_level = _logger.handlers, _logger.propagate, _logger.level
    others = [each for each in handlers if not isinstance(each, _ConsoleHandler)]
    _logger.handlers, _logger.propagate = [*others, _ConsoleHandler(level)], False
    _logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        _logger.handlers, _logger.propagate = handlers, propagate
        _logger.setLevel(own_level)
