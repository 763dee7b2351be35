"""The files that a sweep or a search keeps beside its runs."""

import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path

from ktbench.errors import warn
from ktbench.io.outputs import Outputs
from ktbench.storage.damage import is_cut_short, move_aside


def claim_sweep_folder(folder: Path, is_search: bool) -> AbstractContextManager[None]:
    """Refuse a folder in which the sweep would replace a user's file. Hold it while the sweep runs."""
    outputs = Outputs(folder, "a sweep", "choose another hydra.sweep.dir=", _is_hydras)
    names = ["multirun.yaml", "optimization_results.yaml"] if is_search else ["multirun.yaml"]
    outputs.check(names)
    if is_search:
        if not any(
            folder.glob("*/run.json")
        ):  # beside its runs they are a search's, even if damaged
            outputs.check(["search.json", "search.db"])
        mend_search(folder)
    return outputs.written_by_a_library(names)


def _is_hydras(path: Path) -> bool:
    """Whether it is Hydra's record of one of our sweeps, or Optuna's of a search."""
    if path.name == "search.json":
        return False
    content = path.read_bytes()
    if path.name == "search.db":
        return not content or b"study_user_attributes" in content  # one of Optuna's tables
    is_a_sweeps = b"ktbench.commands.sweep.Sweep" in content
    return not content or is_a_sweeps or content.startswith(b"name: optuna")


def mend_search(folder: Path) -> None:
    """Set aside whichever is damaged, so that the search writes it anew."""
    subject, database = folder / "search.json", folder / "search.db"
    if subject.exists() and is_cut_short(subject):
        move_aside(subject)
        warn(
            "%s is damaged, so nothing tells whether the search began with this model, metric, "
            "data and code. It is written anew.",
            subject,
        )
    if database.exists() and not _is_whole(database):
        move_aside(database)
        warn(
            "%s is damaged, so the search begins again. The runs so far stay, and are ranked too.",
            database,
        )


def _is_whole(database: Path) -> bool:
    if not database.stat().st_size:  # SQLite would take it for a new one, in silence
        return False
    try:
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.OperationalError:  # another search has it locked, which is no damage
        return True
    except sqlite3.DatabaseError:
        return False
