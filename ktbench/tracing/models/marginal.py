"""The baseline that knows nothing of the learner."""

import numpy as np
import pandas as pd
from scipy.special import logit

from ktbench.component import Rate
from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.features.rasch import skill_shares
from ktbench.tracing.model import TracingModel
from ktbench.tracing.tables import difficulty_panels, hardest_first


class Marginal(TracingModel):
    """Predicts each skill's mean score in training, as in Piech et al. (2015)."""

    smoothing: Rate = 1.0

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        skills = train.questions.skills
        self.overall_ = overall = (train.labels.sum(dtype=float) + 1) / (len(train.labels) + 2)
        self.names_, self.answers_ = (
            codes.skills.names,
            np.bincount(skills.indices, minlength=skills.shape[1]),
        )
        wins = skills.T @ train.labels.astype(float)
        self.means_ = (wins + self.smoothing * overall) / (self.answers_ + self.smoothing)

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        return (skill_shares(questions) @ self.means_).clip(0, 1)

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
