"""What advice is given from: a log, the class within it, and what is known of its questions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ktbench.advice.lists import read_class_list, read_question_texts
from ktbench.data.graph import SkillGraph, given_graph
from ktbench.data.log import ResponseLog
from ktbench.data.logs.assembly import one_hot
from ktbench.data.logs.log_file import LogFile
from ktbench.data.logs.recency import latest_activity
from ktbench.data.logs.source import LogData, LogSource
from ktbench.io.reader import TableLike

ALL_QUESTIONS = "All questions"  # the one skill of a quiz that names none
CURRENT_WEEKS = 8  # a learner who has not answered for longer may have left
LATEST = 10  # only so many answers on a skill count, so that a learner can recover
_DAY = 86_400
_YEAR_2000 = 946_684_800  # earlier times count from some other start, and are no dates


@dataclass(frozen=True, eq=False)
class Course:
    """A learner's number is their place in the class. Items and skills are numbered as in the log."""

    data: LogData
    log: ResponseLog  # everybody's answers, with the skills that the advice is about
    members: np.ndarray  # (class,) rising codes in the log
    names: np.ndarray  # (class,) from the class list, or ""
    absent: list[str]  # listed, with no answers
    texts: np.ndarray  # (items,) or ""
    graph: SkillGraph | None = None
    edges_were_directed: bool = False  # by the order in which learners meet the skills

    @property
    def learners(self) -> pd.Index:
        return self.log.learner_names[self.members]

    @property
    def items(self) -> pd.Index:
        return _items(self.log)

    @property
    def skills(self) -> pd.Index:
        return self.log.skill_names

    @cached_property
    def all_answers(self) -> pd.DataFrame:
        """Everybody's: `learner` (the log's code), `item` (-1 for none) and `correct`."""
        frame = self.log.frame
        item = frame["item"].array.codes.astype(np.int64) if "item" in frame else -1
        learner, correct = self.log.learner.astype(np.int64), self.log.correct.astype(np.int64)
        return pd.DataFrame({"learner": learner, "item": item, "correct": correct})

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The class's rows of `all_answers`, under the same index, with the class's numbers."""
        answers = self.all_answers[np.isin(self.log.learner, self.members)]
        return answers.assign(learner=np.searchsorted(self.members, answers["learner"]))

    @cached_property
    def answers_by_skill(self) -> pd.DataFrame:
        """`answers` with a row for each `skill` of each."""
        skills = self.log.skills[self.answers.index.to_numpy()]
        rows = np.repeat(np.arange(skills.shape[0]), np.diff(skills.indptr))
        return self.answers.iloc[rows].assign(skill=skills.indices.astype(np.int64))

    @cached_property
    def item_skills(self) -> pd.DataFrame:
        """Each `item` with each `skill` that any answer to it has."""
        item = self.all_answers["item"].to_numpy()
        item, skill = (one_hot(item, len(self.items)).T @ self.log.skills).tocsr().nonzero()
        return pd.DataFrame({"item": item, "skill": skill}, dtype=np.int64)

    @cached_property
    def is_one_test(self) -> bool:
        """Whether the class answered much the same questions, once each and at one sitting."""
        answers = self.answers
        is_full = len(answers) >= 0.8 * len(self.members) * answers["item"].nunique()
        if self.items.empty or not is_full or answers.duplicated(["learner", "item"]).any():
            return False
        if "time" not in self.log.frame:
            return True
        times = self.log.frame["time"].iloc[answers.index].groupby(answers["learner"])
        return bool((times.max() - times.min()).max() < _DAY)

    @property
    def latest(self) -> int:
        """How many of a learner's answers on a skill count. In a test, none is out of date."""
        if self.is_one_test:
            return int(self.answers["learner"].value_counts().max())
        return LATEST

    @cached_property
    def times(self) -> np.ndarray | None:
        """(all answers,) in seconds, if the log has dates."""
        if "time" not in self.log.frame or self.log.frame["time"].median() < _YEAR_2000:
            return None
        return self.log.frame["time"].to_numpy()

    @cached_property
    def last_times(self) -> np.ndarray | None:
        """(class,) when each last answered, if the log has dates."""
        return None if self.times is None else self.times[self.log.starts[self.members + 1] - 1]

    @cached_property
    def up_to(self) -> float | None:
        """When the class was last at work, if the log has dates."""
        return None if self.times is None else latest_activity(self.log, self.members)

    @property
    def current_from(self) -> float:
        """When the last weeks that the class's answers cover begin."""
        return -np.inf if self.up_to is None else self.up_to - CURRENT_WEEKS * 7 * _DAY

    @cached_property
    def is_current(self) -> np.ndarray:
        """(class,) who has answered in those weeks."""
        if self.last_times is None:
            return np.ones(len(self.members), dtype=bool)
        return self.last_times >= self.current_from

    @cached_property
    def begun_by(self) -> np.ndarray:
        """(skills,) how many current learners have begun each. Last year's show nothing of what
        has been taught."""
        answers = self.answers_by_skill[self.is_current[self.answers_by_skill["learner"]]]
        begun = answers.drop_duplicates(["learner", "skill"])
        return np.bincount(begun["skill"], minlength=len(self.skills))


