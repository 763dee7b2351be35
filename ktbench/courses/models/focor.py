"""FOCoR (Wang, Chen and Li 2022): weights of evidence, feature selection, and a classifier."""

import logging
from dataclasses import field
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.special import expit

from ktbench.component import Probability, Rate
from ktbench.core.run import Run
from ktbench.courses.attributes import UNSEEN
from ktbench.courses.candidates import COURSE, Candidates, Pairs
from ktbench.courses.classifiers.lightgbm import LightGBM
from ktbench.courses.features import borne_out, code_table, evidence, first_order, propose_crosses
from ktbench.courses.model import CoursesModel
from ktbench.courses.new_courses import Scorecard
from ktbench.courses.selectors.filters import Named
from ktbench.courses.selectors.genetic import Fsbga
from ktbench.courses.stages import Classifier, Evidence, Selector
from ktbench.courses.woe import WoeEncoder
from ktbench.evaluation.panels import Panel

logger = logging.getLogger(__name__)


class Focor(CoursesModel):
    """Ours: the weights are smoothed and cross-fitted by student, negatives are sampled when they
    are many, crosses are proposed beside the attributes, and a scorecard takes the new courses.
    """

    negatives: PositiveInt = 400_000
    smoothing: Rate = 10.0
    woe_folds: Annotated[int, Field(ge=2, le=10**8)] = 20
    giveaway: Probability = 0.9
    crosses: NonNegativeInt = 12
    selector: Selector = field(default_factory=Fsbga)
    classifier: Classifier = field(default_factory=LightGBM)
    new_courses: Scorecard = field(default_factory=Scorecard)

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
        logits = self.classifier.logits(self._evidence(pairs)).astype(float)
        if (new := pairs.codes(COURSE) == UNSEEN).any():
            logits[new] = self.new_courses.logits(pairs.take(new))
        return expit(logits + self.offset_)

    def _evidence(self, pairs: Pairs) -> np.ndarray:
        return evidence(self.woe_, self.features_, self.chosen_.tolist(), pairs)

    def needs(self) -> set[int]:
        return {part for at in self.chosen_ for part in self.features_[at].parts}

    def effects(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        """How far the logit falls when one feature takes typical values in place of its own."""
        weights = self._evidence(pairs)
        effects = np.tile(self.classifier.logits(weights)[:, None], len(self.chosen_))
        for column, values in enumerate(self.typical_.T):
            changed = weights.copy()
            for value in values:
                changed[:, column] = value
                effects[:, column] -= self.classifier.logits(changed) / len(values)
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
            borne_out(self.woe_, self.features_, self.chosen_.tolist(), of_known, pairs),
            borne_out(card.woe_, card.features_, range(len(card.features_)), of_new, pairs),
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
