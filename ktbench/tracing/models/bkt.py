"""Bayesian knowledge tracing (Corbett and Anderson 1994)."""

from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from ktbench.component import Range, Rate, SearchRanges
from ktbench.core.run import Run
from ktbench.evaluation.metrics import smoothed_mean
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.features.earlier import Earlier, entries
from ktbench.tracing.model import TracingModel

Bound = Annotated[float, Field(ge=1e-4, le=1)]
_NAMES = ("prior", "learn", "guess", "slip")
_START = (0.5, 0.15, 0.3, 0.1)
_MOST_GUESS_PLUS_SLIP = 0.99  # at 1 or more, a wrong answer would be evidence of mastery


def chance_right(known: np.ndarray, guess: np.ndarray, slip: np.ndarray) -> np.ndarray:
    return known * (1 - slip) + (1 - known) * guess


def likelihoods(
    correct: np.ndarray, guess: np.ndarray, slip: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each answer if the skill is known, and if it is not."""
    return np.where(correct, 1 - slip, slip), np.where(correct, guess, 1 - guess)


def update(
    known: np.ndarray, if_known: np.ndarray, if_not: np.ndarray, learn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """P(known) after Bayes' rule on an answer's `likelihoods`, and then after the chance to learn."""
    joint = (1 - known) * if_not
    unknown = joint / (known * if_known + joint)
    return 1 - unknown, 1 - unknown * (1 - learn)


class _Chains:
    """Every (learner, skill) chain of answers, laid out so that all advance a step at once.

    The answers are sorted by step and, within a step, longest chain first. The chains that reach a
    step are therefore the first of those at the step before.
    """

    def __init__(self, history: History, longest: int | None = None) -> None:
        row, skill = entries(history, "skill")
        chain = history.sequence[row].astype(np.int64) * history.skills.shape[1] + skill
        by_chain = np.argsort(chain, kind="stable")  # the order of `Earlier`'s entries
        _, first, length = np.unique(chain[by_chain], return_index=True, return_counts=True)
        step = np.arange(len(chain)) - np.repeat(first, length)
        self.entry = np.lexsort([-np.repeat(length, length), step])
        self.entry = self.entry[step[self.entry] < (longest or len(step))]
        self.skill = skill[by_chain][self.entry]
        self.right = history.correct[row[by_chain]][self.entry] == 1
        sizes = np.bincount(step[self.entry])
        self.steps = [
            slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)
        ]

    def forward(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(known) for each answer: given the answers up to it, and after the chance to learn."""
        prior, learn, guess, slip = parameters[:, self.skill]
        if_known, if_not = likelihoods(self.right, guess, slip)
        filtered, after = np.empty_like(prior), np.empty_like(prior)
        known = prior
        for step in self.steps:
            known = known[: step.stop - step.start]
            filtered[step], known = update(known, if_known[step], if_not[step], learn[step])
            after[step] = known
        return filtered, after

    def expected_counts(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The E-step. For each parameter, (4, skills) its expected events and its opportunities."""
        filtered, after = self.forward(parameters)
        known, learned, could_learn = filtered.copy(), np.zeros_like(after), np.zeros_like(after)
        for step, following in zip(self.steps[-2::-1], self.steps[:0:-1], strict=True):
            going_on = slice(step.start, step.start + following.stop - following.start)
            # Nothing is forgotten: a skill is known now if it is known next and was not just learned.
            known[going_on] = known[following] * filtered[going_on] / after[going_on]
            learned[going_on] = known[following] - known[going_on]
            could_learn[going_on] = 1 - known[going_on]
        is_first = np.arange(len(known)) < self.steps[0].stop
        events = (known * is_first, learned, (1 - known) * self.right, known * ~self.right)
        chances = (is_first, could_learn, 1 - known, known)
        width = parameters.shape[1]
        return (
            np.array([np.bincount(self.skill, each, width) for each in events]),
            np.array([np.bincount(self.skill, each, width) for each in chances]),
        )


class BKT(TracingModel):
    """A two-state hidden Markov model for each skill, fitted by expectation-maximisation.

    Ours: each probability is smoothed towards its value over all skills, which an unknown skill
    gets; an answer with several skills updates each, and is predicted by their mean.
    """

    iterations: PositiveInt = 100
    tolerance: PositiveFloat = 0.001
    smoothing: Rate = 5.0
    longest_chain: PositiveInt = 500
    # Without bounds, the guess is often fitted at over a half (Baker et al. 2008).
    max_guess: Bound = 0.3
    max_slip: Bound = 0.3

    search_ranges: ClassVar[SearchRanges] = {
        "smoothing": Range(0.5, 50.0, log=True),
        "max_guess": [0.2, 0.3, 0.5],
        "max_slip": [0.1, 0.3, 0.5],
    }

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        chains = _Chains(train.history, self.longest_chain)
        self.names_ = codes.skills.names
        self.answers_ = np.bincount(train.history.skills.indices, minlength=len(codes.skills))
        self.parameters_ = np.repeat(np.array(_START)[:, None], len(codes.skills), axis=1)
        history = []
        for iteration in range(1, self.iterations + 1):
            events, chances = chains.expected_counts(self.parameters_)
            pooled = (events.sum(1, keepdims=True) + 1) / (chances.sum(1, keepdims=True) + 2)
            fitted = smoothed_mean(events, chances, pooled, self.smoothing).clip(1e-4, 1 - 1e-4)
            fitted[2:] = np.minimum(fitted[2:], [[self.max_guess], [self.max_slip]])
            fitted[2:] *= np.minimum(1, _MOST_GUESS_PLUS_SLIP / fitted[2:].sum(0))
            change, self.parameters_ = np.abs(fitted - self.parameters_).max(), fitted
            history.append({"iteration": iteration, "largest_change": change})
            if change < self.tolerance:
                break
        run.write_history(history)

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        chains, earlier = _Chains(history), Earlier(history, questions, "skill")
        after = np.empty(len(chains.entry))
        after[chains.entry] = chains.forward(self.parameters_)[1]
        prior, _, guess, slip = self.parameters_[:, earlier.key]
        known = np.where(earlier.count > 0, after[earlier.high - 1], prior)
        return earlier.per_question(chance_right(known, guess, slip))

    def tables(self) -> dict[str, pd.DataFrame]:
        columns = dict(zip(_NAMES, self.parameters_[:, 1:], strict=True))
        table = pd.DataFrame({"skill": self.names_, **columns, "answers": self.answers_[1:]})
        return {"bkt_parameters": table}

    def panels(self) -> list[Panel]:
        table = self.tables()["bkt_parameters"].nlargest(150, "answers")
        caption = "The most practised first. All are in tables/bkt_parameters.csv."
        return [Panel("table", "Each skill's four probabilities", table, caption)]