def read_course(
    source: LogSource,
    learners: TableLike | None = None,
    direct_edges: bool = False,
    id_column: str | None = None,
) -> Course:
    """`learners` is the class list, with the log's ids in `id_column` if that is given.

    `direct_edges` takes the graph's edges to have no direction.
    """
    data = source.load()
    log, origin = data.log, data.origin
    members = np.arange(len(log.learner_names))
    names, absent = np.full(len(members), "", dtype=object), []
    if learners is not None:
        listed = read_class_list(source.reader(), learners, log.learner_names, origin, id_column)
        present = listed[listed["code"] >= 0].sort_values("code")
        members, names = present["code"].to_numpy(), present["name"].to_numpy(dtype=object)
        missing = listed[listed["code"] < 0]
        absent = [label(*each) for each in zip(missing["id"], missing["name"], strict=True)]

    texts = np.full(len(_items(log)), "", dtype=object)
    if isinstance(source, LogFile) and source.items is not None:
        texts = read_question_texts(source.reader(), source.items, _items(log), origin)

    if (edges := source.prerequisites(origin)) is not None:
        direct_edges = direct_edges or _go_both_ways(edges)
        graph = given_graph(edges, log, direct_edges, origin)
        return Course(data, log, members, names, absent, texts, graph, direct_edges)
    if _is_quiz_without_skills(log):
        origin.note(
            f"One answer says too little of a skill, so the advice is about '{ALL_QUESTIONS}'. "
            "Give each question's skills with data.items=FILE."
        )
        one = pd.Index([ALL_QUESTIONS], dtype="str")
        skills = one_hot(np.zeros(len(log), np.int32), 1)
        log = replace(log, skills=skills, skill_names=one, skill_ids=one)
    return Course(data, log, members, names, absent, texts)


def label(learner: str, name: str) -> str:
    return f"{name} ({learner})" if name else learner


def _items(log: ResponseLog) -> pd.Index:
    return log.frame["item"].cat.categories if "item" in log.frame else pd.Index([], dtype="str")


def _go_both_ways(edges: pd.DataFrame) -> bool:
    """Such a graph says which skills are related, and not which comes first."""
    pairs = set(zip(edges["from"], edges["to"], strict=True))
    return all((after, before) in pairs for before, after in pairs)


def _is_quiz_without_skills(log: ResponseLog) -> bool:
    """Each item is its own skill, and learners seldom answer one twice."""
    if not len(log.skill_names):
        return True
    if set(log.skill_names) != set(_items(log)):
        return False
    return bool(log.frame.duplicated(["learner", "item"]).mean() < 0.5)
