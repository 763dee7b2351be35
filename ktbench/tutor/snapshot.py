"""A copy of a roster's state in its database, so that a restart need not replay every answer.

Part 0 has all but the tracker's arrays, whose bytes follow in order. Only the very code that wrote a
snapshot reads it. Any other replays the answers, so this format needs no migrations.
"""

import io
import zlib
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from ktbench.live import steps
from ktbench.live.compiling import source_stamp
from ktbench.live.hash_table import table_in, used_rows
from ktbench.live.head import PRETRAINED
from ktbench.live.tracker import Tracker
from ktbench.storage.state import read_state, state_bytes
from ktbench.tutor.databases import Database
from ktbench.tutor.state import State
from ktbench.version import __version__

_BYTES_A_PART = 8 << 20
_SPARE = 1.25  # room to grow, which takes no memory until it is used


@cache
def _stamp() -> bytes:
    own = [*sorted(Path(__file__).parent.glob("*.py")), PRETRAINED]
    checksum = zlib.crc32(b"".join(path.read_bytes() for path in own))
    return f"{__version__} {source_stamp()} {checksum}\n".encode()


def _arrays(state: State) -> list[np.ndarray]:
    learners, *tables = state.tracker.state
    return [learners[: len(state.register.learners) + 1], *map(used_rows, tables)]


def _pieces(array: np.ndarray) -> list[np.ndarray]:
    data = array.view(np.uint8)
    return [data[start : start + _BYTES_A_PART] for start in range(0, len(data), _BYTES_A_PART)]


def save(database: Database, state: State, position: int) -> None:
    """Within a transaction."""
    arrays = _arrays(state)
    first = _stamp() + state_bytes([state.parts(), [len(each) for each in arrays]])
    pieces = [first, *(piece.data for array in arrays for piece in _pieces(array))]
    database.run("delete from ktbench_snapshot")
    for part, piece in enumerate(pieces):
        database.run("insert into ktbench_snapshot values (?, ?, ?)", position, part, piece)
    database.run("update ktbench_store set snapshot = ?", position)


def load(database: Database, position: int) -> tuple[State, int]:
    """The state and its position. They are empty and 0 if the snapshot is gone or is other code's."""
    query = "select content from ktbench_snapshot where position = ? and part = ?"
    numbers = count()

    def next_part() -> bytes:
        rows = database.rows(query, position, next(numbers))
        return rows[0][0] if rows else b""

    if not (first := next_part()).startswith(_stamp()):
        return State(), 0
    parts, lengths = read_state(io.BytesIO(first[len(_stamp()) :]))
    loaded, arrays = Tracker(), []
    for blank, length in zip(_arrays(State()), lengths, strict=True):
        arrays.append(np.zeros(int(_SPARE * length), blank.dtype))
        for piece in _pieces(arrays[-1][:length]):
            if len(content := next_part()) != len(piece):  # it was replaced meanwhile
                return State(), 0
            piece[:] = np.frombuffer(content, np.uint8)
    loaded.state = steps.State(arrays[0], *map(table_in, arrays[1:], lengths[1:]))
    return State.of_parts(parts, loaded), position
