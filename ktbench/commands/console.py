"""What the commands show in the terminal, and keep in train.log."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from ktbench.reports.page import Document

_logger = logging.getLogger("ktbench")


def printable(text: str) -> str:
    """Spell out control characters, with which a name in a file could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(text: str) -> None:
    sys.stdout.write(printable(text) + "\n")
    sys.stdout.flush()


def show_table(frame: "pd.DataFrame", title: str = "") -> None:
    from ktbench.reports.page import cell_text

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


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.ERROR:  # the command reports an error itself, once
            prefix = "Warning: " if record.levelno == logging.WARNING else ""
            sys.stderr.write(prefix + printable(record.getMessage()) + "\n")


@contextmanager
def _handled_by(handler: logging.Handler) -> Iterator[None]:
    """Send ktbench's messages to `handler`, in place of any other of its kind."""
    before, propagate = _logger.handlers, _logger.propagate
    _logger.handlers = [*(each for each in before if type(each) is not type(handler)), handler]
    _logger.setLevel(logging.INFO)
    _logger.propagate = False
    try:
        yield
    finally:
        _logger.handlers, _logger.propagate = before, propagate
        handler.close()


def logging_to_console(level: int) -> AbstractContextManager[None]:
    return _handled_by(_ConsoleHandler(level))


def logging_to_file(path: Path) -> AbstractContextManager[None]:
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    return _handled_by(handler)
