"""Gradient-boosted trees on history features (ours)."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from scipy.special import expit

from ktbench.component import Range, SearchRanges
from ktbench.core.run import Run
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Codes, Examples, History, Questions, in_chunks
from ktbench.tracing.features.dense import DenseFeatures
from ktbench.tracing.model import TracingModel
from ktbench.training.trees import Boosting, Share


class GBDT(TracingModel, Boosting):
    """LightGBM. It is given no ids: a question is known by its difficulty, fitted out of fold."""

    runs_in_a_thread: ClassVar[bool] = True

    leaf_answers: PositiveInt = 200
    feature_share: Share = 0.5
    summaries: bool = True
    trees = 600
    patience = 25
    leaves = 63
    l2 = 20.0

    search_ranges: ClassVar[SearchRanges] = {
        "leaves": [15, 31, 63, 127],
        "leaf_answers": [50, 200, 800],
        "feature_share": Range(0.2, 0.8),
    }

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        self.features_ = features = DenseFeatures.fit(codes, train, self.summaries)
        self.names_ = features.names(train.history, train.questions)
        losses = self.grow(
            run,
            (features.training_table(codes, train, train.questions), train.labels),
            (features.table(valid.history, valid.questions), valid.labels) if valid else None,
            min_data_in_leaf=min(self.leaf_answers, len(train.labels) // 20 + 1),
            feature_fraction=self.feature_share,
            extra_trees=True,  # exact splits would recognise a fold by its cross-fitted difficulties
            max_bin=63,
        )
        if losses:
            rows = [{"epoch": tree, "valid_log_loss": loss} for tree, loss in enumerate(losses, 1)]
            run.write_history(rows)

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        if not len(questions):
            return np.empty(0)
        tables = (self.features_.table(*chunk) for chunk in in_chunks(history, questions))
        return expit(np.concatenate([self.tree_logits(table) for table in tables]))

    def tables(self) -> dict[str, pd.DataFrame]:
        gain = self.booster.feature_importance("gain")
        table = pd.DataFrame({"feature": self.names_, "share of gain": gain / (gain.sum() or 1)})
        return {"feature_importance": table.sort_values("share of gain", ascending=False)}

    def panels(self) -> list[Panel]:
        most_used = self.tables()["feature_importance"].head(15)
        return [Panel("bars", "Features that the trees use most", most_used)]
