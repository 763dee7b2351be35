"""The practice model: a learner's levels, which only practice changes, behind gates of prerequisites."""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from ktbench.component import SearchRanges
from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.learning.edges import learn_edges
from ktbench.tracing.learning.laws import PracticeFit
from ktbench.tracing.model import TracingModel

_SHOWN_EDGES = 30


class Practice(TracingModel):
    """Answers are evidence about a learner's levels, and never their cause. The laws are in
    `learning.growth`."""

    # "given" takes data.graph, and learns the edges if there is none.
    graph: Literal["given", "learnt", "none"] = "given"

    search_ranges: ClassVar[SearchRanges] = {"graph": ["given", "learnt", "none"]}

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        graph = train.graph() if self.graph == "given" and train.graph else None
        fit = PracticeFit(train.history, len(codes.items))
        if graph is not None:
            fit.fit_given(graph.edges + 1)
        elif self.graph == "none":
            fit.finish(fit.edges)
        else:
            learn_edges(fit)
        self.names_, self.laws_ = codes.skills.names, fit.laws()

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        return self.laws_.forecast(history, questions)

    def tables(self) -> dict[str, pd.DataFrame]:
        parameters, (before, after) = self.laws_.parameters, self.laws_.edges.T - 1
        skills = {name: parameters[name][1:] for name in ("start", "slope", "rate")}
        skills |= {"bend": expit(parameters["bend"][1:]), "answers": self.laws_.answers[1:]}
        edges = {"from": self.names_[before], "to": self.names_[after]}
        return {
            "practice_skills": pd.DataFrame({"skill": self.names_, **skills}),
            "practice_edges": pd.DataFrame({**edges, "weight": parameters["weight"]}),
        }

    def panels(self) -> list[Panel]:
        edges = self.tables()["practice_edges"].nlargest(_SHOWN_EDGES, "weight")
        caption = (
            "A skill is learnt slowly while one that points to it is lacking. The heaviest edges are "
            "shown, and all are in tables/practice_edges.csv. `ktbench analyse` tests them."
        )
        return [Panel("graph", "Prerequisites", edges[["from", "to"]].assign(path=""), caption)]
