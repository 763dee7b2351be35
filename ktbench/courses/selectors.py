"""The ways that FOCoR can choose its features; configs/selector chooses one."""

import logging
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt
from sklearn.feature_selection import f_classif, mutual_info_classif

from ktbench.component import Probability, Range, SearchRanges, Size
from ktbench.core.run import Run
from ktbench.courses.fsbga import GeneticSelector
from ktbench.courses.model import Evidence, Selector
from ktbench.errors import InputError, suggest
from ktbench.evaluation.panels import Panel
from ktbench.training.trees import quick_classifier

logger = logging.getLogger(__name__)


class Fsbga(Selector):
    """The genetic search as a stage of a run, with a history and a checkpoint.

    Ours: a mask is judged by a small LightGBM on a sample, whichever classifier follows.
    """

    alpha: Probability = 0.9
    crossover: Probability = 0.9
    mutation: Probability = 0.03
    children: Size = 16
    max_generations: NonNegativeInt = 100
    patience: PositiveInt = 6
    rows: PositiveInt = 20_000
    trees: Size = 20

    search_ranges: ClassVar[SearchRanges] = {"alpha": Range(0.7, 0.99)}

    def select(self, names: list[str], train: Evidence, valid: Evidence, run: Run) -> np.ndarray:
        run = run.at("fsbga")
        train, valid = (rows.sample(self.rows, run.seed) for rows in (train, valid))
        search = GeneticSelector(
            quick_classifier(self.trees, run.seed),
            *(self.alpha, self.crossover, self.mutation),
            *(self.children, self.max_generations, self.patience),
            n_jobs=run.tree_threads,  # a thread for each mask is faster than several for each tree
            random_state=run.seed,
        )
        known = {}
        if saved := run.load_checkpoint():
            masks, losses = saved
            known = dict(zip(map(tuple, masks.tolist()), losses.tolist(), strict=True))
        held_out = valid.features, valid.labels
        search.fit(train.features, train.labels, held_out, known, partial(self._record, run))
        self.history_ = pd.DataFrame(search.history_)
        return search.get_support()

    def _record(self, run: Run, search: GeneticSelector) -> None:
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


class Filter(Selector):
    """Keeps the `share` of the features that score highest, each on its own."""

    largest_seed = 2**32 - 1

    score: Literal["mutual_information", "f_test"] = "mutual_information"
    share: Annotated[float, Field(gt=0, le=1)] = 0.5
    rows: Annotated[int, Field(ge=3)] = 30_000

    search_ranges: ClassVar[SearchRanges] = {"share": Range(0.2, 0.9)}

    def select(self, names: list[str], train: Evidence, valid: Evidence, run: Run) -> np.ndarray:
        train = train.sample(self.rows, run.seed)
        varies = np.ptp(train.features, axis=0) > 0
        scores = np.zeros(len(names))
        if varies.any():
            rows = train.features[:, varies].astype(float), train.labels
            scores[varies] = (
                f_classif(*rows)[0]
                if self.score == "f_test"
                else mutual_info_classif(*rows, random_state=run.seed)
            )
        best = np.argsort(-scores, kind="stable")[: max(1, round(self.share * len(names)))]
        return np.isin(np.arange(len(names)), best)


class Named(Selector):
    """Keeps the named features and the proposed crosses between them; with no names, everything."""

    features: list[str] | None = None

    def select(self, names: list[str], train: Evidence, valid: Evidence, run: Run) -> np.ndarray:
        wanted = set(self.features or names)
        for name in wanted.difference(names):
            raise InputError(f"There is no feature '{name}'. {suggest(name, names)}")
        return np.array([name in wanted or set(name.split(" × ")) <= wanted for name in names])
