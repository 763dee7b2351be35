"""Gradient-boosted trees on history features (ours)."""

from functools import cached_property
from typing import Annotated, Any

import lightgbm
import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ktbench.runs.panels import Panel
from ktbench.runs.run import Run, available_cores, tree_threads
from ktbench.tracing.examples import Codes, Examples, History, Questions, in_chunks
from ktbench.tracing.features.dense import DenseFeatures
from ktbench.tracing.model import TracingModel


class GBDT(TracingModel):
    """LightGBM. It is given no ids: a question is known by its difficulty, fitted out of fold."""

    trees: PositiveInt
    patience: PositiveInt
    lr: PositiveFloat
    leaves: Annotated[int, Field(ge=2)]
    leaf_answers: PositiveInt
    l2: NonNegativeFloat
    feature_share: Annotated[float, Field(gt=0, le=1)]

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        self.features_ = DenseFeatures.fit(codes, train)
        self.names_ = self.features_.names(train)
        settings = {
            "objective": "binary",
            "learning_rate": self.lr,
            "num_leaves": self.leaves,
            "min_data_in_leaf": min(self.leaf_answers, len(train.labels) // 20 + 1),
            "lambda_l2": self.l2,
            "feature_fraction": self.feature_share,
            "extra_trees": True,  # exact splits would pick out a fold by its difficulties
            "max_bin": 63,
            "seed": run.seed,
            "num_threads": run.tree_threads,
            "deterministic": True,
            "force_row_wise": True,
            "verbosity": -1,
        }
        rows = lightgbm.Dataset(
            self.features_.training_table(codes, train, train.questions), train.labels
        )
        scores: dict[str, dict[str, list[float]]] = {}
        held_out = []
        callbacks: list[Any] = []
        if valid is not None:
            held_out = [
                rows.create_valid(
                    self.features_.table(valid.history, valid.questions), valid.labels
                )
            ]
            callbacks = [
                lightgbm.early_stopping(self.patience, verbose=False),
                lightgbm.record_evaluation(scores),
            ]
        booster = lightgbm.train(
            settings, rows, self.trees, held_out, ["valid"], callbacks=callbacks
        )
        self.trees_, self._threads = booster.model_to_string(), run.tree_threads
        if scores:
            losses = enumerate(scores["valid"]["binary_logloss"], 1)
            run.write_history([{"epoch": tree, "valid_log_loss": loss} for tree, loss in losses])

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.trees_)

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        tables = (self.features_.table(*chunk) for chunk in in_chunks(history, questions))
        threads = getattr(self, "_threads", tree_threads(available_cores()))  # loaded: no run
        return np.concatenate(
            [np.asarray(self._booster.predict(table, num_threads=threads)) for table in tables]
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        gain = self._booster.feature_importance("gain")
        table = pd.DataFrame({"feature": self.names_, "share of gain": gain / (gain.sum() or 1)})
        return {"feature_importance": table.sort_values("share of gain", ascending=False)}

    def panels(self) -> list[Panel]:
        return [
            Panel(
                "bars",
                "Features that the trees use most",
                self.tables()["feature_importance"].head(15),
            )
        ]
