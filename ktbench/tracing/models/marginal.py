"""Models that know nothing of the learner: each skill's average, and each item's."""

from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import logit

from ktbench.component import Range, Rate, SearchRanges
from ktbench.core.run import Run
from ktbench.evaluation.metrics import smoothed_mean
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.features.item_effects import (
    item_counts,
    overall_mean,
    skill_means,
)
from ktbench.tracing.model import TracingModel

_ITEM_SMOOTHING = 3  # answers' worth of the average of an item's skills
_SHOWN = 7  # skills or items at each end of a figure of difficulties


class Marginal(TracingModel):
    """Predicts each skill's mean score in training, as in Piech et al. (2015)."""

    smoothing: Rate = 1.0

    search_ranges: ClassVar[SearchRanges] = {"smoothing": Range(0.1, 100.0, log=True)}

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        self.names_ = codes.skills.names
        self.answers_ = np.bincount(train.questions.skills.indices, minlength=len(codes.skills))
        self.overall_ = overall_mean(train.labels)
        self.means_ = skill_means(train.questions, train.labels, self.smoothing)

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        return (questions.skill_shares() @ self.means_).clip(0, 1)

    def tables(self) -> dict[str, pd.DataFrame]:
        means = self.means_[1:]
        table = {
            "skill": self.names_,
            "difficulty": logit(self.overall_) - logit(means),
            "answers": self.answers_[1:],
            "mean": means,
        }
        return {"skill_difficulty": hardest_first(pd.DataFrame(table))}

    def panels(self) -> list[Panel]:
        return difficulty_panels(self.tables())


class ItemAverage(Marginal):
    """The baseline of every run: each item's average in training, or its skills' for a new item."""

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        super().fit(codes, train, valid, run)
        questions, items = train.questions, len(codes.items)
        self.item_right_, self.item_answers_ = item_counts(questions, train.labels, items)
        by_skill = np.bincount(questions.item, questions.skill_shares() @ self.means_, items)
        self.item_skill_means_ = np.where(
            self.item_answers_ > 0, by_skill / np.maximum(self.item_answers_, 1), self.overall_
        )

    def item_means(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(items,) each item's average, its skills' and its answers. Empty if they were not saved."""
        if not hasattr(self, "item_skill_means_"):
            return np.empty(0), np.empty(0), np.empty(0)
        right, answers, by_skill = self.item_right_, self.item_answers_, self.item_skill_means_
        return smoothed_mean(right, answers, by_skill, _ITEM_SMOOTHING), by_skill, answers

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        right, answers = self.item_right_[questions.item], self.item_answers_[questions.item]
        return smoothed_mean(right, answers, super().predict(history, questions), _ITEM_SMOOTHING)


def hardest_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("difficulty", ascending=False, kind="stable").reset_index(drop=True)


def difficulty_panels(tables: dict[str, pd.DataFrame]) -> list[Panel]:
    panels = []
    for kind in ("skill", "item"):
        if (table := tables.get(f"{kind}_difficulty")) is not None:
            ends = pd.concat([table.head(_SHOWN), table.tail(_SHOWN)]).drop_duplicates(kind)
            caption = (
                f"Log-odds of a wrong answer, less the average. All: tables/{kind}_difficulty.csv."
            )
            panels.append(
                Panel("bars", f"Hardest and easiest {kind}s", ends[[kind, "difficulty"]], caption)
            )
    return panels
