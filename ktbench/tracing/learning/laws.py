"""The practice model's laws as fitted to a log, and the fit that finds them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ktbench.component import Stored
from ktbench.tracing.examples import History, Questions
from ktbench.tracing.learning.abilities import Chains, forecast, offset_skills
from ktbench.tracing.learning.fitting import Parameters, Prior, at_prior_means, maximise
from ktbench.tracing.learning.growth import Entries, Growth

PRIORS = {
    # For each skill. `bend` is the logit of the curve's.
    "start": Prior("usual_start", 1.5),
    "slope": Prior("usual_slope", 0.08),
    "rate": Prior("usual_rate", 0.2),
    "bend": Prior("usual_bend", 0.7),
    # For each item. The spread of `ease` is only where its estimate starts.
    "ease": Prior(0.0, 0.7),
    "item_slope": Prior(0.0, 0.2),
    # For each edge.
    "weight": Prior(0.8, 0.5),
    # For the whole log.
    "usual_start": Prior(0.0, 2.0),
    "usual_slope": Prior(0.8, 0.5),
    "usual_rate": Prior(0.0, 1.0),
    "usual_bend": Prior(-3.5, 2.5),
    "usual_weight": Prior(0.8, 1.0),  # in a given graph
    "offset": Prior(0.5, 0.5),  # the spread of learners' own offsets on a skill
    "pace": Prior(0.0, 0.3),
    "forgetting": Prior(-4.5, 3.0),  # its logit
}
_OF_ITEMS = ("ease", "item_slope")
_OF_SHAPES = ("bend", "usual_bend", "pace", "forgetting")
# The log posterior that a fit may leave ungained, for each answer. A hundred thousand leave 0.05.
_AT_FIRST, _ROUGHLY, _CLOSELY = 1e-4, 5e-6, 5e-7


@dataclass(frozen=True)
class Laws(Stored):
    parameters: Parameters
    edges: np.ndarray  # (edges, 2) skill codes, as `Growth` takes them
    answers: np.ndarray  # (skills,) in training
    timed: bool  # whether gaps are measured in days, and not in answers

    def forecast(self, history: History, questions: Questions) -> np.ndarray:
        """(questions,) the probability of a right answer."""
        parameters = self.parameters
        past, coming = (Entries.of(history, each, self.timed) for each in (None, questions))
        growth = Growth(history, past, self.edges)
        gate, practice = growth.practised(parameters, growth.settled(parameters))
        left = (practice + gate)[:, coming.previous] * coming.kept(parameters)
        return forecast(
            history,
            past.logits(parameters, practice),
            offset_skills(history, self.answers),
            questions,
            coming.logits(parameters, np.where(coming.previous < 0, 0, left)),
            offset_skills(questions, self.answers),
        )


class PracticeFit:
    """A fit in progress. It starts with no prerequisites, and `refit` changes them.

    In each fit the readiness of the prerequisites is held at what the fit before gave. A skill's
    parameters therefore rest on its own answers, and not on those of the skills that need it.
    """

    def __init__(self, history: History, items: int) -> None:
        self.history, self.timed = history, "time" in history.columns
        self.entries = Entries.of(history, None, self.timed)
        self.answers = np.bincount(self.entries.skill, minlength=history.skills.shape[1])
        self.chains = Chains.of(history, offset_skills(history, self.answers))
        self.growth = Growth(history, self.entries, np.empty((0, 2), np.int64))
        self.ready = np.empty((2, 0))
        self.priors = dict(PRIORS)
        sizes = dict.fromkeys(("start", "slope", "rate", "bend"), len(self.answers))
        sizes |= dict.fromkeys(_OF_ITEMS, items) | {"weight": 0}
        # With the curves' shapes held at first, the whole fit takes about half the steps.
        held = {name: PRIORS[name]._replace(spread=1e-3) for name in _OF_SHAPES}
        model = partial(self.growth.linearised, ready=self.ready)
        start = at_prior_means(PRIORS, sizes)
        first = maximise(self.chains, model, PRIORS | held, start, _AT_FIRST)
        self._improve(first.parameters, _ROUGHLY)

    @property
    def parameters(self) -> Parameters:
        return self.estimate.parameters

    @property
    def edges(self) -> np.ndarray:
        return self.growth.edges

    def laws(self) -> Laws:
        return Laws(self.parameters, self.edges, self.answers, self.timed)

    def refit(self, edges: np.ndarray, tolerance: float = _ROUGHLY) -> None:
        edges = edges[np.lexsort(edges.T)]
        readiness = self.growth.readiness(self.parameters, self.ready)
        known = dict(zip(map(tuple, self.edges), self.parameters["weight"], strict=True))
        weights = np.array([known.get(tuple(edge), 0.0) for edge in edges])
        self.growth = Growth(self.history, self.entries, edges)
        self.ready = readiness[:, self.growth.links.source]
        self._improve(self.parameters | {"weight": weights}, tolerance)

    def fit_given(self, edges: np.ndarray) -> None:
        """Finish with a user's edges, whose weights share a mean: a graph is right or wrong as a whole."""
        self.priors["weight"] = Prior("usual_weight", PRIORS["weight"].spread)
        self.refit(edges)
        self.finish(self.edges)

    def finish(self, edges: np.ndarray) -> None:
        """Fit closely, and without any edge whose prerequisite would hinder learning."""
        self.refit(edges, _CLOSELY)
        while not (helps := self.parameters["weight"] > 0).all():
            self.refit(self.edges[helps], _CLOSELY)

    def standard_errors(self, group: str, index: np.ndarray) -> np.ndarray:
        return self.estimate.standard_errors(group, index, _OF_ITEMS)

    def draws(self, count: int, rng: np.random.Generator) -> Parameters:
        return self.estimate.draws(count, _OF_ITEMS, rng)

    def _improve(self, start: Parameters, tolerance: float) -> None:
        model = partial(self.growth.linearised, ready=self.ready)
        self.estimate = maximise(self.chains, model, dict(self.priors), start, tolerance)
        # MacKay's estimate of the items' spread, with one more item at the spread that it began at.
        weight = np.bincount(self.history.item, self.estimate.evidence.weight)[1:]
        determined = (weight / (weight + self.priors["ease"].spread ** -2)).sum()
        squares = (self.parameters["ease"] ** 2).sum() + PRIORS["ease"].spread ** 2
        self.priors["ease"] = Prior(0.0, np.sqrt(squares / (determined + 1)))
