"""LightGBM on a case's own snapshots, with no graph."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt
from scipy.special import expit

from ktbench.component import Range, SearchRanges
from ktbench.core.run import Run
from ktbench.need.model import NeedModel, NeedProblem
from ktbench.need.snapshots import Snapshots
from ktbench.training.trees import Boosting, Share


class BoostedTrees(NeedModel, Boosting):
    """Reads every step's attributes, their totals and the target concept."""

    min_leaf_cases: PositiveInt = 40
    feature_share: Share = 0.4
    trees = 1000
    patience = 30
    lr = 0.05
    leaves = 12

    search_ranges: ClassVar[SearchRanges] = {
        "min_leaf_cases": [10, 40, 160],
        "feature_share": Range(0.2, 0.8),
    }

    def fit(self, problem: NeedProblem, run: Run) -> None:
        self.grow(
            run,
            (_table(problem.train.snapshots), problem.train.labels),
            (_table(problem.valid.snapshots), problem.valid.labels),
            categorical=[0],
            min_data_in_leaf=self.min_leaf_cases,
            feature_fraction=self.feature_share,
            max_bin=63,
            force_col_wise=True,
        )

    def predict(self, snapshots: Snapshots) -> np.ndarray:
        return expit(self.tree_logits(_table(snapshots)))


def _table(snapshots: Snapshots) -> np.ndarray:
    return np.column_stack([snapshots.target.astype(np.float32), snapshots.flat()])
