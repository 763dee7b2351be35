"""A fitted need model, ready for a class's log."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

from ktbench.component import Stored
from ktbench.core.model import predicted
from ktbench.core.predictor import Predictor, Settings
from ktbench.data.log import ResponseLog
from ktbench.data.log_file import log_file
from ktbench.data.plan import ReadingPlan
from ktbench.data.source import Source
from ktbench.data.training_data import TrainingData
from ktbench.data.vocabulary import UNKNOWN, Vocabulary, warn_of_unknown
from ktbench.errors import InputError, listing, warn
from ktbench.io.reader import TableLike
from ktbench.machine import release_memory
from ktbench.need.cases import PracticeByConcept, at_the_end
from ktbench.need.concepts import find_concept, read_materials, with_known_concepts
from ktbench.need.model import NeedModel
from ktbench.need.results import (
    check_flags,
    choose_flags,
    flagged_first,
    most_urgent_first,
    warn_of_inactive_learners,
    without_guesses,
)
from ktbench.need.snapshots import Attributes, Histories, Snapshots

logger = logging.getLogger(__name__)

_UNCHANGED = np.array([1.0, 0.0, 0.0])
_PENALTY = 25  # L2, towards _UNCHANGED: a normal prior with a standard deviation of 0.2
_MIN_SLOPE = 0.1  # keeps the order among learners who have the same number of answers
_CLIP = 1e-7
_CASES_AT_ONCE = 2048


@dataclass(frozen=True)
class Calibration(Stored):
    """Makes a probability mean the same at every length of history, by a logistic regression on
    the model's logit and the log of the number of answers seen."""

    weights: np.ndarray  # (3,) of the columns of `_design`

    @classmethod
    def fit(cls, probability: np.ndarray, cases: pd.DataFrame) -> Self:
        design, need = _design(probability, cases["seen"].to_numpy()), cases["need"].to_numpy()
        # A learner's cases on one concept share their answers, so together they count as one.
        case_weight = 1 - cases.duplicated(["learner", "concept"]).mean()

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, change = design @ weights, weights - _UNCHANGED
            total = case_weight * (np.logaddexp(0, logits) - need * logits).sum()
            gradient = case_weight * design.T @ (expit(logits) - need)
            return total + _PENALTY * change @ change / 2, gradient + _PENALTY * change

        bounds = [(_MIN_SLOPE, None), (None, None), (None, None)]
        return cls(minimize(loss, _UNCHANGED, jac=True, bounds=bounds).x)

    def apply(self, probability: np.ndarray, seen: np.ndarray) -> np.ndarray:
        return expit((_design(probability, seen) * self.weights).sum(axis=1))


def _design(probability: np.ndarray, seen: np.ndarray) -> np.ndarray:
    logits = logit(np.asarray(probability, dtype=float).clip(_CLIP, 1 - _CLIP))
    return np.column_stack([logits, np.log1p(seen), np.ones(len(seen))])


