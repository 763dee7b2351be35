"""A roster in a file, and the roster that a run of `model=live` starts."""

import errno
import os
import zipfile
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ktbench.data.ids import places_in
from ktbench.errors import InputError
from ktbench.io.writing import Outputs
from ktbench.live.correction import Correction
from ktbench.live.hash_table import copy_of
from ktbench.live.shared import with_item_priors
from ktbench.live.tracker import Tracker
from ktbench.storage.migrations import current_roster
from ktbench.storage.saving import load_predictor
from ktbench.storage.state import keys_of_state, load_state, save_state
from ktbench.tracing.models.live import Live
from ktbench.tutor.arguments import is_folder, path_of
from ktbench.tutor.course import Descriptions
from ktbench.tutor.register import Register, names_in_rows
from ktbench.tutor.state import State
from ktbench.tutor.store import MemoryStore, Store

FORMAT = 3
_NOT_A_ROSTER = (EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile)


def save(store: Store, path: str | PathLike[str]) -> None:
    if is_folder(path):
        raise InputError(f"{path} is a folder. Give the name of a file, such as class.roster.")
    file = path_of(path)
    store.state()
    with store.writing():  # so that the state is that of these very events
        events, state = list(store.events()), store.state()
    saved = {
        "roster": FORMAT,
        "start": _packed(store.start if isinstance(store, MemoryStore) else State()),
        "events": events,
        "state": _packed(state) if events else None,
    }
    try:
        Outputs(file.parent, "Roster.save", "choose another name", _is_roster).check([file.name])
        target = Path(os.path.realpath(file))
        with FileLock(target.with_name(f".{target.name}.lock")):  # processes take turns
            save_state(file, saved)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EIO):  # no fault of the path
            raise
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def load(path: str | PathLike[str]) -> MemoryStore:
    if is_folder(path):
        return MemoryStore(_start_of_run(path))
    try:
        saved = load_state(path_of(path))
        if saved["roster"] not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} is in format {saved['roster']}, and this ktbench reads up to format {FORMAT}. "
                "Upgrade ktbench."
            )
        saved = current_roster(saved)
        state = saved["state"] and _unpacked(saved["state"])
        return MemoryStore(_unpacked(saved["start"]), saved["events"], state)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except _NOT_A_ROSTER as error:
        raise InputError(
            f"{path} is not a saved roster, or is damaged. A database is opened with Roster.open."
        ) from error


def _packed(state: State) -> list[Any]:
    return [state.parts(), state.tracker.packed()]


def _unpacked(packed: list[Any]) -> State:
    parts, arrays = packed
    return State.of_parts(parts, Tracker.unpacked(arrays))


def _is_roster(path: Path) -> bool:
    """An empty file passes too, as `tempfile` makes them to be written."""
    try:
        return not path.stat().st_size or "roster" in keys_of_state(path)
    except _NOT_A_ROSTER:
        return False


def _start_of_run(run: str | PathLike[str]) -> State:
    predictor = load_predictor(run)
    if not isinstance(model := predictor.model, Live):
        raise InputError(f"{run} is not a run of model=live, so a roster cannot open it.")
    codes, cells = predictor.codes, copy_of(model.cells_)
    items, skills = codes.items.names.tolist(), codes.skills.names.tolist()
    item_skills = dict(zip(items, names_in_rows(model.item_skills_[1:, 1:], skills), strict=True))
    if vectors := codes.item_vectors:  # items that are described, but not yet answered
        is_new = places_in(codes.items.names, vectors.items) < 0
        numbers = len(items) + 1 + np.arange(is_new.sum())
        cells = with_item_priors(cells, numbers, vectors.described.prior[1:][is_new])
        items += vectors.items[is_new].tolist()
    return State(
        head=model.head_,
        correction=model.correction_ or Correction.prior(),
        is_corrected=model.correction_ is not None,
        tracker=Tracker(cells),
        register=Register([[], items, skills], item_skills),
        descriptions=Descriptions(vectors=vectors, is_of_run=vectors is not None),
        plan=predictor.data.plan,
        training=replace(predictor.data, answers=None, times=None, stretches=None),
        run_items=len(item_skills),
    )
