"""XGBoost (Chen and Guestrin 2016)."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt

from ktbench.component import Count, Weight
from ktbench.core.run import Run
from ktbench.courses.stages import Classifier, Evidence
from ktbench.errors import InputError

try:
    import xgboost
except ImportError as error:
    raise InputError(
        "classifier=xgboost needs the package xgboost, which comes with ktbench's extra of that name."
    ) from error


class XGBoost(Classifier):
    largest_seed = 2**63 - 1

    trees: PositiveInt = 300
    patience: PositiveInt = 15
    lr: Annotated[float, Field(ge=1e-37, le=1e38)] = 0.1  # what float32 can hold
    depth: Count = 4
    l2: Weight = 10.0

    def fit(self, train: Evidence, valid: Evidence, run: Run) -> None:
        settings: dict[str, Any] = {
            "objective": "binary:logistic",
            "eta": self.lr,
            "max_depth": self.depth,
            "lambda": self.l2 if self.l2 >= 1e-37 else 0,  # it refuses what float32 rounds to 0
            "nthread": run.tree_threads,
            "seed": run.seed,
        }
        booster = xgboost.train(
            settings,
            xgboost.DMatrix(train.features, train.labels),
            self.trees,
            evals=[(xgboost.DMatrix(valid.features, valid.labels), "valid")],
            callbacks=[xgboost.callback.EarlyStopping(rounds=self.patience, save_best=True)],
            verbose_eval=False,
        )
        self.saved_ = bytes(booster.save_raw("ubj"))

    @cached_property
    def _booster(self) -> xgboost.Booster:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.saved_))

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self._booster.inplace_predict(features, predict_type="margin")
