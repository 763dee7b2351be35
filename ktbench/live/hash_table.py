"""A hash table of records in plain arrays, which compiled code can use and a file can hold."""

from typing import NamedTuple

import numpy as np

from ktbench.live.compiling import compiled, jitable

BLANK = 0  # the row that stays all zeros, and stands for every key that is not there


class HashTable(NamedTuple):
    rows: np.ndarray  # records with a `key`, in the order that they were added, then spare ones
    slots: np.ndarray  # (twice the rows,) where each key's row is; at most half are taken
    used: np.ndarray  # (1,) the rows in use, the blank one included


def records(*fields: tuple) -> np.dtype:
    """A type of record whose fields can be read as attributes, also outside compiled code."""
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


def new_table(record: np.dtype) -> HashTable:
    return HashTable(np.zeros(1, record), np.zeros(2, np.int32), np.ones(1, np.int64))


def table_of(rows: np.ndarray, spare: int = 0) -> HashTable:
    """A table with a copy of these rows, of which the first is the blank one."""
    room = np.zeros(len(rows) + spare, rows.dtype)
    room[: len(rows)].view(np.uint8)[:] = rows.view(np.uint8)  # far quicker than by field
    return table_in(room, len(rows))


def table_in(rows: np.ndarray, used: int) -> HashTable:
    """A table in this very array, whose first rows are in use and whose others are zeros."""
    table = HashTable(rows, np.zeros(2 * len(rows), np.int32), np.array([used]))
    _index(table.slots, np.ascontiguousarray(rows["key"][:used]))
    return table


def used_rows(table: HashTable) -> np.ndarray:
    return table.rows[: table.used[0]]


def copy_of(table: HashTable) -> HashTable:
    return table_of(used_rows(table))


def with_room(table: HashTable, more: int) -> HashTable:
    """This table, or a larger one if it cannot take so many more keys. Sizes at least double, so
    growing costs a constant time for each key."""
    if table.used[0] + more <= len(table.rows):
        return table
    return table_of(used_rows(table), max(more, 2 * len(table.rows) - int(table.used[0])))


def rows_with(table: HashTable, keys: np.ndarray) -> np.ndarray:
    """A copy of each key's row, or of the blank one."""
    found = np.empty(len(keys), np.int64)
    _find_all(table, keys, found)
    return table.rows.take(found)


def add_keys(table: HashTable, keys: np.ndarray) -> np.ndarray:
    """Where each key's row is. The caller has made room."""
    found = np.empty(len(keys), np.int64)
    _add_all(table, keys, found)
    return found


@jitable
def find(table: HashTable, key: int) -> int:
    """The key's row, or BLANK."""
    slot = _first_slot(table.slots, key)
    while table.slots[slot] != BLANK and table.rows[table.slots[slot]].key != key:
        slot = _next_slot(table.slots, slot)
    return table.slots[slot]


@jitable
def likely_row(table: HashTable, key: int) -> int:
    """The first row that `find` would look at."""
    return table.slots[_first_slot(table.slots, key)]


@jitable
def find_or_add(table: HashTable, key: int) -> int:
    """The key's row, which is all zeros if it is new. The caller has made room."""
    row = find(table, key)
    if row == BLANK:
        row = table.used[0]
        table.used[0] += 1
        table.rows[row].key = key
        table.slots[_free_slot(table.slots, key)] = row
    return row


@jitable
def _first_slot(slots: np.ndarray, key: int) -> int:
    # Multiplying by a large odd number spreads keys that differ little.
    mixed = np.uint64(key ^ (key >> 31)) * np.uint64(0x9E3779B97F4A7C15)
    return (int(np.int64(mixed >> np.uint64(33))) * len(slots)) >> 31  # 31 bits, scaled to fit


@jitable
def _next_slot(slots: np.ndarray, slot: int) -> int:
    return slot + 1 if slot + 1 < len(slots) else 0


@jitable
def _free_slot(slots: np.ndarray, key: int) -> int:
    slot = _first_slot(slots, key)
    while slots[slot] != BLANK:
        slot = _next_slot(slots, slot)
    return slot


@compiled
def _index(slots: np.ndarray, keys: np.ndarray) -> None:
    for row in range(1, len(keys)):
        slots[_free_slot(slots, keys[row])] = row


@compiled
def _find_all(table: HashTable, keys: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(keys)):
        out[at] = find(table, keys[at])


@compiled
def _add_all(table: HashTable, keys: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(keys)):
        out[at] = find_or_add(table, keys[at])