@dataclass(kw_only=True, eq=False, repr=False)
class NeedPredictor(Predictor):
    main_name: ClassVar = "need"

    model: NeedModel
    baseline: NeedModel | None = None
    data: TrainingData
    concepts: Vocabulary
    attributes: Attributes
    only_concept: str | None  # None if the model serves all concepts
    steps: int  # snapshots of a history
    flag_from: float = 0.5  # the probability at which F1, precision and recall are taken
    calibration: Calibration | None = None
    # (codes of concepts,) True where training had enough cases. If None, every known concept counts.
    tested: np.ndarray | None = None
    withholds_guesses: bool = False  # whether `predict` applies `without_guesses`

    def predict(
        self,
        frame: TableLike,
        data: Settings | None = None,
        concept: str | None = None,
        materials: TableLike | None = None,
        flags: float | None = None,
    ) -> pd.DataFrame:
        """The table of need.csv: each learner's `probability` of needing help with each concept.

        `concept` picks one, and `materials` is a table of what to offer on each.
        `flags` is how many rows to flag or, under 1, what share of them.
        `data` holds any `data.*` settings, as in `data={"columns": {"learner": "pupil"}}`.
        """
        return self.main_table(frame, data, concept=concept, materials=materials, flags=flags)

    def outputs(
        self,
        source: Source,
        *,
        concept: str | None = None,
        materials: TableLike | None = None,
        flags: float | None = None,
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        check_flags(flags)
        log = self.aligned(log_file(source).load(self.data.plan))
        need = self._scored_now(log, concept)
        if self.withholds_guesses:
            need = without_guesses(need)
        need = most_urgent_first(need)
        need["flag"] = choose_flags(need, flags)
        need = flagged_first(need)
        logger.info("%s of %s rows are flagged.", f"{need['flag'].sum():,}", f"{len(need):,}")
        if len(untested := need.loc[need["tested"] == 0, "concept"].unique()):
            warn(
                "Nobody is flagged on these concepts, as training had too few learners who went on "
                "with them: %s.",
                listing(untested),
            )
        warn_of_inactive_learners(log)
        if materials is not None:
            separator = (log.plan or ReadingPlan()).skill_separator or None
            offered = read_materials(source.reader(), materials, log, separator, log.origin)
            listed = offered.reindex(need["concept"], fill_value="").to_numpy()
            need["materials"] = pd.Series(listed, dtype="str").where(need["flag"] == 1, "")
            if len(lacking := need.loc[(need["flag"] == 1) & (listed == ""), "concept"].unique()):
                warn("There are no materials for these flagged concepts: %s.", listing(lacking))
        yield "need", need

    def _scored_now(self, log: ResponseLog, concept: str | None) -> pd.DataFrame:
        """A case takes kilobytes, so a few concepts are scored at a time. No link joins two of them."""
        practice = PracticeByConcept(log)
        cases = at_the_end(log, self._asked_pairs(practice, concept))
        histories, counts = self.histories(practice, cases), np.bincount(cases["concept"])
        parts = cases.groupby((np.cumsum(counts) // _CASES_AT_ONCE)[cases["concept"]]).indices
        probability, score = np.empty((2, len(cases)))
        release_memory()
        for rows in parts.values():
            snapshots = histories.snapshots(rows)
            probability[rows] = self.probabilities(cases.iloc[rows], snapshots)
            score[rows] = snapshots.score
            del snapshots
        release_memory()
        codes = histories.codes[cases["concept"]]
        del practice, histories, parts
        return self.with_evidence(_named(log, cases, probability, self.flag_from), codes, score)

    def _asked_pairs(self, practice: PracticeByConcept, name: str | None) -> pd.DataFrame:
        """For one concept, every learner. Otherwise each learner with each concept they have begun."""
        log = practice.log
        own = self.own_concept(log)
        concept = own if name is None else find_concept(str(name), log, "concept")
        if own not in (None, concept):
            raise InputError(
                f"This model was trained for '{self.only_concept}' alone. Leave concept= out, or train "
                "with no task.concept for a model that serves all concepts."
            )
        if concept is None:
            if practice.pairs.empty:
                raise InputError("No answer has a skill. Name one, as in concept=Fractions.")
            return practice.pairs
        answers = practice.pairs_of(concept).set_index("learner")["answers"]
        if answers.empty:
            warn("Nobody in this log has an answer on '%s'.", log.skill_names[concept])
        everyone = pd.Index(log.learner_names.argsort(), name="learner")
        return answers.reindex(everyone, fill_value=0).reset_index().assign(concept=concept)

    def aligned(self, log: ResponseLog) -> ResponseLog:
        """A new log with the concepts of training, and warnings where the two differ."""
        self.attributes.warn_of_differences(log)
        new = (self.concepts.skill_codes(log) == UNKNOWN) & (log.skills.sum(axis=0) > 0)
        rows = int(np.count_nonzero(log.skills @ new))
        warn_of_unknown("concepts", log.skill_names[new], rows, "They count as average ones.")
        return with_known_concepts(log, self.concepts)

    def own_concept(self, log: ResponseLog) -> int | None:
        """The log's index of the one concept that this model serves; None if it serves all."""
        if self.only_concept is None:
            return None
        if self.only_concept in log.skill_names:
            return int(log.skill_names.get_loc(self.only_concept))
        (code,) = self.concepts.lookup(pd.Index([self.only_concept]))
        return int(np.argmax(self.concepts.skill_codes(log) == code))

    def histories(self, practice: PracticeByConcept, cases: pd.DataFrame) -> Histories:
        values = self.attributes.of(practice.log)
        return Histories(practice, cases, values, self.concepts, self.steps)

    def snapshots(self, practice: PracticeByConcept, cases: pd.DataFrame) -> Snapshots:
        return self.histories(practice, cases).snapshots()

    def probabilities(self, cases: pd.DataFrame, snapshots: Snapshots) -> np.ndarray:
        """(cases,) the model's probabilities, calibrated."""
        probability = predicted(self.model, snapshots)
        if self.calibration is None:
            return probability
        return self.calibration.apply(probability, cases["seen"].to_numpy())

    def with_evidence(
        self, scored: pd.DataFrame, codes: np.ndarray, score: np.ndarray
    ) -> pd.DataFrame:
        """The scored cases with `share_right` and `tested`, from their snapshots' target and score."""
        tested = codes != UNKNOWN if self.tested is None else self.tested[codes]
        return scored.assign(share_right=score, tested=tested.astype(np.int8))

    def scored(
        self, model: NeedModel, log: ResponseLog, cases: pd.DataFrame, snapshots: Snapshots
    ) -> pd.DataFrame:
        """The cases under the user's ids, with the probabilities of the model or the baseline."""
        if model is self.model:
            return _named(log, cases, self.probabilities(cases, snapshots), self.flag_from)
        return _named(log, cases, predicted(model, snapshots), 0.5)


def _named(
    log: ResponseLog, cases: pd.DataFrame, probability: np.ndarray, flag_from: float
) -> pd.DataFrame:
    scored = pd.DataFrame(
        {
            "learner": log.learner_names[cases["learner"]],
            "concept": log.skill_names[cases["concept"]],
            "probability": probability,
            "flag": (probability >= flag_from).astype(np.int8),
            "answers_seen": cases["seen"].to_numpy(),
        }
    )
    return scored.assign(need=cases["need"].to_numpy(np.int8)) if "need" in cases else scored
