"""Warnings. Each is logged when it arises, and also reaches the result of the run under way."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger(__name__)

_collected: ContextVar[list[str]] = ContextVar("collected")


def warn(message: str, *values: object) -> None:
    """`values` fill the message's `%s`, as in `logging`."""
    text = message % values if values else message
    logger.warning(text)
    _collected.get([]).append(text)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Yields a list that gains each warning, however the program has set up its logging."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
