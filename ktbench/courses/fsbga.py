"""FSBGA (Wang, Chen and Li 2022): genetic feature selection, as a scikit-learn selector."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
from deap import base, tools
from joblib import Parallel, delayed
from pydoe import pbdesign
from scipy.special import entr
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import check_is_fitted, validate_data

from ktbench.evaluation.metrics import row_losses

Mask = tuple[bool, ...]
_TRIES = 20  # at breeding one child that has not been eliminated
_MIN_GAIN = 1e-3  # in fitness, that counts as progress


def orthogonal_array(features: int) -> np.ndarray:
    """(rows, features) booleans, in which each pair of columns has each pair of values as often.

    A Plackett-Burman design with a multiple of eight rows: 40 features have the paper's 48.
    """
    for rows in count(8 * (features // 8 + 1), 8):
        with suppress(ValueError, AssertionError):  # pydoe knows no design of some sizes
            return pbdesign(rows - 1)[:, :features] > 0
    raise AssertionError("every power of two has a design")


class _Fitness(base.Fitness):
    weights = (1.0,)


class _Individual(list[bool]):
    def __init__(self, mask: Mask, fitness: float) -> None:
        super().__init__(mask)
        self.fitness = _Fitness((fitness,))


@contextmanager
def _seeded(seed: str) -> Iterator[None]:
    """DEAP draws from Python's global generator, which is put back as it was."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


@dataclass(eq=False, repr=False)
class GeneticSelector(SelectorMixin, BaseEstimator):
    """Keeps the features whose mask has the highest fitness:

        alpha * (prior loss - loss) / (prior loss - best first loss) + (1 - alpha) * share left out

    The loss is `estimator`'s log loss on validation rows, and the best first loss is the lowest in
    the first population, which has the mask of all features. The formula is ours, and so are the
    operators: tournaments of three, uniform crossover, and survival of the fittest of parents and
    children.
    """

    estimator: Any
    alpha: float
    crossover: float
    mutation: float
    children: int
    max_generations: int
    patience: int
    n_jobs: int = 1
    random_state: int = 0

    def fit(
        self,
        X: Any,
        y: Any,
        validation: tuple[Any, Any] | None = None,
        losses: dict[Mask, float] | None = None,
        on_generation: Callable[[Self], None] | None = None,
    ) -> Self:
        """With no `validation` rows, a quarter of X is set aside.

        The search is deterministic, so given the `losses_` of an interrupted one it refits nothing.
        """
        X, y = validate_data(self, X, y)
        if validation is None:
            X, held_X, y, held_y = train_test_split(
                X, y, stratify=y, random_state=self.random_state
            )
            validation = held_X, held_y
        rows = X, y, *map(np.asarray, validation)
        self.losses_ = dict(losses or {})
        self.fitness_: dict[Mask, float] = {}
        self.eliminated_: set[Mask] = set()
        self.history_: list[dict[str, Any]] = []
        self.prior_loss_ = float(entr([rows[3].mean(), 1 - rows[3].mean()]).sum())

        everything = (True,) * X.shape[1]
        # The mask of all features takes the place of the array's empty row.
        first = [tuple(row) for row in orthogonal_array(X.shape[1]).tolist() if any(row)]
        new_masks = list(dict.fromkeys([everything, *first]))
        population: list[_Individual] = []
        size, stale, record = len(new_masks), 0, -np.inf
        for generation in range(self.max_generations + 1):
            self._measure(new_masks, rows)
            if not generation:  # the floor keeps noise from being magnified where nothing predicts
                best = min(self.losses_[mask] for mask in new_masks)
                self.scale_ = max(self.prior_loss_ - best, 0.01 * self.prior_loss_, 1e-12)
            self.fitness_ |= {mask: self._fitness(mask) for mask in new_masks}
            pool = population + [_Individual(mask, self.fitness_[mask]) for mask in new_masks]
            population = tools.selBest(pool, size)
            self.eliminated_ |= set(map(tuple, pool)) - set(map(tuple, population))
            self.support_ = np.array(population[0])
            self.history_.append(self._summary(generation, population, len(new_masks)))
            if on_generation:
                on_generation(self)
            fittest = population[0].fitness.values[0]
            stale += 1
            if fittest > record + _MIN_GAIN:
                stale, record = 0, fittest
            with _seeded(f"{self.random_state} {generation}"):
                new_masks = self._breed(population)
            if stale >= self.patience or not new_masks:
                break
        return self

    def _measure(self, masks: list[Mask], rows: tuple[np.ndarray, ...]) -> None:
        X, y, held_X, held_y = rows

        def loss(mask: Mask) -> float:
            columns = np.flatnonzero(mask)
            fitted = clone(self.estimator).fit(X[:, columns], y)
            return float(row_losses(held_y, fitted.predict_proba(held_X[:, columns])[:, 1]).mean())

        unknown = [mask for mask in masks if mask not in self.losses_]
        losses = Parallel(self.n_jobs, prefer="threads")(map(delayed(loss), unknown))
        self.losses_ |= dict(zip(unknown, losses, strict=True))

    def _fitness(self, mask: Mask) -> float:
        saved = (self.prior_loss_ - self.losses_[mask]) / self.scale_
        return self.alpha * saved + (1 - self.alpha) * (1 - sum(mask) / len(mask))

    def _breed(self, population: list[_Individual]) -> list[Mask]:
        """New masks. A child that is empty, eliminated or alive already is bred again."""
        taken = set(map(tuple, population))
        children = []
        for _ in range(self.children * _TRIES):
            child, other = map(list, tools.selTournament(population, 2, tournsize=3))
            if random.random() < self.crossover:
                tools.cxUniform(child, other, indpb=0.5)
            mask = tuple(tools.mutFlipBit(child, self.mutation)[0])
            if any(mask) and mask not in self.eliminated_ and mask not in taken:
                taken.add(mask)
                children.append(mask)
            if len(children) == self.children:
                break
        return children

    def _summary(self, generation: int, population: list[_Individual], new: int) -> dict[str, Any]:
        return {
            "generation": generation,
            "best_fitness": population[0].fitness.values[0],
            "mean_fitness": float(np.mean([each.fitness.values[0] for each in population])),
            "best_log_loss": self.losses_[tuple(population[0])],
            "features": sum(population[0]),
            "new_masks": new,
            "eliminated": len(self.eliminated_),
        }

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_
