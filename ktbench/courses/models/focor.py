"""FOCoR (Wang, Chen and Li 2022): weights of evidence, feature selection, and a classifier."""

import logging
from dataclasses import field
from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.optimize import minimize
from scipy.special import expit

from ktbench.component import Component, Probability, Range, Rate, SearchRanges
from ktbench.core.run import Run
from ktbench.courses.attributes import UNSEEN
from ktbench.courses.candidates import COURSE, Candidates, Pairs
from ktbench.courses.classifiers import LightGBM
from ktbench.courses.features import (
    code_table,
    evidence,
    first_order,
    propose_crosses,
    supported_effects,
)
from ktbench.courses.model import Classifier, CoursesModel, Evidence, Selector
from ktbench.courses.selectors import Fsbga, Named
from ktbench.courses.woe import WoeEncoder
from ktbench.evaluation.panels import Panel

logger = logging.getLogger(__name__)


class Scorecard(Component):
    """Scores unseen courses, by logistic regression on weights of evidence cross-fitted by course.

    The main classifier relies on the course's id, which says nothing of a new one. Here a course's
    weights come from the other courses alone, so only what carries over to a new one counts.
    """

    rows: PositiveInt = 50_000
    crosses: NonNegativeInt | None = None  # for these two, None takes FOCoR's own
    smoothing: Rate | None = None

    def fit(self, pairs: Pairs, rng: np.random.Generator) -> None:
        assert self.crosses is not None and self.smoothing is not None
        pairs = pairs.take(np.sort(rng.permutation(len(pairs))[: self.rows]))
        course, labels = pairs.codes(COURSE), pairs.enrolled
        self.features_ = first_order(pairs.attributes)
        self.features_ += propose_crosses(pairs, course, self.crosses, self.smoothing)
        self.woe_ = WoeEncoder(smoothing=self.smoothing, folds=10, giveaway=None)
        weights = self.woe_.fit_transform(code_table(self.features_, pairs), labels, course)
        design = np.column_stack([weights, np.ones(len(pairs))])

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            logits, slopes = design @ coefficients, np.append(coefficients[:-1], 0)
            total = (np.logaddexp(0, logits) - labels * logits).sum() + slopes @ slopes / 2
            return total, design.T @ (expit(logits) - labels) + slopes

        # Leaving a course out pushes its weights against its own rate. A negative coefficient would
        # learn that artefact, and scikit-learn's regression cannot forbid one.
        bounds = [(0, None)] * weights.shape[1] + [(None, None)]
        best = minimize(loss, np.zeros(design.shape[1]), jac=True, bounds=bounds).x
        self.coefficients_, self.intercept_ = best[:-1], float(best[-1])

    def effects(self, pairs: Pairs) -> np.ndarray:
        """(pairs, features) what each adds to the logit."""
        every = range(len(self.features_))
        return evidence(self.woe_, self.features_, every, pairs) * self.coefficients_

    def logits(self, pairs: Pairs) -> np.ndarray:
        return self.effects(pairs).sum(axis=1) + self.intercept_


