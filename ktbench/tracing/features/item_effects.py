"""What the training answers say about each question: its averages, its Rasch difficulty, who is
asked it, and how its context changes it. Ease is the opposite of difficulty, in logits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from ktbench.component import Stored
from ktbench.data.vocabulary import UNKNOWN
from ktbench.evaluation.metrics import smoothed_mean
from ktbench.tracing.examples import CodedRows, Codes, Examples, History, Questions
from ktbench.tracing.features.earlier import Earlier

_RASCH_ROUNDS = 8
_ABILITIES = np.linspace(-3, 3, 19)  # the grid on which an ability's posterior is computed
_PRIOR_PRECISION = 3.0  # of what a context adds
_NEWTON_STEPS = 3
_MOST_TRIES = 6

Named = Iterator[tuple[str, np.ndarray]]


def overall_mean(labels: np.ndarray) -> float:
    return (labels.sum(dtype=float) + 1) / (len(labels) + 2)


def skill_means(questions: Questions, labels: np.ndarray, weight: float) -> np.ndarray:
    """(skills,) each skill's share of right answers, smoothed towards that of all answers."""
    skills = questions.skills
    answers = np.bincount(skills.indices, minlength=skills.shape[1])
    return smoothed_mean(skills.T @ labels.astype(float), answers, overall_mean(labels), weight)


def item_counts(questions: Questions, labels: np.ndarray, items: int) -> np.ndarray:
    """(2, items) each item's right answers, and all its answers. The unknown item has none."""
    counts = np.stack([np.bincount(questions.item, each, items) for each in (labels, None)])
    counts[:, UNKNOWN] = 0
    return counts


@dataclass(frozen=True)
class Rasch(Stored):
    """logit = ability + base + the mean ease of the skills + the ease of the item.

    An item's ease is its prior, if the data describes it, and what its answers add to that.
    """

    base: float
    skill_ease: np.ndarray
    item_ease: np.ndarray  # beyond the prior
    uses_prior: bool = True

    @classmethod
    def fit(cls, train: Examples, items: int, uses_prior: bool = True) -> Self:
        """Newton steps on one kind of parameter at a time, under a standard normal prior."""
        rows, shares = train.questions, train.questions.skill_shares()
        base = float(np.log((train.labels.sum() + 1) / ((1 - train.labels).sum() + 1)))
        logit = np.float32(base) + uses_prior * rows.item_prior()
        skill, item = np.zeros(shares.shape[1]), np.zeros(items)
        ability = np.zeros(rows.sequence.max() + 1)

        def derivatives() -> tuple[np.ndarray, np.ndarray]:
            probability = expit(logit)
            return train.labels - probability, probability * (1 - probability)

        for _ in range(_RASCH_ROUNDS):
            error, curvature = derivatives()
            step = ((shares.T @ error - skill) / (shares.T @ curvature + 1)).clip(-1, 1)
            skill += step
            logit += shares @ step
            for values, code in ((ability, rows.sequence), (item, rows.item)):
                error, curvature = (np.bincount(code, each, len(values)) for each in derivatives())
                step = ((error - values) / (curvature + 1)).clip(-1, 1)
                if values is item:
                    step[UNKNOWN] = 0
                values += step
                logit += step[code]
        return cls(base, skill, item, uses_prior)

    def ease(self, rows: CodedRows) -> np.ndarray:
        """(rows,) the logit of a right answer from an average learner."""
        return self.base + rows.skill_shares() @ self.skill_ease + self.ease_of_item(rows)

    def ease_of_item(self, rows: CodedRows) -> np.ndarray:
        return self.item_ease[rows.item] + self.uses_prior * rows.item_prior()

    def ability(self, earlier: Earlier) -> np.ndarray:
        """(questions,) the posterior mean of the learner's ability, given the answers seen."""
        ease, sign = self.ease(earlier.history), 2 * earlier.history.correct - 1
        peak, mass, moment = (
            np.full(len(earlier.question), start) for start in (-np.inf, 0.0, 0.0)
        )
        for ability in _ABILITIES:  # a running softmax, to keep one grid point in memory at a time
            log_weight = earlier.total(log_expit(sign * (ease + ability))) - ability**2 / 2
            new_peak = np.maximum(peak, log_weight)
            kept, weight, peak = np.exp(peak - new_peak), np.exp(log_weight - new_peak), new_peak
            mass, moment = mass * kept + weight, moment * kept + weight * ability
        return moment / mass


def _question_number(rows: CodedRows) -> np.ndarray:
    """A number for the item or, where that is unknown, for the first skill."""
    first_skill = rows.skills.indices[rows.skills.indptr[:-1]]
    number = np.where(rows.item == UNKNOWN, first_skill, rows.item + rows.skills.shape[1])
    return number.astype(np.int64)


