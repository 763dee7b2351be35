"""`Roster`: the `live` model under the user's own ids, for a tutor that must answer at once."""

import errno
import threading
import zipfile
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.core.predictor import frame_source
from ktbench.data.ids import item_name, name_of, places_in
from ktbench.data.log import ResponseLog
from ktbench.data.log_file import log_file
from ktbench.data.plan import ReadingPlan
from ktbench.errors import InputError
from ktbench.io.reader import TableLike
from ktbench.io.writing import Outputs
from ktbench.live.hash_table import copy_of
from ktbench.live.head import Head
from ktbench.live.shared import with_item_priors
from ktbench.live.summaries import SUMMARIES
from ktbench.live.tracker import (
    ANSWERS,
    EASE,
    RIGHT,
    STANDING,
    STEP,
    Tracker,
    mastery_columns,
    new_steps,
)
from ktbench.passwords import takes_addresses
from ktbench.storage.migrations import current_roster
from ktbench.storage.saving import load_predictor
from ktbench.storage.state import keys_of_state, load_state, save_state
from ktbench.tracing.models.live import Live
from ktbench.tutor.arguments import (
    Id,
    Time,
    answer_of,
    check_log,
    distinct_names,
    is_folder,
    path_of,
    seconds_of,
    skill_names,
)
from ktbench.tutor.register import NO_SKILL, Numbers, Register, names_in_rows

FORMAT = 2
_ROWS_AT_ONCE = 200_000
_NOT_A_ROSTER = (EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile)


