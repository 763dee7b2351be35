"""The logits of the additive factors model, and its fit."""

import numpy as np

from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import History, Questions
from ktbench.tracing.features.earlier import Earlier
from ktbench.tracing.learning.abilities import Chains, Logits
from ktbench.tracing.learning.fitting import (
    Estimate,
    Parameters,
    Prior,
    Term,
    at_prior_means,
    maximise,
)

_PRIORS = {
    "start": Prior(0.0, 1.0),
    "rate": Prior("usual_rate", 0.1),
    "base": Prior(0.0, 3.0),
    "usual_rate": Prior(0.0, 1.0),
    "ability": Prior(1.0, 1.0),  # the spread of the learners' abilities
}


class AdditiveFactors:
    """The model on some questions: by default, those that the history's own answers replied to."""

    def __init__(self, history: History, questions: Questions | None = None) -> None:
        self.history = history
        asked = history.as_questions([]) if questions is None else questions
        earlier = Earlier(history, asked, "skill")
        self.row, self.skill = earlier.question, earlier.key
        self.opportunity = np.where(self.skill == UNKNOWN, 0.0, earlier.count)

    def logits(self, parameters: Parameters) -> Logits:
        parts = parameters["start"][self.skill] + parameters["rate"][self.skill] * self.opportunity
        base = parameters["base"] + np.bincount(self.row, parts)
        return Logits(base, np.full(len(base), parameters["ability"][0]))

    def chains(self) -> Chains:
        return Chains.of(self.history, np.zeros(len(self.history), int))

    def fit(self) -> Estimate:
        terms = [
            Term("base", "start", 1.0, self.skill, self.row),
            Term("base", "rate", self.opportunity, self.skill, self.row),
            Term("base", "base", 1.0),
            Term("slope", "ability", 1.0),
        ]
        start = at_prior_means(
            _PRIORS, dict.fromkeys(["start", "rate"], self.history.skills.shape[1])
        )
        return maximise(
            self.chains(), lambda each: (self.logits(each), terms), _PRIORS, start, 0.05
        )
