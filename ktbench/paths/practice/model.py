"""The practice model as fitted for study paths, and what it believes of a learner."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import networkx as nx
import numpy as np
from scipy.special import expit

from ktbench.component import Stored
from ktbench.data.vocabulary import UNKNOWN, Vocabulary
from ktbench.paths.episodes import Answers
from ktbench.paths.practice.steps import (
    LEVEL,
    LOADING,
    VARIANCE,
    Learning,
    follow,
    sharpness,
)
from ktbench.tracing.learning.edges import keep_probable, learn_edges
from ktbench.tracing.learning.growth import ANSWERS_A_DAY, DAY
from ktbench.tracing.learning.laws import PRIORS, Laws, PracticeFit

DRAWS = 64
KNOWN = 0.9  # the chance of a right answer from which a skill may count as mastered


@dataclass(frozen=True, eq=False)
class PracticeModel(Stored):
    """A tracer, whose memory is a belief as `steps` describes it: (B, 4, skills + 1)."""

    laws: Laws
    draws: dict[str, np.ndarray]  # of the parameters of learning, each (DRAWS, members)
    items: Vocabulary
    item_variance: float  # of the items' ease

    @classmethod
    def fit(cls, log: Answers, items: Vocabulary, edges: np.ndarray | None) -> Self:
        """With no `edges`, they are learnt."""
        fit = PracticeFit(log.history(), len(items))
        if edges is None:
            keep_probable(fit, learn_edges(fit))
        else:
            fit.fit_given(edges + 1)
        draws = fit.draws(DRAWS, np.random.default_rng(0))
        learning = {name: draws[name] for name in ("rate", "bend", "weight", "pace")}
        item_variance = float(np.mean(fit.parameters["ease"][log.item] ** 2))
        return cls(fit.laws(), learning, items, item_variance)

    @property
    def edges(self) -> np.ndarray:
        return self.laws.edges - 1

    @cached_property
    def order(self) -> np.ndarray:
        """The skills, each after its prerequisites."""
        graph = nx.empty_graph(len(self.laws.answers) - 1, nx.DiGraph)
        graph.add_edges_from(self.edges.tolist())
        return np.array(list(nx.lexicographical_topological_sort(graph)))

    @cached_property
    def fitted(self) -> Learning:
        """The first draw is the best fit, and the others vary within its uncertainty."""
        both = {
            name: np.vstack([self.laws.parameters[name], self.draws[name]]) for name in self.draws
        }
        return Learning(
            rate=both["rate"][:, 1:].copy(),
            bend=expit(both["bend"][:, 1:]),
            weight=both["weight"].clip(0),
            pace=np.tanh(both["pace"][:, 0]),
            prerequisite=self.edges[:, 0].copy(),
            first_edge=np.searchsorted(self.edges[:, 1], np.arange(len(self.laws.answers))),
        )

    @cached_property
    def harmless(self) -> Learning:
        """`fitted`, but practice never lowers a level. A rate below zero is the mark of questions
        that get harder, and must not keep a learner from a target."""
        return self.fitted._replace(rate=self.fitted.rate.clip(0))

    @cached_property
    def cautious(self) -> Learning:
        """To score by: the best fit, less its noise, which `harmless` would turn into a gain.

        As James and Stein would, it shrinks the usual rate towards zero, and each rate towards that.
        """
        rates, share = self.fitted.rate, self.laws.answers[1:] / max(self.laws.answers[1:].sum(), 1)
        usual = rates @ share  # (1 + DRAWS,)
        own = rates - usual[:, None]
        # The prior has already taken this much of the noise out of the best fit.
        unknown = own[1:].var(axis=0)
        noise = unknown * (1 - unknown / PRIORS["rate"].spread ** 2).clip(0)
        shrunk = usual[0] * _signal_share(usual[0] ** 2, usual[1:].var())
        shrunk += own[0] * _signal_share(own[0] ** 2 @ share, noise @ share)
        return self.fitted._replace(rate=shrunk[None].clip(0))

    @cached_property
    def expected(self) -> Learning:
        """To plan by: the mean of the harmless rates. Those that the log leaves open come out alike."""
        return self.fitted._replace(rate=self.harmless.rate.mean(axis=0, keepdims=True) + 1e-4)

    def read(self, history: Answers) -> np.ndarray:
        parameters = self.laws.parameters
        prior = np.zeros((4, len(self.laws.answers)), np.float32)
        prior[LEVEL, :-1] = parameters["start"][1:]
        prior[LOADING] = np.append(parameters["slope"][1:], 1)
        prior[VARIANCE, :-1] = parameters["offset"] ** 2
        day = np.zeros(len(history.correct))
        if not self.laws.timed:
            day = history.position / ANSWERS_A_DAY
        elif history.time is not None:
            day = np.nan_to_num(history.time / DAY)
        skills = history.skills[:, 1:]
        answers = (skills.indptr, skills.indices, history.correct > 0, history.item, day)
        starts = np.append(0, np.cumsum(history.lengths))
        return self._followed(np.tile(prior, (len(history.lengths), 1, 1)), starts, *answers)

    def advance(
        self, memory: np.ndarray, skill: np.ndarray, correct: np.ndarray, item: int = UNKNOWN
    ) -> np.ndarray:
        """A path is one sitting, in which nothing is forgotten."""
        each, count = np.arange(len(skill) + 1), len(skill)
        answers = (each, skill, correct > 0, np.full(count, item), np.zeros(count))
        return self._followed(memory.copy(), each, *answers)

    def _followed(
        self,
        beliefs: np.ndarray,
        starts: np.ndarray,
        first_skill: np.ndarray,
        skill: np.ndarray,
        right: np.ndarray,
        item: np.ndarray,
        day: np.ndarray,
    ) -> np.ndarray:
        first_skill, skill, item = (each.astype(np.int64) for each in (first_skill, skill, item))
        forgetting = expit(self.laws.parameters["forgetting"][0])
        answers, room = (first_skill, skill, right, item, day), np.empty(beliefs.shape[2] - 1)
        follow(self.harmless, forgetting, self._items, starts, answers, room, beliefs)
        return beliefs

    @cached_property
    def _items(self) -> np.ndarray:
        ease = self.laws.parameters["ease"]
        unknown = self.item_variance * (np.arange(len(ease)) == UNKNOWN)
        return np.stack([ease, self.laws.parameters["item_slope"], unknown])

    def sharpness(self, memory: np.ndarray) -> np.ndarray:
        """(B, skills) what turns a mean level into the logit of a right answer to any question."""
        variance = memory[:, LOADING, :-1] ** 2 + memory[:, VARIANCE, :-1]
        return sharpness(variance + np.float32(self.item_variance))

    def logits(self, memory: np.ndarray) -> np.ndarray:
        return memory[:, LEVEL, :-1] * self.sharpness(memory)

    def item_chances(self, memory: np.ndarray, skill: np.ndarray, item: np.ndarray) -> np.ndarray:
        """(B, N) the chance of a right answer to (B, N) items, taken as of each learner's `skill`."""
        own, ability = memory[np.arange(len(skill)), :, skill, None], memory[:, :, -1:]
        ease, slope, noise = self._items[:, item]
        variance = (own[:, LOADING] + slope * ability[:, LOADING]) ** 2 + own[:, VARIANCE] + noise
        return expit((own[:, LEVEL] + ease + slope * ability[:, LEVEL]) * sharpness(variance))

    def known(self, memory: np.ndarray) -> np.ndarray:
        return self.logits(memory) >= np.log(KNOWN / (1 - KNOWN))

    def lacking(self, memory: np.ndarray, streak: np.ndarray) -> np.ndarray:
        """All of them, since the gates say how much each is worth."""
        return np.ones(streak.shape, bool)


def _signal_share(square: float, noise: float) -> float:
    return 1 - noise / square if square > noise else 0.0