class Roster:
    """Predicts answers and learns from them, in a time that does not grow with the history.

    Learners, items and skills may be new at any call. A call with a bad argument raises
    `InputError` and changes nothing. Threads may share a roster.
    """

    def __init__(self) -> None:
        self._head = Head.pretrained()
        self._tracker = Tracker()
        self._register = Register()
        self._plan: ReadingPlan | None = None  # of the run's log, or of those recorded so far
        self._lock = threading.Lock()

    def predict(
        self,
        learner: Id,
        item: Id | None = None,
        skills: Iterable[Id] | None = None,
        time: Time | None = None,
    ) -> float:
        """The probability of a right answer. With no `time`, it is asked straight after their last.

        With no `skills`, an item has those that it was last recorded with, or else is its own skill.
        """
        return float(self._head.predict(self._one_step(learner, item, skills, time, np.nan))[0])

    def record(
        self,
        learner: Id,
        correct: bool,
        item: Id | None = None,
        skills: Iterable[Id] | None = None,
        time: Time | None = None,
    ) -> None:
        """Learn from an answer: about the learner, and about the item and skills for everybody."""
        self._one_step(learner, item, skills, time, answer_of(correct))

    @takes_addresses
    def record_log(self, frame: TableLike, data: dict[str, Any] | None = None) -> pd.Series:
        """Record a log, in the order of its times or else of its rows. `data` holds `data.*` settings.

        Returns the probability that each row had before its answer was seen: a forecast for a row
        with no answer, and NaN for one that the reader drops. Later logs are read as this one was.
        """
        check_log(frame, data)
        file = log_file(frame_source(frame, data))
        log, given = file.load_to_forecast(self._plan, keep_cells=False)
        assert log.plan is not None
        _warn_of_merged_rows(log, log.plan, self._plan or ReadingPlan())
        order = _in_order_of_time(log, _places(log))
        probability = self._record(log, order, _came_with_skills(log, log.plan))
        self._plan = (self._plan or ReadingPlan(is_provisional=True)).extended_by(log.plan)
        answer_of_row = log.answer_of_row
        del log, order  # the roster has grown, and a large log needs the memory
        by_row = np.append(probability, np.float32("nan"))[answer_of_row]
        return pd.Series(by_row, given.index, name="probability")

    def record_responses(self, log: ResponseLog) -> np.ndarray:
        """`record_log` for a log that has been read. With no times, learners take turns."""
        return self._record(log, _in_order_of_time(log, log.position), has_skills=True)

    def predict_pairs(
        self, learners: Iterable[Id], items: Iterable[Id], time: Time | None = None
    ) -> np.ndarray:
        """`predict(learner, item)` for the first of each, the second of each, and so on."""
        learner, learner_names = distinct_names(learners, "learner")
        item, names = distinct_names(items, "question")
        if len(learner) != len(item):
            raise InputError(f"There are {len(learner):,} learners for {len(item):,} items.")
        seconds = seconds_of(time)
        with self._lock:
            learner = self._register.learner_numbers(learner_names)[learner]
            numbers, skills = self._items(names)
            blocks = self._ask(learner, numbers, skills, item, seconds, SUMMARIES)
            return np.concatenate([np.empty(0, np.float32), *map(self._head.predict, blocks)])

    def mastery(self, learner: Id | None = None, time: Time | None = None) -> pd.DataFrame:
        """The rows of mastery.csv: one for each skill met so far, for this learner or for all.

        The interval is as of each learner's last answer, or has widened by a later `time`.
        """
        chosen = None if learner is None else [name_of(learner, "learner")]
        seconds = seconds_of(time)
        with self._lock:
            register = self._register
            learners, skills = chosen or list(register.learners.of), list(register.skills.of)
            who, what = np.divmod(np.arange(len(learners) * len(skills)), max(len(skills), 1))
            matrix = register.skill_matrix([[name] for name in skills])
            numbers, no_item = register.learner_numbers(learners)[who], np.zeros(len(skills), int)
            standing = _standing(self._ask(numbers, no_item, matrix, what, seconds, STANDING))
        columns = mastery_columns(standing)
        return pd.DataFrame(
            {
                "learner": pd.Categorical.from_codes(who, pd.Index(learners, dtype="str")),
                "skill": pd.Categorical.from_codes(what, pd.Index(skills, dtype="str")),
                "probability": columns.pop("probability"),
                "answers": standing[:, ANSWERS].astype(int),
                "right": standing[:, RIGHT].astype(int),
                **columns,
            }
        )

    def difficulty(self) -> pd.Series:
        """For each item, the log-odds that an average learner, new to its skills, gets it wrong."""
        with self._lock:
            names = list(self._register.items.of)
            nobody, each = np.zeros(len(names), int), np.arange(len(names))
            standing = _standing(self._ask(nobody, *self._items(names), each, np.nan, STANDING))
        items = pd.Index(names, dtype="str", name="item")
        return pd.Series(-standing[:, EASE], items, name="difficulty")

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file. It may replace a saved roster, which a crash leaves whole, and no other."""
        if is_folder(path):
            raise InputError(f"{path} is a folder. Give the name of a file, such as class.roster.")
        file = path_of(path)
        with self._lock:
            register = self._register
            names = [list(each.of) for each in (register.learners, register.items, register.skills)]
            saved = {
                "roster": FORMAT,
                "head": self._head,
                "tracker": self._tracker.packed(),
                "names": names,
                "item_skills": register.item_skills,
                "plan": self._plan,
            }
            try:
                Outputs(file.parent, "Roster.save", "choose another name", _is_roster).check(
                    [file.name]
                )
                save_state(file, saved)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EIO):  # no fault of the path
                    raise
                raise InputError(f"{path} cannot be written: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A saved roster, or a run of `model=live`: its items, skills and head, with no learners."""
        roster = cls()
        if is_folder(path):
            roster._take_run(path)
            return roster
        try:
            saved = load_state(path_of(path))
            if saved["roster"] not in range(1, FORMAT + 1):
                raise InputError(
                    f"{path} is in format {saved['roster']}, and this ktbench reads up to format {FORMAT}. "
                    "Upgrade ktbench."
                )
            saved = current_roster(saved)
            roster._head, roster._plan = saved["head"], saved["plan"]
            roster._tracker = Tracker.unpacked(saved["tracker"])
            learners, items, skills = map(Numbers, saved["names"])
            roster._register = Register(learners, items, skills, saved["item_skills"])
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        except _NOT_A_ROSTER as error:
            raise InputError(f"{path} is not a saved roster, or is damaged.") from error
        return roster

    def _take_run(self, run: str | PathLike[str]) -> None:
        predictor = load_predictor(run)
        if not isinstance(model := predictor.model, Live):
            raise InputError(f"{run} is not a run of model=live, so a roster cannot open it.")
        self._head, self._plan = model.head_, predictor.data.plan
        items, skills = predictor.codes.items.names.tolist(), predictor.codes.skills.names.tolist()
        lists = names_in_rows(model.item_skills_[1:, 1:], skills)
        item_skills = dict(zip(items, lists, strict=True))
        cells = copy_of(model.cells_)
        if (
            vectors := predictor.codes.item_vectors
        ):  # items that are described, but not yet answered
            is_new = places_in(predictor.codes.items.names, vectors.items) < 0
            numbers = len(items) + 1 + np.arange(is_new.sum())
            cells = with_item_priors(cells, numbers, vectors.described.prior[1:][is_new])
            items += vectors.items[is_new].tolist()
        self._tracker = Tracker(cells)
        self._register = Register(Numbers(), Numbers(items), Numbers(skills), item_skills)

    def _one_step(
        self, learner: object, item: object, skills: object, time: object, correct: float
    ) -> np.ndarray:
        """Record an answer or, if `correct` is NaN, return the question's summaries."""
        who, what, names = name_of(learner, "learner"), item_name(item), skill_names(skills)
        seconds, answered = seconds_of(time), not np.isnan(correct)
        if what is None and names is None:
            raise InputError("Say what is asked: give an item, its skills, or both.")
        with self._lock:
            register = self._register
            if names is None:
                names = register.skills_of(str(what))
            if answered:
                register.learners.add([who])
                register.skills.add(names)
                if what is not None:
                    register.items.add([what])
                    register.item_skills[what] = names
            number = register.learners.of.get(who, 0)
            question = 0 if what is None else register.items.look_up([what])[0]
            codes = np.array(sorted(register.skills.look_up(names)) or [NO_SKILL], np.int32)
            step = (number, question, 0, len(codes), seconds, np.nan, correct, not answered, True)
            if answered:
                self._tracker.make_room(number, 1, len(codes), teaches=True)
            return self._tracker.take(np.array([step], STEP), codes, len(codes), 1, SUMMARIES)

    def _record(self, log: ResponseLog, order: np.ndarray, has_skills: bool) -> np.ndarray:
        """(answers,) probabilities, from taking the log's rows in this order."""
        probability = np.empty(len(log), np.float32)
        with self._lock:
            self._tracker.expect(*_pairs_in(log))
            for start in range(0, len(log), _ROWS_AT_ONCE):
                rows = order[start : start + _ROWS_AT_ONCE]
                learner, item, skills = self._register.enrol(log, rows, has_skills)
                time = log.frame["time"].to_numpy()[rows] if "time" in log.frame else np.nan
                steps = new_steps(learner, item, skills, time)
                steps["correct"], steps["teaches"] = log.correct[rows], True
                blocks = self._tracker.run(steps, skills.indices, SUMMARIES)
                probability[rows] = np.concatenate([self._head.predict(each) for each in blocks])
        return probability

    def _items(self, names: list[str]) -> tuple[np.ndarray, csr_array]:
        register = self._register
        skills = register.skill_matrix([register.skills_of(name) for name in names])
        return np.array(register.items.look_up(names), np.int32), skills

    def _ask(
        self,
        learner: np.ndarray,
        item: np.ndarray,
        skills: csr_array,
        which: np.ndarray,
        seconds: float,
        width: int,
    ) -> Iterator[np.ndarray]:
        """Ask each learner one of the questions that `item` and `skills` describe."""
        for start in range(0, len(learner), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            asked = skills[which[rows]]
            steps = new_steps(learner[rows], item[which[rows]], asked, seconds)
            yield from self._tracker.run(steps, asked.indices, width)


def _is_roster(path: Path) -> bool:
    """An empty file passes too, as `tempfile` makes them to be written."""
    try:
        return not path.stat().st_size or "roster" in keys_of_state(path)
    except _NOT_A_ROSTER:
        return False


def _standing(blocks: Iterator[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty((0, STANDING), np.float32), *blocks])


def _places(log: ResponseLog) -> np.ndarray:
    """(answers,) the numbers of each learner's input rows, given to their answers in turn."""
    rows = np.flatnonzero(log.answer_of_row >= 0)
    row = np.zeros(len(log), np.int32)
    row[log.answer_of_row[rows]] = rows
    return row[np.lexsort([row, log.learner])]


def _in_order_of_time(log: ResponseLog, place: np.ndarray) -> np.ndarray:
    """(answers,) the log's rows. `place` orders those that their times do not."""
    keys = [place, log.frame["time"].to_numpy()] if "time" in log.frame else [place]
    return np.lexsort(keys).astype(np.int32)


def _pairs_in(log: ResponseLog) -> tuple[int, int]:
    """How many different pairs of a learner and an item the log has, and of a learner and a skill."""
    with_skill = _distinct_in_runs(log.skills.indices, log.skills.indptr[log.starts])
    if "item" not in log.frame:
        return 0, with_skill
    return _distinct_in_runs(log.frame["item"].array.codes.clip(min=0), log.starts), with_skill


def _distinct_in_runs(codes: np.ndarray, starts: np.ndarray) -> int:
    shape = (len(starts) - 1, int(codes.max(initial=0)) + 1)
    runs = csr_array((np.ones(len(codes), bool), codes, starts), shape, copy=True)
    runs.sum_duplicates()
    return runs.nnz


def _came_with_skills(log: ResponseLog, plan: ReadingPlan) -> bool:
    """False if the log came with none, so that the reader made each item its own skill."""
    if plan.has("skill") or "item" not in log.frame:
        return True
    return not log.skill_names.isin(log.frame["item"].cat.categories).all()


def _warn_of_merged_rows(log: ResponseLog, plan: ReadingPlan, before: ReadingPlan) -> None:
    """With no answer ids, the first batch that has repeats must show by itself that they are such."""
    merged = log.origin.rows["answers"].merged
    is_new = any(plan.repeats[rule] and not before.repeats.get(rule) for rule in plan.repeats)
    if merged and is_new and not plan.has("answer_id"):
        log.origin.warn(
            f"Rows that repeat an answer were merged into it ({merged:,} of them). This was judged "
            "from these rows alone, and later logs will be read alike. To settle it, give "
            "data={'columns': {'answer_id': NAME}}, or data={'multi_skill': 'distinct'} if every "
            "row is an answer of its own."
        )
