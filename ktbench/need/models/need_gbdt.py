"""LightGBM (Ke et al. 2017) on a case's own snapshots, with no graph."""

from typing import Annotated

import lightgbm
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ktbench.need.model import NeedModel, Problem
from ktbench.need.snapshots import Snapshots
from ktbench.runs.run import Run


class BoostedTrees(NeedModel):
    """Reads every step's attributes, their totals and the target concept."""

    trees: PositiveInt
    patience: PositiveInt
    lr: PositiveFloat
    leaves: Annotated[int, Field(ge=2)]
    min_leaf_cases: PositiveInt
    feature_share: Annotated[float, Field(gt=0, le=1)]
    l2: NonNegativeFloat

    def fit(self, problem: Problem, run: Run) -> None:
        train = lightgbm.Dataset(
            _table(problem.train.snapshots), problem.train.labels, categorical_feature=[0]
        )
        valid = train.create_valid(_table(problem.valid.snapshots), problem.valid.labels)
        settings = {
            "objective": "binary",
            "learning_rate": self.lr,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf_cases,
            "feature_fraction": self.feature_share,
            "lambda_l2": self.l2,
            "max_bin": 63,
            "seed": run.seed,
            "num_threads": run.tree_threads,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        stop = lightgbm.early_stopping(self.patience, verbose=False)
        booster = lightgbm.train(settings, train, self.trees, [valid], callbacks=[stop])
        self.booster_ = booster.model_to_string().encode()  # up to the best tree

    def predict(self, snapshots: Snapshots) -> np.ndarray:
        booster = lightgbm.Booster(model_str=self.booster_.decode())
        return np.asarray(booster.predict(_table(snapshots), num_threads=1))


def _table(snapshots: Snapshots) -> np.ndarray:
    return np.column_stack([snapshots.target.astype(np.float32), snapshots.flat()])
