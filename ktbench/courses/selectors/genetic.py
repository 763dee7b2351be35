"""FSBGA as a stage of a run: with progress, a history and a checkpoint."""

import logging
from functools import partial

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from ktbench.component import Probability, Size
from ktbench.core.run import Run
from ktbench.courses.fsbga import GeneticSelector
from ktbench.courses.stages import Evidence, Selector
from ktbench.evaluation.panels import Panel
from ktbench.training.trees import quick_classifier

logger = logging.getLogger(__name__)


class Fsbga(Selector):
    """Ours: a mask is judged by a small LightGBM on a sample, whichever classifier follows."""

    alpha: Probability = 0.9
    crossover: Probability = 0.9
    mutation: Probability = 0.03
    children: Size = 16
    max_generations: NonNegativeInt = 100
    patience: PositiveInt = 6
    rows: PositiveInt = 20_000
    trees: Size = 20

    def select(self, names: list[str], train: Evidence, valid: Evidence, run: Run) -> np.ndarray:
        run = run.at("fsbga")
        train, valid = (rows.sample(self.rows, run.seed) for rows in (train, valid))
        search = GeneticSelector(
            quick_classifier(self.trees, run.seed),
            *(self.alpha, self.crossover, self.mutation),
            *(self.children, self.max_generations, self.patience),
            n_jobs=run.tree_threads,  # masks share the cores better than trees do
            random_state=run.seed,
        )
        saved = run.load_checkpoint()
        losses = saved and dict(zip(map(tuple, saved[0].tolist()), saved[1].tolist(), strict=True))
        search.fit(
            train.features,
            train.labels,
            (valid.features, valid.labels),
            losses,
            partial(self._publish, run),
        )
        self.history_ = pd.DataFrame(search.history_)
        return search.get_support()

    def _publish(self, run: Run, search: GeneticSelector) -> None:
        run.save_checkpoint((np.array([*search.losses_]), np.array([*search.losses_.values()])))
        run.write_history(search.history_)
        logger.info(
            "generation %(generation)d  fitness %(best_fitness).4f  log loss %(best_log_loss).4f  "
            "features %(features)d  new masks %(new_masks)d",
            search.history_[-1],
        )

    def panels(self) -> list[Panel]:
        curves = self.history_.rename(columns={"best_fitness": "best", "mean_fitness": "mean"})
        curves = curves.melt("generation", ["best", "mean"], "population", "fitness")
        caption = f"{self.history_['new_masks'].sum():,} masks were fitted, each once."
        frame = curves[["population", "generation", "fitness"]]
        return [Panel("lines", "Fitness by generation", frame, caption)]
