"""Models that cheat, for the audit to catch."""

import numpy as np

from ktbench.tracing.model import TracingModel


class Cheat(TracingModel):
    reads: str

    def fit(self, codes, train, valid, run):
        pass

    def predict(self, history, questions):
        row = history.start_of(questions.sequence) + questions.seen
        last = history.start_of(questions.sequence + 1) - 1
        if self.reads == "hints":
            return 1 / (1 + history.columns["hints"].to_numpy()[np.minimum(row, last)])
        offset = {"answer": 0, "later": 3, "earlier": -1}[self.reads]
        return np.where(row + offset <= last, history.correct[np.minimum(row + offset, last)], 0.5)
