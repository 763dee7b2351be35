"""The wrapper of LightGBM (Ke et al. 2017)."""

from concurrent.futures import CancelledError
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

import lightgbm
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ktbench.component import Component, Limit, Range, SearchRanges
from ktbench.core.run import Run, tree_threads
from ktbench.machine import available_cores

Labelled = tuple[np.ndarray, np.ndarray]  # (rows, features) and (rows,)
Share = Annotated[float, Field(gt=0, le=1)]


class Boosting(Component):
    """The base class of models and classifiers that are gradient-boosted trees."""

    trees: Limit = 300  # at most
    patience: PositiveInt = 15  # trees with no better validation loss before stopping
    lr: PositiveFloat = 0.1
    leaves: Annotated[int, Field(ge=2, le=2**17)] = 15  # the most that LightGBM takes
    l2: NonNegativeFloat = 10.0

    search_ranges: ClassVar[SearchRanges] = {
        "lr": Range(0.03, 0.3, log=True),
        "leaves": [7, 15, 31, 63],
        "l2": Range(1.0, 100.0, log=True),
    }

    def grow(
        self, run: Run, train: Labelled, valid: Labelled | None, **options: Any
    ) -> list[float]:
        """Fit up to the best tree, and return the validation loss after each.

        `options` are further parameters of LightGBM's.
        """
        settings = {
            "objective": "binary",
            "learning_rate": self.lr,
            "num_leaves": self.leaves,
            "lambda_l2": self.l2,
            "seed": run.seed,
            "num_threads": run.tree_threads,
            "deterministic": True,
            "force_row_wise": not options.get("force_col_wise"),  # or LightGBM chooses by timing
            "verbosity": -1,
        }
        rows = lightgbm.Dataset(*train, categorical_feature=options.pop("categorical", "auto"))
        del train  # LightGBM frees the table once it is binned
        scores: dict[str, Any] = {}
        held_out = []
        callbacks: list[Any] = [partial(_stop_if_abandoned, run)]
        if valid is not None:
            held_out = [rows.create_valid(*valid)]
            stop = lightgbm.early_stopping(self.patience, verbose=False)
            callbacks += [stop, lightgbm.record_evaluation(scores)]
        most = run.chosen() or self.trees
        booster = lightgbm.train(
            settings | options, rows, most, held_out, ["valid"], callbacks=callbacks
        )
        if valid is not None and booster.best_iteration == most:
            run.progress.cut_short.append(run.name)
        run.choose(booster.best_iteration)
        self.trees_, self._threads = booster.model_to_string(), run.trainer.threads
        vars(self).pop("booster", None)
        return scores["valid"]["binary_logloss"] if scores else []

    @cached_property
    def booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.trees_)

    def tree_logits(self, table: np.ndarray) -> np.ndarray:
        threads = tree_threads(getattr(self, "_threads", None) or available_cores())
        return np.asarray(self.booster.predict(table, raw_score=True, num_threads=threads))


def _stop_if_abandoned(run: Run, _: Any) -> None:
    if run.progress.is_abandoned:
        raise CancelledError


def quick_classifier(trees: int, seed: int) -> lightgbm.LGBMClassifier:
    """Small trees on one thread, as a scikit-learn estimator, for scoring many sets of features."""
    return lightgbm.LGBMClassifier(
        n_estimators=trees,
        learning_rate=min(0.5, 8 / trees),
        num_leaves=12,
        max_bin=31,
        reg_lambda=10,
        subsample_for_bin=2000,
        force_col_wise=True,
        n_jobs=1,
        verbose=-1,
        random_state=seed,
    )
