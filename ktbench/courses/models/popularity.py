"""The baseline that gives every student the same list."""

from typing import ClassVar

import numpy as np
from scipy.special import logit

from ktbench.component import Range, Rate, SearchRanges
from ktbench.core.run import Run
from ktbench.courses.candidates import COURSE, Candidates, Pairs
from ktbench.courses.model import CoursesModel
from ktbench.evaluation.metrics import smoothed_mean


class Popularity(CoursesModel):
    """The share of the training students who took a course, of those to whom it was on offer.

    It is smoothed towards the rate of all courses, which is therefore the rate of a new one.
    """

    smoothing: Rate = 1.0

    search_ranges: ClassVar[SearchRanges] = {"smoothing": Range(0.3, 100.0, log=True)}

    def fit(self, train: Candidates, valid: Candidates, run: Run) -> None:
        everyone = np.zeros(len(train.data.students), dtype=int)
        offered, taken = (counts.toarray()[0] for counts in train.counts(everyone, 1))
        self.rates_ = smoothed_mean(taken, offered, taken.sum() / offered.sum(), self.smoothing)

    def predict(self, pairs: Pairs) -> np.ndarray:
        return self.rates_[pairs.codes(COURSE)]  # UNSEEN is -1, the rate of all courses

    def needs(self) -> set[int]:
        return {COURSE}

    def effects(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        above_average = logit(self.rates_[pairs.codes(COURSE)]) - logit(self.rates_[-1])
        return [pairs.attributes[COURSE].name], above_average[:, None]
