"""What advice is given from: a log, the class that it is about, and what else its file says."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np
import pandas as pd

from ktbench.advice.details import NOT_IN_FILE, Details, item_ids, load_details
from ktbench.advice.quiz import DAY, FULL, Quiz, cells_of, is_one_quiz, quiz_of
from ktbench.analysis.items import skills_of_items
from ktbench.data.details import BLANK, UNMARKED
from ktbench.data.given_tables import read_class_list, read_question_texts
from ktbench.data.graph import SkillGraph, given_graph
from ktbench.data.log import ResponseLog, latest_activity, one_hot
from ktbench.data.log_file import LogFile
from ktbench.data.log_source import LogSource
from ktbench.errors import InputError
from ktbench.io.reader import TableLike
from ktbench.live.levels import LATEST

ALL_QUESTIONS = "All questions"  # the one skill of a quiz that names none
CURRENT_WEEKS = 8  # a learner who has not answered for longer may have left
_YEAR_2000 = 946_684_800  # earlier times count from some other start, and are no dates


@dataclass(frozen=True, eq=False)
class Course:
    """A learner's number is their place in the class. Items and skills are numbered as in the log."""

    as_read: ResponseLog  # with the skills that a trained model knows
    log: ResponseLog  # everybody's answers, with the skills that the advice is about
    members: np.ndarray  # (class,) the learners' codes in the log, in ascending order
    names: np.ndarray  # (class,) from the class list or the file, or ""
    absent: (
        pd.DataFrame
    )  # the `id`, `name` and `reason` of those in the class with no marked answer
    details: Details
    texts: np.ndarray  # (items,) or ""
    graph: SkillGraph | None = None
    edges_were_directed: bool = False  # by the order in which learners meet the skills
    skills_are_quizzes: bool = False  # the log is a folder of quizzes that name no skills

    @property
    def learners(self) -> pd.Index:
        return self.log.learner_names[self.members]

    @property
    def items(self) -> pd.Index:
        return item_ids(self.log)

    @property
    def skills(self) -> pd.Index:
        return self.log.skill_names

    @cached_property
    def labels(self) -> list[str]:
        """What to call the class's learners, and then the absent. An id tells namesakes apart."""
        names = [*self.names, *self.absent["name"]]
        ids = [*self.learners, *self.absent["id"]]
        bearers = Counter(name or learner for name, learner in zip(names, ids, strict=True))
        return [
            f"{name} ({learner})" if name and bearers[name] > 1 else name or learner
            for name, learner in zip(names, ids, strict=True)
        ]

    @property
    def has_skills(self) -> bool:
        return self.skills.tolist() != [ALL_QUESTIONS]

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
    def gaps(self) -> pd.DataFrame:
        """The class's rows of `Details.gaps`, with the class's numbers."""
        gaps = self.details.gaps[self.details.gaps["learner"].isin(self.members)]
        return gaps.assign(learner=np.searchsorted(self.members, gaps["learner"]))

    @cached_property
    def blanks(self) -> pd.DataFrame:
        """Each `item` that a `learner` left blank and never answered, and the answer it came `after`."""
        pair = ["learner", "item"]
        blanks = self.gaps[(self.gaps["status"] == BLANK) & (self.gaps["item"] >= 0)]
        # Those that a quiz's file has no row for are taken to come last.
        blanks = pd.concat([blanks, *(quiz.blanks for quiz in self.quizzes)])
        blanks = blanks.groupby(pair, as_index=False)["after"].max().fillna(len(self.log))
        if blanks.empty:
            return blanks
        answered = pd.MultiIndex.from_frame(pd.concat([self.answers[pair], self.unmarked[pair]]))
        return blanks[~pd.MultiIndex.from_frame(blanks[pair]).isin(answered)]

    @property
    def unmarked(self) -> pd.DataFrame:
        """The rows of `gaps` that are answers with no mark."""
        return self.gaps[self.gaps["status"] == UNMARKED]

    @cached_property
    def item_skills(self) -> pd.DataFrame:
        """Each `item` with each `skill` that any answer to it has."""
        item, skill = skills_of_items(self.log).nonzero()
        return pd.DataFrame({"item": item, "skill": skill}, dtype=np.int64)

    @cached_property
    def quizzes(self) -> list[Quiz]:
        """The log's one quiz, or those that are its skills. Levels then rest on the best attempts."""
        if self.skills_are_quizzes:
            by_quiz = self.answers_by_skill.groupby("skill")
            return [quiz_of(self._cells(answers)) for _, answers in by_quiz]
        asked = self.answers["item"]
        is_sparse = len(asked) + len(self.gaps) < FULL * len(self.members) * asked.nunique()
        if is_sparse and not self.details.has_unasked:
            return []
        if asked.min() < 0 or len(set(self.details.quizzes)) > 1:
            return []
        cells = self._cells(self.answers)
        return [quiz_of(cells)] if is_one_quiz(cells) else []

    def _cells(self, answers: pd.DataFrame) -> pd.DataFrame:
        answers = answers.assign(time=self.log.frame.get("time", np.nan))
        return cells_of(answers.join(self.details.answers[["attempt", "finished"]]), self.gaps)

    @property
    def quiz(self) -> Quiz | None:
        """If the log is one quiz."""
        return self.quizzes[0] if self.quizzes and not self.skills_are_quizzes else None

    @cached_property
    def counted(self) -> pd.DataFrame:
        """The rows of `answers_by_skill` that levels rest on."""
        answers = self.answers_by_skill
        if not self.quizzes:
            return answers.groupby(["learner", "skill"]).tail(LATEST)
        best = np.concatenate([quiz.best_answers for quiz in self.quizzes])
        return answers[answers.index.isin(best)]

    @cached_property
    def times(self) -> np.ndarray | None:
        """(all answers,) in seconds, if the log has dates.

        A quiz dates its answers by when the attempt began, so the attempt's end is taken if known.
        """
        times = self.details.answers["finished"].to_numpy()
        if "time" in self.log.frame:
            times = np.fmax(times, self.log.frame["time"].to_numpy())
        return times if np.median(times) >= _YEAR_2000 else None

    @cached_property
    def last_times(self) -> np.ndarray | None:
        """(class,) when each last answered, if the log has dates."""
        if self.times is None:
            return None
        return np.maximum.reduceat(self.times, self.log.starts[:-1])[self.members]

    @cached_property
    def up_to(self) -> float | None:
        """When the class was last at work, if the log has dates."""
        if self.times is None:
            return None
        dated = replace(self.log, frame=self.log.frame.assign(time=self.times))
        return latest_activity(dated, self.members)

    @property
    def current_from(self) -> float:
        """The time from which an answer makes a learner current: CURRENT_WEEKS before `up_to`."""
        return -np.inf if self.up_to is None else self.up_to - CURRENT_WEEKS * 7 * DAY

    @cached_property
    def is_current(self) -> np.ndarray:
        """(class,) who has answered since `current_from`."""
        if self.last_times is None:
            return np.ones(len(self.members), dtype=bool)
        return self.last_times >= self.current_from

    @cached_property
    def begun_by(self) -> np.ndarray:
        """(skills,) how many current learners have begun each, which shows what has been taught."""
        begun = self.current(self.answers_by_skill).drop_duplicates(["learner", "skill"])
        return np.bincount(begun["skill"], minlength=len(self.skills))

    def current(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows whose `learner` is current."""
        return rows[self.is_current[rows["learner"]]]

    @cached_property
    def prerequisites(self) -> nx.DiGraph:
        """The graph over the log's numbers for skills. It is empty if none was given."""
        if self.graph is None:
            return nx.DiGraph()
        return nx.DiGraph(self.skills.get_indexer(self.graph.names)[self.graph.edges].tolist())


def read_course(
    source: LogSource,
    learners: TableLike | None = None,
    direct_edges: bool = False,
    id_column: str | None = None,
) -> Course:
    """`learners` is the class list, with the log's ids in `id_column` if that is given.

    `direct_edges` takes the graph's edges to have no direction.
    """
    log, details = load_details(source)
    origin = log.origin
    origin.require_order("Advice on what to practise next")
    people = details.learners
    if learners is not None:
        listed = read_class_list(
            source.reader(), learners, pd.Index(people["id"]), origin, id_column
        )
        people = _on_class_list(people, listed)
    has_answers = people["reason"] == ""
    if not has_answers.any():
        raise InputError(
            f"Nobody on the class list has a marked answer in {origin.name}. Export the answers "
            "again once they are marked, or leave learners= out."
        )

    texts = details.texts
    if isinstance(source, LogFile) and source.items is not None:
        given = read_question_texts(source.reader(), source.items, item_ids(log), origin)
        texts = np.where(given != "", given, texts)
    course = Course(
        as_read=log,
        log=log,
        members=people.index[has_answers].to_numpy(),
        names=people.loc[has_answers, "name"].to_numpy(dtype=object),
        absent=people[~has_answers],
        details=details,
        texts=texts,
    )

    if (edges := source.prerequisites(origin)) is not None:
        direct_edges = direct_edges or _go_both_ways(edges)
        graph = given_graph(edges, log, direct_edges, origin)
        return replace(course, graph=graph, edges_were_directed=direct_edges)
    return _with_quizzes_as_skills(course) if _names_no_skills(log, details) else course


def _with_quizzes_as_skills(course: Course) -> Course:
    log, quizzes = course.log, course.details.quizzes
    item = course.all_answers["item"].to_numpy()
    are_several = len(set(quizzes)) > 1 and "" not in quizzes and item.min() >= 0
    if are_several:
        names = pd.Index(sorted(set(quizzes), key=_with_numbers_in_order), dtype="str")
        skill = names.get_indexer(quizzes)[item]
    else:
        names, skill = pd.Index([ALL_QUESTIONS], dtype="str"), np.zeros(len(log), np.int32)
    about = "each quiz as a whole" if are_several else f"'{ALL_QUESTIONS}'"
    log.origin.note(
        f"One answer says too little of a skill, so the advice is about {about}. "
        "Give each question's skills with data.items=FILE."
    )
    log = replace(log, skills=one_hot(skill, len(names)), skill_names=names, skill_ids=names)
    return replace(course, log=log, skills_are_quizzes=are_several)


def _with_numbers_in_order(name: str) -> str:
    """A key that sorts quiz 2 before quiz 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _on_class_list(people: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """The rows of `Details.learners` that are listed, and one for each whom the file lacks."""
    found = listed[listed["code"] >= 0].set_index("code").sort_index()
    people = people.loc[found.index]
    people = people.assign(name=found["name"].where(found["name"] != "", people["name"]))
    missing = listed.loc[listed["code"] < 0, ["id", "name"]].assign(reason=NOT_IN_FILE)
    return pd.concat([people, missing.set_axis([-1] * len(missing))])


def _go_both_ways(edges: pd.DataFrame) -> bool:
    """Such a graph says which skills are related, and not which comes first."""
    pairs = set(zip(edges["from"], edges["to"], strict=True))
    return all((after, before) in pairs for before, after in pairs)


def _names_no_skills(log: ResponseLog, details: Details) -> bool:
    """Each item is its own skill, and is a quiz's question rather than something to drill."""
    if not len(log.skill_names):
        return True
    if set(log.skill_names) != set(item_ids(log)):
        return False
    if details.answers["attempt"].min() >= 0:
        return True
    return bool(log.frame.duplicated(["learner", "item"]).mean() < 0.5)