class Focor(CoursesModel):
    """Ours: the weights are smoothed and cross-fitted by student, negatives are sampled when they
    are many, crosses of two attributes are features too, and a `Scorecard` scores new courses.
    """

    negatives: PositiveInt = 400_000
    smoothing: Rate = 10.0
    woe_folds: Annotated[int, Field(ge=2, le=10**8)] = 20
    giveaway: Probability = 0.9
    crosses: NonNegativeInt = 12
    selector: Selector = field(default_factory=Fsbga)
    classifier: Classifier = field(default_factory=LightGBM)
    new_courses: Scorecard = field(default_factory=Scorecard)

    search_ranges: ClassVar[SearchRanges] = {
        "smoothing": Range(1.0, 100.0, log=True),
        "crosses": [6, 12, 24],
    }

    def __post_init__(self) -> None:
        for name in ("crosses", "smoothing"):
            if getattr(self.new_courses, name) is None:
                setattr(self.new_courses, name, getattr(self, name))

    def fit(self, train: Candidates, valid: Candidates, run: Run) -> None:
        rng, share = np.random.default_rng(run.seed), train.negative_share(self.negatives)
        pairs, held_out = train.sample(share, rng), valid.sample(share, rng)
        if share < 1:
            logger.info(
                "Training on every enrolment, and on %.2g%% of the other pairs.", 100 * share
            )
        self.offset_ = float(np.log(share))  # sampling raised the odds by 1 / share
        student = train.people[pairs.student]
        self.features_ = first_order(train.attributes)
        self.features_ += propose_crosses(pairs, student, self.crosses, self.smoothing)
        names, every = [each.name for each in self.features_], range(len(self.features_))

        self.woe_ = WoeEncoder(
            smoothing=self.smoothing, folds=self.woe_folds, giveaway=self.giveaway
        )
        weights = self.woe_.fit_transform(
            code_table(self.features_, pairs), pairs.enrolled, student
        )
        rows = Evidence(weights, pairs.enrolled.astype(np.int8))
        held_rows = Evidence(
            evidence(self.woe_, self.features_, every, held_out), held_out.enrolled.astype(np.int8)
        )
        self.chosen_ = np.flatnonzero(self.selector.select(names, rows, held_rows, run))
        if len(self.chosen_) < len(names):
            chosen = ", ".join(names[at] for at in self.chosen_)
            logger.info("Chose %d of %d features: %s", len(self.chosen_), len(names), chosen)

        rows, held_rows = rows.columns(self.chosen_), held_rows.columns(self.chosen_)
        self.classifier.fit(rows, held_rows, run)
        self.typical_ = np.quantile(rows.features, [0.1, 0.3, 0.5, 0.7, 0.9], axis=0)
        self.new_courses.fit(pairs, rng)

    def predict(self, pairs: Pairs) -> np.ndarray:
        logits = self._logits(self._evidence(pairs)).astype(float)
        if (new := pairs.codes(COURSE) == UNSEEN).any():
            logits[new] = self.new_courses.logits(pairs.take(new))
        return expit(logits + self.offset_)

    def _evidence(self, pairs: Pairs) -> np.ndarray:
        return evidence(self.woe_, self.features_, self.chosen_.tolist(), pairs)

    def _logits(self, weights: np.ndarray) -> np.ndarray:
        """Many pairs have the same weights, and the classifier is asked once for them all."""
        rows = pd.DataFrame(weights)
        kind = rows.groupby(list(rows), sort=False, dropna=False).ngroup().to_numpy()
        distinct = np.empty((kind.max(initial=-1) + 1, weights.shape[1]), weights.dtype)
        distinct[kind] = weights
        return self.classifier.logits(distinct)[kind]

    def needs(self) -> set[int]:
        return {part for at in self.chosen_ for part in self.features_[at].parts}

    def effects(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        """How far the logit falls when one feature takes typical values in place of its own."""
        weights = self._evidence(pairs)
        effects = np.tile(self._logits(weights)[:, None], len(self.chosen_))
        for column, values in enumerate(self.typical_.T):
            changed = weights.copy()
            for value in values:
                changed[:, column] = value
                effects[:, column] -= self._logits(changed) / len(values)
        is_new = (pairs.codes(COURSE) == UNSEEN)[:, None]
        features = [self.features_[at] for at in self.chosen_] + self.new_courses.features_
        both = np.hstack(
            [np.where(is_new, 0, effects), np.where(is_new, self.new_courses.effects(pairs), 0)]
        )
        return [each.name for each in features], both

    def reasons(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        card = self.new_courses
        of_known, of_new = np.hsplit(self.effects(pairs)[1], [len(self.chosen_)])
        both = [
            supported_effects(self.woe_, self.features_, self.chosen_.tolist(), of_known, pairs),
            supported_effects(card.woe_, card.features_, range(len(card.features_)), of_new, pairs),
        ]
        return [each.name for each in self.features_ + card.features_], np.hstack(both)

    def uses(self) -> set[int]:
        card = self.new_courses
        weighed = np.flatnonzero(card.coefficients_)
        return self.needs() | {part for at in weighed for part in card.features_[at].parts}

    def copy_to_compare(self) -> Self:
        copy = self.unfitted_copy()
        copy.selector = Named()  # every feature, as the search is most of the cost of a fit
        return copy

    def tables(self) -> dict[str, pd.DataFrame]:
        features = pd.DataFrame(
            {
                "feature": [each.name for each in self.features_],
                "chosen": np.isin(np.arange(len(self.features_)), self.chosen_),
                "information_value": self.woe_.information_values_,
                "loss_saved_alone": self.woe_.loss_saved_,
                "categories": [len(each) for each in self.woe_.categories_],
            }
        )
        return {"features": features.sort_values("information_value", ascending=False)}

    def panels(self) -> list[Panel]:
        features = self.tables()["features"].rename(columns=lambda name: name.replace("_", " "))
        chosen = features[features["chosen"]]
        caption = f"{len(chosen)} of {len(features)}; tables/features.csv lists them all."
        for name in features.loc[features["loss saved alone"] >= self.giveaway, "feature"]:
            caption += f" Warning: '{name}' all but gives the label away."
        bars = chosen[["feature", "information value"]].head(30)
        return [*self.selector.panels(), Panel("bars", "Chosen features", bars, caption)]
