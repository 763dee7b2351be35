"""LightGBM, the paper's classifier."""

import numpy as np
from pydantic import PositiveInt

from ktbench.core.run import Run
from ktbench.courses.stages import Classifier, Evidence
from ktbench.training.trees import Boosting


class LightGBM(Classifier, Boosting):
    leaf_rows: PositiveInt = 50
    goss: bool = False

    def fit(self, train: Evidence, valid: Evidence, run: Run) -> None:
        self.grow(
            run,
            (train.features, train.labels),
            (valid.features, valid.labels),
            min_data_in_leaf=self.leaf_rows,
            data_sample_strategy="goss" if self.goss else "bagging",
        )

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.tree_logits(features)
