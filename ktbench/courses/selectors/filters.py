"""The selectors that fit no classifier."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sklearn.feature_selection import f_classif, mutual_info_classif

from ktbench.core.run import Run
from ktbench.courses.stages import Evidence, Selector
from ktbench.errors import InputError, suggest


class Filter(Selector):
    """Keeps the `share` of the features that score highest, each on its own."""

    largest_seed = 2**32 - 1

    score: Literal["mutual_information", "f_test"] = "mutual_information"
    share: Annotated[float, Field(gt=0, le=1)] = 0.5
    rows: Annotated[int, Field(ge=3)] = 30_000

    def select(self, names: list[str], train: Evidence, valid: Evidence, run: Run) -> np.ndarray:
        train = train.sample(self.rows, run.seed)
        varies = np.ptp(train.features, axis=0) > 0
        scores = np.zeros(len(names))
        if varies.any():
            rows = train.features[:, varies].astype(float), train.labels
            scores[varies] = (
                f_classif(*rows)[0]
                if self.score == "f_test"
                else mutual_info_classif(*rows, random_state=run.seed)
            )
        best = np.argsort(-scores, kind="stable")[: max(1, round(self.share * len(names)))]
        return np.isin(np.arange(len(names)), best)


class Named(Selector):
    """Keeps the named features and the proposed crosses between them; with no names, everything."""

    features: list[str] | None = None

    def select(self, names: list[str], train: Evidence, valid: Evidence, run: Run) -> np.ndarray:
        wanted = set(self.features or names)
        for name in wanted.difference(names):
            raise InputError(f"There is no feature '{name}'. {suggest(name, names)}")
        return np.array([name in wanted or set(name.split(" × ")) <= wanted for name in names])
