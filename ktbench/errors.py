"""What a user is told: errors, as one message with no traceback, and warnings."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from pathlib import Path
from typing import Any

logger = logging.getLogger(__name__)


class RunError(Exception):
    """The run cannot go on, for a reason that the message explains. Exit code 1."""


class InputError(RunError):
    """A fault in the user's input or config. Exit code 2."""

    def __init__(self, message: str = "", trial: dict[str, Any] | None = None) -> None:
        """`trial` has settings of the kind that the message asks for, to see what else is needed."""
        super().__init__(message)
        self.trial = trial


class NotFound(InputError):
    """No stored answer has this id."""


class Unavailable(RunError):
    """A roster's database is away or busy. The same call may work later."""


class Pruned(RunError):
    """A search has stopped a trial that could not hope to win."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote the first few names for a message."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence naming the choices nearest to a wrong name, or all of them if none is near."""
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(wrong.casefold(), folded, n=3):
        return "Did you mean " + " or ".join(f"'{folded[name]}'" for name in nearest) + "?"
    return f"Choose from {listing(folded.values(), most=40)}."


def reason(error: BaseException) -> str:
    """Why something failed, in one line."""
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    return str(error) if isinstance(error, RunError) else f"{type(error).__name__}: {error}"


def why_unreadable(path: Path, error: Exception) -> str:
    """The first sentence of a parser's complaint. The rest is advice for programmers."""
    if not path.stat().st_size:
        return "it is empty"
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(": ") or type(error).__name__


Message = tuple[int, str]  # a level of `logging`, and a text
_collected: ContextVar[list[str]] = ContextVar("collected")
_held: ContextVar[list[Message]] = ContextVar("held")


def warn(message: str, *values: object) -> None:
    """`values` fill the message's `%s`, as in `logging`."""
    tell([(logging.WARNING, message % values if values else message)])


def note(text: str) -> None:
    tell([(logging.INFO, text)])


def tell(messages: list[Message]) -> None:
    if (held := _held.get(None)) is not None:
        held += messages
        return
    for level, text in messages:
        logger.log(level, text)
        if level == logging.WARNING:
            _collected.get([]).append(text)


@contextmanager
def holding_messages() -> Iterator[list[Message]]:
    """Yields a list that gains each note and warning, for `tell` to give later, or more than once."""
    held: list[Message] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Yields a list that gains each warning, however the program has set up its logging."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
