"""XGBoost (Chen and Guestrin 2016)."""

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ktbench.courses.stages import Classifier, Rows
from ktbench.errors import InputError
from ktbench.runs.run import Run

try:
    import xgboost
except ImportError as error:
    raise InputError(
        "classifier=xgboost needs the package xgboost, which comes with ktbench's extra of that name."
    ) from error


class XGBoost(Classifier):
    trees: PositiveInt
    patience: PositiveInt
    lr: PositiveFloat
    depth: PositiveInt
    l2: NonNegativeFloat

    def fit(self, train: Rows, valid: Rows, run: Run) -> None:
        settings: dict[str, Any] = {
            "objective": "binary:logistic",
            "eta": self.lr,
            "max_depth": self.depth,
            "lambda": self.l2,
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
