"""KSS, the rule-based simulator of Liu et al. 2019, as its authors released it, and `data=kss`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt
from scipy.special import expit

from ktbench.component import Size, Width
from ktbench.data.folds import FOLDS, TEST, TRAIN, VALID
from ktbench.data.graph import SkillGraph
from ktbench.data.log_source import SchoolLog
from ktbench.data.origin import Origin, fingerprint
from ktbench.data.source import Source
from ktbench.data.true_school import Step, TrueSchool
from ktbench.data.vocabulary import Vocabulary
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.navigation import PAPER_HOPS, Goals, draw
from ktbench.paths.practice.model import PracticeModel
from ktbench.paths.simulator import PathData, SimulatedLearners, Simulator

ITEMS = 10
_EDGES_FROM = [0, 0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8]
_EDGES_TO = [1, 2, 3, 4, 8, 4, 8, 4, 9, 7, 8, 9]
GRAPH = SkillGraph(
    Vocabulary(pd.Index(range(ITEMS)).astype("str")), np.column_stack([_EDGES_FROM, _EDGES_TO])
)
_DIFFICULTY = np.array([2, 3, 3, 3, 3, 1, 0, 0, 4, 4], dtype=float)
_TEACHING_ORDER = np.array([6, 7, 5, 0, 2, 1, 3, 4, 8, 9])
_FULL_ABILITY = 5.0
_HISTORY_STEPS = 20
_ADJACENCY = GRAPH.adjacency.toarray().astype(float)
_PREREQUISITES = _ADJACENCY.T.copy()
_SPREAD = np.linalg.inv(np.eye(ITEMS) - _ADJACENCY / 2)  # a gain halves along each edge


@dataclass(frozen=True)
class KSS(Simulator):
    """The hidden state is the (B, 10) abilities."""

    refuses: ClassVar = True

    def begin(self, episodes: Episodes) -> np.ndarray:
        assert episodes.ability is not None, "KSS plays only its own learners"
        return episodes.ability

    def probabilities(self, hidden: np.ndarray) -> np.ndarray:
        return _answer_curve(hidden - _DIFFICULTY)

    def chance(self, hidden: np.ndarray, skill: np.ndarray) -> np.ndarray:
        return _answer_curve(hidden[np.arange(len(skill)), skill] - _DIFFICULTY[skill])

    def learn(self, hidden: np.ndarray, skill: np.ndarray, correct: np.ndarray) -> np.ndarray:
        lacking = _FULL_ABILITY - hidden
        lacking_prerequisites = np.einsum("bk,bk->b", lacking, _PREREQUISITES.take(skill, axis=0))
        gain = 0.5 * lacking[np.arange(len(skill)), skill] * np.exp(-lacking_prerequisites)
        return np.minimum(hidden + gain[:, None] * _SPREAD.take(skill, axis=0), _FULL_ABILITY)


def _answer_curve(margin: np.ndarray) -> np.ndarray:
    """The three-parameter logistic model, of ability less difficulty."""
    return 0.25 + 0.75 * expit(8.5 * margin)


def new_learners(count: int, rng: np.random.Generator) -> Episodes:
    """Learners with their abilities, 3 to 10 targets each, and a history."""
    ability = rng.integers(-3, 1, (count, ITEMS)) - 0.1 * np.arange(ITEMS)
    chosen = np.arange(ITEMS) < rng.integers(3, ITEMS + 1, (count, 1))
    goals = Goals.of(GRAPH, rng.permuted(chosen, axis=1))
    names = np.char.mod("learner-%d", np.arange(1, count + 1))
    return Episodes(names, _histories(ability, rng), goals, ability)


def _histories(ability: np.ndarray, rng: np.random.Generator) -> Answers:
    """Self-study with no navigation. What it teaches is not kept for the episode.

    A new item that is answered right is repeated twice, and a wrong answer is usually retried.
    Otherwise the learner mostly takes the first weak item of the teaching order, or stops if none is.
    """
    simulator, count = KSS(), len(ability)
    skill = np.full((count, _HISTORY_STEPS), -1)
    correct = np.zeros((count, _HISTORY_STEPS), dtype=bool)
    repeats_left = np.zeros(count, dtype=int)
    stopped = np.zeros(count, dtype=bool)
    for step in range(_HISTORY_STEPS):
        last, was_right = skill[:, step - 1], correct[:, step - 1]
        is_new = (skill[:, max(0, step - 3) : step] != last[:, None]).any(axis=1)
        repeats_left[(repeats_left == 0) & was_right & is_new] = 2
        repeats = (repeats_left > 0) | ((step > 0) & ~was_right & (rng.random(count) < 0.7))
        in_order = ~repeats & (rng.random(count) < 0.9)
        weak = simulator.probabilities(ability)[:, _TEACHING_ORDER] < 0.6
        stopped |= in_order & ~weak.any(axis=1)
        item = np.select(
            [repeats, in_order],
            [last, _TEACHING_ORDER[weak.argmax(axis=1)]],
            rng.integers(0, ITEMS, count),
        )
        correct[:, step] = rng.random(count) < simulator.chance(ability, item)
        skill[:, step] = np.where(stopped, -1, item)
        ability = simulator.learn(ability, item, correct[:, step])
        repeats_left = np.maximum(repeats_left - 1, 0)
    return Answers.of_grid(skill, correct, GRAPH)


def random_walk(
    learners: SimulatedLearners, steps: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Study random candidates: the (B, steps) skills, and whether each answer was right."""
    skills, correct = [], []
    for _ in range(steps):
        skills.append(draw(learners.goals.candidates(learners.focus, PAPER_HOPS), rng))
        correct.append(learners.study(skills[-1], rng))
    return np.column_stack(skills), np.column_stack(correct)


