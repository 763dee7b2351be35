"""LightGBM (Ke et al. 2017), the paper's classifier."""

from functools import cached_property
from typing import Annotated

import lightgbm
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ktbench.courses.stages import Classifier, Rows
from ktbench.runs.run import Run, available_cores, tree_threads


class LightGBM(Classifier):
    trees: PositiveInt
    patience: PositiveInt
    lr: PositiveFloat
    leaves: Annotated[int, Field(ge=2)]
    leaf_rows: PositiveInt
    l2: NonNegativeFloat
    goss: bool

    def fit(self, train: Rows, valid: Rows, run: Run) -> None:
        settings = {
            "objective": "binary",
            "learning_rate": self.lr,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.leaf_rows,
            "lambda_l2": self.l2,
            "data_sample_strategy": "goss" if self.goss else "bagging",
            "num_threads": run.tree_threads,
            "seed": run.seed,
            "deterministic": True,
            "force_row_wise": True,
            "verbose": -1,
        }
        rows = lightgbm.Dataset(train.features, train.labels)
        booster = lightgbm.train(
            settings,
            rows,
            self.trees,
            valid_sets=[rows.create_valid(valid.features, valid.labels)],
            callbacks=[lightgbm.early_stopping(self.patience, verbose=False)],
        )
        self.text_ = booster.model_to_string().encode()  # up to the best tree
        self._threads = run.tree_threads

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.text_.decode())

    def logits(self, features: np.ndarray) -> np.ndarray:
        threads = getattr(self, "_threads", tree_threads(available_cores()))  # loaded: no run
        return np.asarray(self._booster.predict(features, raw_score=True, num_threads=threads))
