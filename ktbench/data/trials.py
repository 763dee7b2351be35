"""Trying the setting that a refusal asks for, so that one message can give all that a file needs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ktbench.errors import InputError, collecting_warnings

_MOST_TRIALS = 6


@contextmanager
def all_faults_at_once(read_with: Callable[[dict[str, Any]], object]) -> Iterator[None]:
    """`read_with` reads the file again with some settings changed."""
    try:
        yield
    except InputError as first:
        if first.trial is None:
            raise
        with _in_silence():
            others = _further_faults(first, read_with)
        if not others:
            raise
        faults = [f"{number}. {fault}" for number, fault in enumerate([first, *others], 1)]
        raise InputError(
            "\n".join([f"There are {len(faults)} things to settle:", *faults])
        ) from first


def _further_faults(
    first: InputError, read_with: Callable[[dict[str, Any]], object]
) -> list[InputError]:
    faults, changes = [first], dict[str, Any]()
    while (trial := faults[-1].trial) and len(faults) <= _MOST_TRIALS:
        columns = changes.get("columns", {}) | trial.get("columns", {})
        changes |= trial | {"columns": columns}
        try:
            read_with(changes)
            break
        except InputError as fault:
            # A column that was left out only to get further may itself cause a fault.
            is_doubtful = fault.trial is None and False in columns.values()
            if is_doubtful or str(fault) in map(str, faults):
                break
            faults.append(fault)
    return faults[1:]


@contextmanager
def _in_silence() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with collecting_warnings():
            yield
    finally:
        logging.disable(before)
