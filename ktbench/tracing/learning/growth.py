"""The laws of the practice model: how practice, prerequisites and time set each skill's level.

    level    = start + slope · ability + rate · curve(practice)
    practice = the sum of the gates of earlier answers on the skill, each faded by the gaps since
    gate     = (1 + tanh(pace) · ability) · Π (σ(a prerequisite's level) / READY) ^ weight

They are followed for two learners, one standard deviation below and above the mean ability. An
answer's logit at any other ability is read off the line through those two.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from ktbench.data.log import ranges
from ktbench.data.vocabulary import UNKNOWN
from ktbench.live.compiling import compiled, jitable
from ktbench.tracing.examples import CodedRows, History, Questions
from ktbench.tracing.features.earlier import Earlier
from ktbench.tracing.learning.abilities import Logits
from ktbench.tracing.learning.fitting import Parameters, Term

SIDES = np.array([[-1.0], [1.0]])  # the two abilities; an array that follows both is (2, ...)
READY = 0.8  # a prerequisite that is answered rightly so often leaves the gate at 1
_OFFSETS = tuple(np.linspace(-2.4, 2.4, 7))
DAY = 86_400
ANSWERS_A_DAY = 100  # the clock of a log that has no times
_ANSWERS_FOR_A_SLOPE = 100  # an item with fewer has the slope of its skills
LARGEST_LOG_GATE = 10.0


@jitable
def curve(practice: Any, bend: Any) -> Any:
    """Thurstone's hyperbola, which is a straight line if `bend` is 0. It is 1 at 1."""
    return practice * (1 + bend) / (1 + bend * practice)


def gain_of(parameters: Parameters, skill: np.ndarray, practice: np.ndarray) -> np.ndarray:
    """What so much practice adds to each skill's level."""
    return parameters["rate"][skill] * curve(practice, expit(parameters["bend"])[skill])


def level_of(parameters: Parameters, skill: np.ndarray, practice: np.ndarray) -> np.ndarray:
    """(2, entries) the logit of an average item on each skill."""
    start = parameters["start"][skill] + parameters["slope"][skill] * SIDES
    return start + gain_of(parameters, skill, practice)


@jitable
def readiness_of(level: np.ndarray) -> np.ndarray:
    """log(σ(level) / READY), which a prerequisite adds to the log of a gate, times its weight."""
    return np.minimum(level, 0) - np.log1p(np.exp(-np.abs(level))) - np.log(READY)


@dataclass(frozen=True)
class Entries:
    """Each skill of each question, with the last answer on it that the question has seen."""

    rows: CodedRows
    row: np.ndarray
    skill: np.ndarray
    previous: np.ndarray  # an entry of the history, or -1
    gap: np.ndarray  # since then: the log of one plus the days
    opportunity: np.ndarray  # how many answers on the skill it has seen

    @classmethod
    def of(cls, history: History, questions: Questions | None, timed: bool) -> Self:
        """With no `questions`, those that the history's own answers replied to."""
        if questions is None:
            questions = history.as_questions(["time"])
        earlier = Earlier(history, questions, "skill")
        count = np.where(earlier.key == UNKNOWN, 0, earlier.count)
        previous = np.where(count > 0, earlier.entry[earlier.high - 1], -1)
        if not timed:
            between = questions.seen[earlier.question] - earlier.last(history.position) - 1
            days = between / ANSWERS_A_DAY
        elif "time" in history.columns and "time" in questions.columns:
            now = questions.columns["time"].to_numpy()[earlier.question]
            days = (now - earlier.last(history.columns["time"].to_numpy())) / DAY
        else:
            days = np.zeros(len(previous))
        gap = np.log1p(np.nan_to_num(days).clip(0))
        return cls(questions, earlier.question, earlier.key, previous, gap, count)

    @cached_property
    def share(self) -> np.ndarray:
        """(entries,) an answer's logit is the mean of its skills' levels."""
        return 1 / np.diff(self.rows.skills.indptr)[self.row]

    def kept(self, parameters: Parameters) -> np.ndarray:
        """(entries,) the share of earlier practice that outlasts the gap."""
        return np.exp(-expit(parameters["forgetting"]) * self.gap)

    def logits(self, parameters: Parameters, practice: np.ndarray) -> Logits:
        weak, strong = level_of(parameters, self.skill, practice) * self.share
        item = self.rows.item
        base = np.bincount(self.row, (strong + weak) / 2) + parameters["ease"][item]
        slope = np.bincount(self.row, (strong - weak) / 2) + parameters["item_slope"][item]
        return Logits(base, slope, float(parameters["offset"][0]), _OFFSETS)

    def derivatives(self, parameters: Parameters, practice: np.ndarray) -> list[np.ndarray]:
        """(2, entries) those of the answer's logit by the skill's rate, practice and bend."""
        rate, bend = parameters["rate"][self.skill], expit(parameters["bend"])[self.skill]
        steepness = rate * self.share / (1 + bend * practice) ** 2
        return [
            curve(practice, bend) * self.share,
            steepness * (1 + bend),
            steepness * bend * (1 - bend) * practice * (1 - practice),
        ]


class Links(NamedTuple):
    """A link joins an entry to one prerequisite of its skill."""

    entry: np.ndarray
    edge: np.ndarray
    source: np.ndarray  # the prerequisite's column of `Growth.readiness`
    previous: np.ndarray  # the same edge's link at the skill's previous entry, or -1


