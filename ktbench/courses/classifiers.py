"""The classifiers that FOCoR can end in; configs/classifier chooses one. dnn.py has the neural one."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
import sklearn
from pydantic import Field, PositiveInt
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from ktbench.component import Count, Limit, Range, Rate, SearchRanges, Size, Weight
from ktbench.core.run import Run
from ktbench.courses.model import Classifier, Evidence
from ktbench.errors import InputError
from ktbench.training.trees import Boosting

_CLIP = 1e-4  # of probabilities, so that a pure leaf gives a finite logit


class LightGBM(Classifier, Boosting):
    """The paper's classifier."""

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


class XGBoost(Classifier):
    """Chen and Guestrin 2016."""

    largest_seed = 2**63 - 1

    trees: PositiveInt = 300
    patience: PositiveInt = 15
    lr: Annotated[float, Field(ge=1e-37, le=1e38)] = 0.1  # what float32 can hold
    depth: Count = 4
    l2: Weight = 10.0

    search_ranges: ClassVar[SearchRanges] = {
        "lr": Range(0.03, 0.3, log=True),
        "depth": [3, 4, 6],
        "l2": Range(1.0, 100.0, log=True),
    }

    def __post_init__(self) -> None:
        _xgboost()  # fails before any work if the package is missing

    def fit(self, train: Evidence, valid: Evidence, run: Run) -> None:
        xgboost = _xgboost()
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
    def _booster(self) -> Any:
        return _xgboost().Booster({"nthread": 1}, model_file=bytearray(self.saved_))

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self._booster.inplace_predict(features, predict_type="margin")


def _xgboost() -> Any:
    """Imported only when it is chosen, since it is an optional dependency."""
    try:
        import xgboost
    except ImportError as error:
        raise InputError(
            "classifier=xgboost needs the package xgboost, which comes with ktbench's extra of that name."
        ) from error
    return xgboost


class ScikitClassifier(Classifier):
    """Saved with skops, which is imported only then: that takes seconds, and imports torch."""

    @abstractmethod
    def estimator(self, run: Run) -> Any: ...

    def fit(self, train: Evidence, valid: Evidence, run: Run) -> None:
        self.estimator_ = self.estimator(run).fit(train.features, train.labels)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return logit(self.estimator_.predict_proba(features)[:, 1].clip(_CLIP, 1 - _CLIP))

    def fitted(self) -> dict[str, Any]:
        from skops.io import dumps

        return {"estimator": dumps(self.estimator_)}

    def restore(self, fitted: dict[str, Any]) -> None:
        from skops.io import loads

        try:
            self.estimator_ = loads(fitted["estimator"], trusted=["sklearn.tree._tree.Tree"])
        except Exception as error:  # the bytes are whole, as their checksum has passed
            raise InputError(
                f"scikit-learn {sklearn.__version__} cannot open the saved classifier ({error}). "
                "Install the version that the run's run.json lists, or train again."
            ) from error


class Logistic(ScikitClassifier):
    l2: Rate = 1.0

    search_ranges: ClassVar[SearchRanges] = {"l2": Range(0.01, 100.0, log=True)}

    def estimator(self, run: Run) -> Any:
        return LogisticRegression(C=1 / self.l2, max_iter=1000)


class DecisionTree(ScikitClassifier):
    largest_seed = 2**32 - 1

    depth: Limit = 10
    leaf_rows: Limit = 100

    search_ranges: ClassVar[SearchRanges] = {"depth": [6, 10, 14], "leaf_rows": [10, 30, 100, 300]}

    def estimator(self, run: Run) -> Any:
        return DecisionTreeClassifier(
            max_depth=self.depth, min_samples_leaf=self.leaf_rows, random_state=run.seed
        )


class RandomForest(DecisionTree):
    trees: Size = 50
    depth = 12
    leaf_rows = 30

    def estimator(self, run: Run) -> Any:
        from sklearn.ensemble import RandomForestClassifier  # slow to import

        return RandomForestClassifier(
            self.trees,
            max_depth=self.depth,
            min_samples_leaf=self.leaf_rows,
            max_samples=0.5,
            n_jobs=run.threads,
            random_state=run.seed,
        )
