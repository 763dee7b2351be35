"""The rule that every tracing model has to beat."""

import numpy as np

from ktbench.core.run import Run
from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.features.rasch import skill_shares
from ktbench.tracing.models.marginal import Marginal

_SKILL_ANSWERS = 3  # each item's average is drawn towards its skills' by so many answers' worth


class ItemAverage(Marginal):
    """Each item's average in training, or its skills' for a new item. It ignores the learner."""

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        super().fit(codes, train, valid, run)
        item = train.questions.item
        self.item_answers_ = np.bincount(item, minlength=len(codes.items))
        self.item_right_ = np.bincount(item, train.labels, len(codes.items))
        self.item_answers_[UNKNOWN] = self.item_right_[UNKNOWN] = 0
        by_skill = np.bincount(item, skill_shares(train.questions) @ self.means_, len(codes.items))
        self.item_skill_means_ = np.where(
            self.item_answers_ > 0, by_skill / np.maximum(self.item_answers_, 1), self.overall_
        )

    def item_means(self) -> tuple[np.ndarray, np.ndarray]:
        """(items,) twice: each item's average, and that of its skills. Empty if those were not saved."""
        if not hasattr(self, "item_skill_means_"):
            return np.empty(0), np.empty(0)
        by_skill = self.item_skill_means_
        return _drawn_towards(by_skill, self.item_right_, self.item_answers_), by_skill

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        right, answers = self.item_right_[questions.item], self.item_answers_[questions.item]
        return _drawn_towards(super().predict(history, questions), right, answers)


def _drawn_towards(by_skill: np.ndarray, right: np.ndarray, answers: np.ndarray) -> np.ndarray:
    return (right + _SKILL_ANSWERS * by_skill) / (answers + _SKILL_ANSWERS)