class Growth:
    """The practice that a history's learners have had, under a graph of prerequisites.

    `edges` is (edges, 2): a prerequisite, and the skill that needs it, by which they are sorted.
    `ready`, in the methods, is (2, links): the readiness of each link's prerequisite.
    """

    def __init__(self, history: History, entries: Entries, edges: np.ndarray) -> None:
        self.history, self.entries, self.edges = history, entries, edges
        skill, previous = entries.skill, entries.previous
        first_edge = np.searchsorted(edges[:, 1], np.arange(history.skills.shape[1] + 1))
        counts = np.diff(first_edge)[skill]
        entry, edge = np.repeat(np.arange(len(skill)), counts), ranges(first_edge[skill], counts)
        first_link = np.cumsum(counts) - counts
        back = np.arange(len(entry)) - first_link[entry] + first_link[previous[entry]]
        source = self._latest(entries.row[entry], edges[edge, 0])
        self.links = Links(entry, edge, source, np.where(previous[entry] < 0, -1, back))

    def _latest(self, row: np.ndarray, skill: np.ndarray) -> np.ndarray:
        """The column of `readiness` that holds each skill's, as it stood before each row."""
        history, entries = self.history, self.entries
        order = np.argsort(entries.skill, kind="stable")
        places = (entries.skill.astype(np.int64) * len(history) + entries.row)[order]
        found = order[np.searchsorted(places, skill * len(history) + row) - 1]
        is_own = (entries.skill[found] == skill) & (entries.row[found] < row)
        is_own &= history.sequence[entries.row[found]] == history.sequence[row]
        return np.where(is_own, found, len(entries.skill) + skill)

    def practised(self, parameters: Parameters, ready: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(2, entries) each entry's gate, and the practice before it."""
        entries, weighted = self.entries, parameters["weight"][self.links.edge] * ready
        logs = np.stack(
            [np.bincount(self.links.entry, each, len(entries.row)) for each in weighted]
        )
        pace = 1 + np.tanh(parameters["pace"]) * SIDES
        gate = pace * np.exp(np.minimum(logs, LARGEST_LOG_GATE))
        return gate, faded_sums(gate, entries.previous, entries.kept(parameters))

    def readiness(self, parameters: Parameters, ready: np.ndarray) -> np.ndarray:
        """(2, entries + skills) of each entry's skill after it, then of each skill unpractised."""
        gate, practice = self.practised(parameters, ready)
        skills = np.arange(self.history.skills.shape[1])
        after = np.hstack([practice + gate, np.zeros((2, len(skills)))])
        return readiness_of(level_of(parameters, np.append(self.entries.skill, skills), after))

    def settled(self, parameters: Parameters) -> np.ndarray:
        """The `ready` that the laws give. Each pass settles it one level deeper in the graph."""
        ready = np.zeros((2, len(self.links.edge)))
        for _ in self.edges:
            before, ready = ready, self.readiness(parameters, ready)[:, self.links.source]
            if np.allclose(ready, before, rtol=0, atol=1e-10):
                break
        return ready

    def linearised(self, parameters: Parameters, ready: np.ndarray) -> tuple[Logits, list[Term]]:
        """The logits of the history's answers, and their derivatives with `ready` held still."""
        entries, links, item = self.entries, self.links, self.history.item
        gate, practice = self.practised(parameters, ready)
        by_rate, by_practice, by_bend = entries.derivatives(parameters, practice)
        by_pace = by_practice * practice * (SIDES - np.tanh(parameters["pace"]))
        kept, forgetting = entries.kept(parameters), expit(parameters["forgetting"])
        lost = forgetting * (1 - forgetting) * entries.gap * practice
        by_forgetting = -by_practice * (lost + faded_sums(lost, entries.previous, kept))
        by_weight = faded_sums(gate[:, links.entry] * ready, links.previous, kept[links.entry])
        by_weight *= by_practice[:, links.entry]

        is_known = item != UNKNOWN
        has_own_slope = is_known & (np.bincount(item)[item] >= _ANSWERS_FOR_A_SLOPE)
        terms = [
            Term("base", "start", entries.share, entries.skill, entries.row),
            Term("slope", "slope", entries.share, entries.skill, entries.row),
            Term("base", "ease", is_known, item),
            Term("slope", "item_slope", has_own_slope, item),
            Term("spread", "offset", 1.0),
        ]
        for group, (weak, strong), index, rows in (
            ("rate", by_rate, entries.skill, entries.row),
            ("bend", by_bend, entries.skill, entries.row),
            ("pace", by_pace, None, entries.row),
            ("forgetting", by_forgetting, None, entries.row),
            ("weight", by_weight, links.edge, entries.row[links.entry]),
        ):
            terms.append(Term("base", group, (strong + weak) / 2, index, rows))
            terms.append(Term("slope", group, (strong - weak) / 2, index, rows))
        return entries.logits(parameters, practice), terms


def faded_sums(values: np.ndarray, previous: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """(2, n) the sum of the values that come before each, of which every step keeps a share."""
    sums = np.empty(values.shape)
    _fade(np.ascontiguousarray(values), previous.astype(np.int64, copy=False), kept, sums)
    return sums


@compiled
def _fade(values: np.ndarray, previous: np.ndarray, kept: np.ndarray, sums: np.ndarray) -> None:
    for at in range(len(previous)):
        back = previous[at]
        for side in range(2):
            sums[side, at] = 0.0 if back < 0 else kept[at] * (sums[side, back] + values[side, back])
