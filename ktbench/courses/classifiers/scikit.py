"""The scikit-learn classifiers that the paper compares with."""

from abc import abstractmethod
from typing import Any

import numpy as np
import sklearn
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from ktbench.component import Limit, Rate, Size
from ktbench.core.run import Run
from ktbench.courses.stages import Classifier, Evidence
from ktbench.errors import InputError

_SUREST = 1e-4  # a pure leaf is not certain


class ScikitClassifier(Classifier):
    """Saved with skops, which is imported only then: it takes seconds, and brings in torch."""

    @abstractmethod
    def estimator(self, run: Run) -> Any: ...

    def fit(self, train: Evidence, valid: Evidence, run: Run) -> None:
        self.estimator_ = self.estimator(run).fit(train.features, train.labels)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return logit(self.estimator_.predict_proba(features)[:, 1].clip(_SUREST, 1 - _SUREST))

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

    def estimator(self, run: Run) -> Any:
        return LogisticRegression(C=1 / self.l2, max_iter=1000)


class DecisionTree(ScikitClassifier):
    largest_seed = 2**32 - 1

    depth: Limit = 10
    leaf_rows: Limit = 100

    def estimator(self, run: Run) -> Any:
        return DecisionTreeClassifier(
            max_depth=self.depth, min_samples_leaf=self.leaf_rows, random_state=run.seed
        )


class RandomForest(DecisionTree):
    trees: Size = 50
    depth = 12
    leaf_rows = 30

    def estimator(self, run: Run) -> Any:
        return RandomForestClassifier(
            self.trees,
            max_depth=self.depth,
            min_samples_leaf=self.leaf_rows,
            max_samples=0.5,
            n_jobs=run.threads,
            random_state=run.seed,
        )
