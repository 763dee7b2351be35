"""The logits of the additive factors model, and its fit."""

import numpy as np

from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import History, Questions
from ktbench.tracing.features.earlier import Earlier
from ktbench.tracing.learning.abilities import Chains, Logits, offset_skills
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
    "rate": Prior("usual_rate", 0.2),
    "base": Prior(0.0, 3.0),
    "usual_rate": Prior(0.0, 1.0),
    "ability": Prior(1.0, 1.0),  # the spread of the learners' abilities
    # The classic model has neither of these.
    "ease": Prior(0.0, 1.0),  # of each item
    "offset": Prior(0.5, 0.5),  # the spread of learners' own offsets on a skill
}
_OFFSETS = (-1.5, 0.0, 1.5)  # a coarse grid, which is enough to rank skill models
_TOLERANCE = 2e-6  # of log posterior, for each answer


class AdditiveFactors:
    """The model on some questions: by default, those that the history's own answers replied to.

    With `diminishing`, a level rises with the logarithm of the opportunities.
    """

    def __init__(
        self, history: History, questions: Questions | None = None, diminishing: bool = False
    ) -> None:
        self.history = history
        self.asked = history.as_questions([]) if questions is None else questions
        earlier = Earlier(history, self.asked, "skill")
        self.row, self.skill = earlier.question, earlier.key
        self.opportunity = np.where(self.skill == UNKNOWN, 0.0, earlier.count)
        if diminishing:
            self.opportunity = np.log1p(self.opportunity)

    def logits(self, parameters: Parameters) -> Logits:
        parts = parameters["start"][self.skill] + parameters["rate"][self.skill] * self.opportunity
        base = parameters["base"] + np.bincount(self.row, parts)
        if "ease" in parameters:
            base += parameters["ease"][self.asked.item]
        slope = np.full(len(base), parameters["ability"][0])
        if "offset" in parameters:
            return Logits(base, slope, float(parameters["offset"][0]), _OFFSETS)
        return Logits(base, slope)

    def chains(self, answers: np.ndarray | None) -> Chains:
        """`answers` (skills,) are those of training, or None for a model without offsets."""
        if answers is None:
            return Chains.of(self.history, np.zeros(len(self.history), int))
        return Chains.of(self.history, offset_skills(self.history, answers))

    def fit(self, items: int = 0, answers: np.ndarray | None = None) -> Estimate:
        """With a count of item codes, each item has an ease. With `answers`, there are offsets."""
        terms = [
            Term("base", "start", 1.0, self.skill, self.row),
            Term("base", "rate", self.opportunity, self.skill, self.row),
            Term("base", "base", 1.0),
            Term("slope", "ability", 1.0),
        ]
        if items:
            terms.append(Term("base", "ease", self.asked.item != UNKNOWN, self.asked.item))
        if answers is not None:
            terms.append(Term("spread", "offset", 1.0))
        priors = {name: _PRIORS[name] for name in ["usual_rate", *(term.group for term in terms)]}
        skills = self.history.skills.shape[1]
        start = at_prior_means(priors, {"start": skills, "rate": skills, "ease": items})
        return maximise(
            self.chains(answers), lambda each: (self.logits(each), terms), priors, start, _TOLERANCE
        )
