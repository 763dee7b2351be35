"""The errors that a user sees as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class RunError(Exception):
    """The run cannot go on, for a reason that the message explains. Exit code 1."""


class InputError(RunError):
    """A fault in the user's input or config. Exit code 2."""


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