def context_keys(history: History, questions: Questions) -> Named:
    """For each kind of context, (questions,) keys that combine the question and that context."""
    past, coming = _question_number(history), _question_number(questions)
    end = history.row_of(questions)

    def back(values: np.ndarray, steps: int) -> np.ndarray:
        """A positive value of the answer so many steps back, or 0 if there is none."""
        return np.where(questions.seen >= steps, values[np.maximum(end - steps, 0)], 0)

    correct, index = history.correct.astype(np.int64), np.arange(len(history))
    changed = (np.diff(past, prepend=-1) != 0) | (history.position == 0)
    in_a_row = index + 1 - np.maximum.accumulate(index * changed)
    tries = back(in_a_row, 1).clip(max=_MOST_TRIES) * (back(past, 1) == coming)
    pattern = sum(back(correct + 1, steps) * 3 ** (steps - 1) for steps in (1, 2))
    yield "after the last answer", back(2 * past + correct + 1, 1) << 30 | coming
    yield "at this try", (9 * tries + pattern) << 30 | coming
    yield "after the answer before", back(2 * past + correct + 1, 2) << 30 | coming


@dataclass(frozen=True)
class ContextEffect(Stored):
    """An offset of the logit for each key, at the mode of its posterior."""

    keys: np.ndarray  # sorted
    ease: np.ndarray  # what each adds to the logit

    @classmethod
    def fit(cls, keys: np.ndarray, logit: np.ndarray, labels: np.ndarray) -> Self:
        index, distinct = pd.factorize(keys, sort=True)
        ease = np.zeros(len(distinct), np.float32)
        for _ in range(_NEWTON_STEPS):
            expected = expit(logit + ease[index])
            slope = np.bincount(index, labels - expected) - _PRIOR_PRECISION * ease
            curvature = np.bincount(index, expected * (1 - expected)) + _PRIOR_PRECISION
            ease += (slope / curvature).clip(-1, 1)
        return cls(distinct, ease)

    def of(self, keys: np.ndarray) -> np.ndarray:
        if not len(self.keys):
            return np.zeros(len(keys), np.float32)
        order, at = keys.argsort(), np.empty(len(keys), np.int64)
        at[order] = self.keys.searchsorted(keys[order])  # several times quicker in order
        at = at.clip(max=len(self.keys) - 1)
        return self.ease[at] * (self.keys[at] == keys)


@dataclass(frozen=True)
class Peers(Stored):
    """Who was asked each question. Classmates get the same ones, so a question hints at ability."""

    ability: np.ndarray  # the mean of the training learners who were asked it
    discrimination: np.ndarray  # how much more than usual their ability counted
    popularity: np.ndarray  # from its share of the answers, and so on one scale in every fold

    @classmethod
    def fit(cls, codes: Codes, train: Examples, ease: np.ndarray) -> Self:
        learner, asked = train.questions.sequence, _question_number(train.questions)
        ability = ContextEffect.fit(learner, ease, train.labels).of(learner)
        expected = expit(ease + ability)

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(asked, values, len(codes.skills) + len(codes.items))

        curvature = total(ability**2 * expected * (1 - expected))
        count = total(None)
        return cls(
            total(ability) / (count + _PRIOR_PRECISION),
            total(ability * (train.labels - expected)) / (curvature + _PRIOR_PRECISION),
            np.log1p(count * (1e5 / len(asked))) / 3,
        )

    def ability_of(self, rows: CodedRows) -> np.ndarray:
        return self.ability[_question_number(rows)]

    def named(self, questions: Questions) -> Named:
        asked = _question_number(questions)
        yield "ability of those asked", 3 * self.ability[asked]
        yield "discrimination", 3 * self.discrimination[asked]
        yield "popularity", self.popularity[asked]


@dataclass(frozen=True)
class ItemEffects(Stored):
    rasch: Rasch
    peers: Peers
    contexts: list[ContextEffect]  # each fitted to what those before it leave

    @classmethod
    def fit(cls, codes: Codes, train: Examples) -> Self:
        rasch = Rasch.fit(train, len(codes.items))
        logit, contexts = rasch.ease(train.questions).astype(np.float32), []
        peers = Peers.fit(codes, train, logit)
        for _, keys in context_keys(train.history, train.questions):
            contexts.append(ContextEffect.fit(keys, logit, train.labels))
            logit += contexts[-1].of(keys)
        return cls(rasch, peers, contexts)

    def named(self, history: History, questions: Questions) -> Named:
        ease = self.rasch.ease(questions)
        yield "ease", ease
        yield "ease of the item", self.rasch.ease_of_item(questions)
        yield from self.peers.named(questions)
        for effect, (name, keys) in zip(
            self.contexts, context_keys(history, questions), strict=True
        ):
            added = effect.of(keys)
            ease = ease + added
            yield f"ease {name}", 2 * added
        yield "ease in context", ease
