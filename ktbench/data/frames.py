"""A log as a data frame, and such a frame as the same log again.

What the columns cannot say, such as which of them are features, travels in `frame.attrs`.
"""

import gc
from contextlib import ExitStack
from itertools import pairwise

import pandas as pd

from ktbench.data.folds import FIXED_TEST, SIDES
from ktbench.data.log import EXTRA_PREFIX, ResponseLog
from ktbench.data.origin import Origin
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.roles import LOG_COLUMNS
from ktbench.io.table import Table

_KEY = "ktbench"
_FOUND_ANEW = ("same_row_features", "shared_learners")  # these depend on what the frame still has


def as_frame(log: ResponseLog) -> pd.DataFrame:
    """A row for each answer, each learner's in order. `skill` holds lists, and `time` is in UTC."""
    names = log.skill_names.to_numpy(dtype=object)[log.skills.indices].tolist()
    with ExitStack() as stack:
        if gc.isenabled():  # it would walk the lists again and again, for most of the time
            gc.disable()
            stack.callback(gc.enable)
        skills = [names[start:end] for start, end in pairwise(log.skills.indptr.tolist())]
    roles = [name for name in log.frame if not name.startswith(EXTRA_PREFIX)]
    frame = log.frame[roles].assign(skill=skills)
    frame = frame[
        list(dict.fromkeys([*frame.filter(["learner", "item", "skill", "correct"]), *roles]))
    ]
    if not frame["correct"].isna().any():
        frame["correct"] = frame["correct"].astype(int)
    if "time" in frame:
        frame["time"] = (frame["time"].to_numpy() * 1e6).round().astype("datetime64[us]")
    if (folds := log.folds) is not None:
        frame["fold"] = folds
        if (folds < FIXED_TEST).any():
            frame["fold"] = pd.Categorical(folds).map(lambda fold: SIDES.get(fold, str(fold)))
        divided = (log.position[1:] > 0) & (folds[1:] != folds[:-1])
        if divided.any() and "shared_learners" not in log.origin.leaks:
            frame["order"] = log.position  # it shows that the test answers come later

    columns: dict[str, str | bool] = {role: role for role in frame}
    features = [name.removeprefix(EXTRA_PREFIX) for name in log.frame if name not in roles]
    further = {name: log.frame[EXTRA_PREFIX + name] for name in features} | dict(log.groups)
    for name in [name for name in further if name not in frame]:
        frame[name] = further[name]
        columns.setdefault("time", False)  # its cells may be dates
        if role := LOG_COLUMNS.role_of(name):  # it must not be taken for that role
            columns.setdefault(role, False)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
    frame.attrs[_KEY] = {
        "columns": columns,
        "extra_columns": features,
        "known_columns": [name.removeprefix(EXTRA_PREFIX) for name in log.known],
        "skill_separator": log.plan.skill_separator if log.plan else None,
        "simulated": log.origin.simulated,
        "is_ordered": log.origin.is_ordered,
        "leaks": [leak for leak in log.origin.leaks if leak not in _FOUND_ANEW],
    }
    return frame


def carry_origin(table: Table, origin: Origin) -> None:
    """A frame that was simulated, leaky or in no order is still so when it is read again."""
    if attrs := table.attrs.get(_KEY):
        origin.simulated |= attrs["simulated"]
        origin.is_ordered &= attrs.get("is_ordered", True)  # an older Parquet file lacks it
        origin.leaks += [leak for leak in attrs["leaks"] if leak not in origin.leaks]


def from_frame(table: Table, given: ReadingSettings) -> tuple[Table, Layout] | None:
    """The table of a frame that `as_frame` made, or None for any other."""
    if not (attrs := table.attrs.get(_KEY)):
        return None
    settings = {name: attrs[name] for name in ("extra_columns", "known_columns", "skill_separator")}
    # Its cells are plain already, whatever those of a saved model's training file were like.
    settings |= dict.fromkeys(["threshold", "right", "wrong", "time_format", "decimal"])
    # A frame that has since been given a row for each skill no longer holds lists.
    distinct = "skill" in table.list_columns
    roles = dict(attrs["columns"])
    return table, Layout("a frame from ktbench.read", roles, settings, distinct=distinct)