class KSSLearners(Source):
    """The source `data=kss`. It draws new learners for each part, and others for each fold or seed."""

    fold: Annotated[int, Field(ge=0, lt=FOLDS)]
    seed: NonNegativeInt
    logged_learners: Size
    logged_steps: Width
    train_learners: Size
    valid_learners: Size
    test_learners: Size

    def load(self) -> "KSSData":
        origin = self.new_origin()
        sizes = (self.logged_learners, self.logged_steps, self.train_learners, self.valid_learners)
        origin.fingerprint = fingerprint(
            f"kss {self.seed} {self.fold} {sizes} {self.test_learners}"
        )
        return KSSData(origin, GRAPH, self)

    def describe(self) -> dict[str, Any]:
        log = self.load().log(TRAIN)
        return {
            "skills": len(GRAPH),
            "prerequisite edges": len(GRAPH.edges),
            "logged learners": self.logged_learners,
            "logged answers": len(log.correct),
            "share right": float(log.correct.mean()),
            "test learners": self.test_learners,
        }


@dataclass
class KSSData(PathData):
    origin: Origin
    graph: SkillGraph
    source: KSSLearners

    def episodes(self, part: int) -> Episodes:
        source = self.source
        counts = {
            TRAIN: source.train_learners,
            VALID: source.valid_learners,
            TEST: source.test_learners,
        }
        return new_learners(counts[part], self._rng(part, logged=False))

    def log(self, part: int) -> Answers:
        return self._logged[part][2]

    def demonstrations(self) -> tuple[Episodes, Answers]:
        return self._logged[TRAIN][:2]

    @cached_property
    def practice(self) -> PracticeModel:
        return PracticeModel.fit(self.log(TRAIN), Vocabulary.of(None), GRAPH.edges)

    def _rng(self, part: int, logged: bool) -> np.random.Generator:
        return np.random.default_rng([self.source.seed, self.source.fold, part, logged])

    @cached_property
    def _logged(self) -> dict[int, tuple[Episodes, Answers, Answers]]:
        """By part: episodes, the answers of a random walk after each, and the two joined as a log."""
        found, steps = {}, self.source.logged_steps
        counts = {TRAIN: self.source.logged_learners, VALID: self.source.valid_learners}
        for part, count in counts.items():
            rng = self._rng(part, logged=True)
            episodes = new_learners(count, rng)
            skills, correct = random_walk(SimulatedLearners.of(KSS(), episodes), steps, rng)
            after = Answers.of_grid(skills, correct, GRAPH)
            found[part] = episodes, after, episodes.history.followed_by(after)
        return found


class KSSSchool(TrueSchool):
    """KSS's learners, who are logged on random walks. Later they may be set any item."""

    skills = GRAPH.names

    def __init__(self, learners: int, answers: int, seed: int) -> None:
        self._learners, self._answers, self._seed = learners, answers, seed

    def prerequisites(self) -> pd.DataFrame:
        return GRAPH.frame()

    def chances(self, state: np.ndarray) -> np.ndarray:
        return KSS().probabilities(state)

    def learn(self, state: np.ndarray, skill: np.ndarray) -> np.ndarray:
        return KSS().learn(state, skill, np.ones(len(skill), bool))

    def steps(self) -> Iterator[Step]:
        rng, everyone = np.random.default_rng(self._seed), np.arange(self._learners)
        learners = SimulatedLearners.of(KSS(), new_learners(self._learners, rng))
        for _ in range(self._answers):
            state = learners.hidden
            skill, correct = random_walk(learners, 1, rng)
            yield state, {"learner": everyone, "skill": skill[:, 0], "correct": correct[:, 0]}


class KSSLog(SchoolLog):
    """The source `data=kss_log`."""

    def true_school(self) -> KSSSchool:
        return KSSSchool(self.learners, self.answers, self.seed)
