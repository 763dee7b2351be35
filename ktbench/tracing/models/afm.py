"""The additive factors model (Cen, Koedinger and Junker 2006)."""

import numpy as np
import pandas as pd

from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.learning.abilities import forecast
from ktbench.tracing.learning.additive import AdditiveFactors
from ktbench.tracing.model import TracingModel


class AFM(TracingModel):
    """logit = ability + base + the sum over the skills of (start + rate · earlier opportunities).

    Ours: ability is a random effect, so that a new learner's is inferred from their earlier answers.
    """

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        self.names_ = codes.skills.names
        self.answers_ = np.bincount(train.history.skills.indices, minlength=len(codes.skills))
        self.parameters_ = AdditiveFactors(train.history).fit().parameters

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        past = AdditiveFactors(history).logits(self.parameters_)
        coming = AdditiveFactors(history, questions).logits(self.parameters_)
        no_offsets = np.zeros(len(history), int), np.zeros(len(questions), int)
        return forecast(history, past, no_offsets[0], questions, coming, no_offsets[1])

    def tables(self) -> dict[str, pd.DataFrame]:
        start, rate = self.parameters_["base"] + self.parameters_["start"], self.parameters_["rate"]
        columns = {"start": start[1:], "rate": rate[1:], "answers": self.answers_[1:]}
        return {"afm_parameters": pd.DataFrame({"skill": self.names_, **columns})}

    def panels(self) -> list[Panel]:
        table = self.tables()["afm_parameters"].nlargest(150, "answers")
        caption = "In logits. The most practised first. All are in tables/afm_parameters.csv."
        return [Panel("table", "Each skill's start and rate", table, caption)]
