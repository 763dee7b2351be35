"""Real learners who follow a policy: their steps with questions and reasons, whole paths, a tutor."""

from copy import copy, deepcopy
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.ids import item_name
from ktbench.data.log import one_hot
from ktbench.data.vocabulary import UNKNOWN, Vocabulary
from ktbench.errors import InputError
from ktbench.paths.episodes import Episodes
from ktbench.paths.observation import Observation, Policy, checked_choice
from ktbench.paths.practice.model import PracticeModel
from ktbench.paths.practice.simulator import expected_gains
from ktbench.paths.progress import Progress
from ktbench.paths.questions import QuestionBank
from ktbench.paths.targets import skill_numbers


class Step(NamedTuple):
    skill: str
    item: str | None  # None if the training log had no item on the skill
    probability: float  # of a right answer to the item, or else on the skill
    reason: str


class Lessons:
    """A batch of real learners who follow a policy, under the rules in `start.progress`.

    Unless the rules' assessor `is_fitted`, the chances that are reported are the tracer's.
    """

    def __init__(
        self,
        policy: Policy,
        episodes: Episodes,
        start: Observation,
        bank: QuestionBank | None,
        seed: int,
        is_fitted: bool = True,
    ) -> None:
        self._policy, self._bank, self._is_fitted = policy, bank, is_fitted
        self.learners, self.observation, history = episodes.learner, start, episodes.history
        self._rng, self._rows = np.random.default_rng(seed), np.arange(len(episodes))
        self._prepared = policy.prepare(history, start, self._rng)
        assessor = self.progress.assessor
        self.practice = assessor if isinstance(assessor, PracticeModel) else None
        self.items = self.practice.items if self.practice else Vocabulary.of(None)
        self._answers, self._right = history.counts(), history.counts(history.correct > 0)
        met = (np.ones(len(history.item)), (history.sequence, history.item))
        self._met = csr_array(met, (len(episodes), len(self.items)))

    @property
    def progress(self) -> Progress:
        assert self.observation.progress is not None
        return self.observation.progress

    def imagined(self) -> Self:
        """A copy to look ahead with, which leaves these lessons as they are."""
        other = copy(self)
        other._rng, other._prepared = deepcopy((self._rng, self._prepared))
        return other

    def choose(self) -> np.ndarray:
        return checked_choice(self._policy, self.observation, self._prepared, self._rng)

    def record(self, skill: np.ndarray, correct: np.ndarray, item: int = UNKNOWN) -> None:
        self.observation = self.observation.after(skill, correct, item=item)
        self._answers[self._rows, skill] += 1
        self._right[self._rows, skill] += correct

    def chances(self) -> np.ndarray:
        """(B, skills) the chance of a right answer."""
        return self.progress.chances() if self._is_fitted else self.observation.mastery

    def target_mastery(self) -> np.ndarray:
        return self.observation.goals.mean_over_targets(self.chances())

    def targets_left(self) -> np.ndarray:
        return (self.observation.goals.targets & ~self.progress.mastered).sum(axis=1)

    def question(self, skill: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(B,) an item's code for each, or UNKNOWN, and the chance of a right answer to it."""
        if self._bank is None or self.practice is None:
            return np.full(len(skill), UNKNOWN), self.chances()[self._rows, skill]
        items = self._bank.items[skill]
        chances = self.practice.item_chances(self.progress.memory, skill, items)
        best = self._bank.best(skill, chances, self._met)
        return items[self._rows, best], chances[self._rows, best]

    def meet(self, item: np.ndarray) -> None:
        """Count an item for each learner as asked, so that others come before it."""
        self._met = self._met + one_hot(item, len(self.items))

    def reasons(self, skill: np.ndarray, item: np.ndarray) -> list[str]:
        """Why each skill is set, with the learner's own answers on it."""
        goals = self.observation.goals
        unmet = goals.targets & ~self.progress.mastered
        needing = unmet & (goals.navigation.ancestors[:, skill].T > 0)
        later = goals.graph.names[needing.argmax(axis=1)]
        is_revision = goals.targets[self._rows, skill]
        purposes = np.select(
            [unmet[self._rows, skill], needing.any(axis=1), is_revision],
            ["A target.", "Leads to the target “" + later + "”.", "Revision of a target."],
            "A break, after five steps on one skill.",
        )
        counts = zip(self._right[self._rows, skill], self._answers[self._rows, skill], strict=True)
        tallies = (
            f"{right:.0f} of {answers:.0f} right so far." if answers else "No answers yet."
            for right, answers in counts
        )
        is_repeat = (item != UNKNOWN) & (self._met[self._rows, item] > 0)
        repeats = np.where(is_repeat, " They have had this question before.", "")
        return ["{} {}{}".format(*each) for each in zip(purposes, tallies, repeats, strict=True)]


def planned_paths(start: Lessons, first: np.ndarray | None = None) -> pd.DataFrame:
    """The table of paths.csv: what the tutor would set each learner if every answer were right.

    `first` is the first skill of each, if that is chosen already.
    """
    lessons, goals = start.imagined(), start.observation.goals
    rows, item_names = np.arange(len(start.learners)), start.items.names.insert(UNKNOWN, "")
    role = goals.targets.astype(np.int8) + goals.useful  # a target is useful too
    steps, skills = [], []
    for step in range(1, start.observation.steps + 1):
        unfinished = lessons.targets_left() > 0
        skill = first if step == 1 and first is not None else lessons.choose()
        item, probability = lessons.question(skill)
        reasons = lessons.reasons(skill, item)
        lessons.meet(item)
        lessons.observation = lessons.observation.after(skill, np.ones(len(rows), dtype=bool))
        columns = {
            "learner": start.learners,
            "step": step,
            "skill": goals.graph.names[skill],
            "probability": probability.astype(np.float32),
            "target_mastery": lessons.target_mastery().astype(np.float32),
            "role": np.take(["break", "prerequisite", "target"], role[rows, skill]),
            "targets_left": lessons.targets_left(),
            "item": item_names[item],
            "reason": reasons,
        }
        steps.append(pd.DataFrame(columns)[unfinished])
        skills.append(skill)
        if not lessons.targets_left().any():
            break
    table = pd.concat(steps).sort_index(kind="stable")
    if start.practice is not None:
        gains = expected_gains(
            start.practice, start.progress.memory, goals, np.column_stack(skills)
        )
        of_rows = gains[:, table.index, table["step"] - 1].astype(np.float32)
        table[["expected_gain", "gain_low", "gain_high"]] = of_rows.T
    return table.reset_index(drop=True)


class Tutor:
    """Follows one learner: until `finished`, ask for `next_skill` and `record` the real answer."""

    def __init__(self, lessons: Lessons) -> None:
        self._lessons, self._graph = lessons, lessons.observation.goals.graph
        self._next: np.ndarray | None = None  # (1,) the skill, once it is asked for
        self._named: np.ndarray | None = None  # (1,) the item, once it is asked for

    @property
    def finished(self) -> bool:
        """Whether every target is mastered."""
        return not self._lessons.targets_left()[0]

    def next_skill(self) -> str:
        """The skill to study now, which stays the same until an answer is recorded.

        Once the tutor has finished, it is one to revise.
        """
        return str(self._graph.names[self._chosen()[0]])

    def next_step(self) -> Step:
        """`next_skill`, with a question to ask and the reason."""
        skill, lessons = self._chosen(), self._lessons
        self._named, (probability,) = lessons.question(skill)
        item = None if self._named[0] == UNKNOWN else str(lessons.items.names[self._named[0] - 1])
        (reason,) = lessons.reasons(skill, self._named)
        return Step(self.next_skill(), item, float(probability), reason)

    def path(self) -> pd.DataFrame:
        """The rows of paths.csv from here on, with the gain to expect of them."""
        return planned_paths(self._lessons, self._chosen())

    def record(self, skill: str, correct: bool, item: str | int | None = None) -> None:
        """Take in an answer, on the skill that was recommended or on any other.

        With its `item`, the answer is weighed by that question's difficulty, if training saw it.
        """
        if correct is pd.NA or correct not in (0, 1):
            raise InputError(f"correct={correct!r} is not an answer. Give True or False.")
        number, lessons = skill_numbers([skill], self._graph), self._lessons
        code = lessons.items.lookup(pd.Index([item_name(item) or ""]))
        lessons.record(number, np.array([bool(correct)]), code[0])
        lessons.meet(code if item is not None or self._named is None else self._named)
        self._next = self._named = None

    def mastered(self) -> list[str]:
        """The skills that the learner's answers show to be mastered."""
        return self._graph.names[self._lessons.progress.mastered[0]].tolist()

    def mastery(self) -> pd.Series:
        """The predicted chance of a right answer, by skill."""
        return pd.Series(self._lessons.chances()[0], self._graph.names, name="probability")

    def target_mastery(self) -> float:
        """The mean of `mastery` over the targets."""
        return float(self._lessons.target_mastery()[0])

    def _chosen(self) -> np.ndarray:
        if self._next is None:
            self._next = self._lessons.choose()
        return self._next
