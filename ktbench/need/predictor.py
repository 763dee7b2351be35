"""A fitted need model, ready for a class's log."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from ktbench.core.model import predicted
from ktbench.core.predictor import Predictor, Settings, Table
from ktbench.data.log import ResponseLog
from ktbench.data.logs.log_file import log_file
from ktbench.data.source import Source
from ktbench.data.training_data import TrainingData
from ktbench.data.vocabulary import UNKNOWN, Vocabulary, warn_of_unknown
from ktbench.errors import InputError, listing, warn
from ktbench.io.reader import TableLike
from ktbench.need.attributes import Attributes
from ktbench.need.calibration import Calibration
from ktbench.need.cases import PracticeByConcept, at_the_end
from ktbench.need.concepts import find_concept, with_known_concepts
from ktbench.need.flags import (
    check_wanted,
    choose_flags,
    in_order_of_use,
    most_urgent_first,
    warn_of_leavers,
    without_guesses,
)
from ktbench.need.materials import read_materials
from ktbench.need.model import NeedModel
from ktbench.need.snapshots import Snapshots

logger = logging.getLogger(__name__)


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
    # (codes of concepts,) True where the run had cases enough. If None, every known concept counts.
    tested: np.ndarray | None = None
    withholds_guesses: bool = False  # a model of an earlier format keeps all its probabilities

    def predict(
        self,
        frame: Table,
        data: Settings | None = None,
        concept: str | None = None,
        materials: Table | None = None,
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
        check_wanted(flags)
        data = log_file(source).load(self.data.reading)
        practice = PracticeByConcept(self.aligned(data.log))
        log = practice.log
        cases = at_the_end(log, self._asked_pairs(practice, concept))
        snapshots = self.snapshots(practice, cases)
        need = self.with_evidence(self.scored(self.model, log, cases, snapshots), snapshots)
        need = most_urgent_first(without_guesses(need) if self.withholds_guesses else need)
        need["flag"] = choose_flags(need, flags)
        need = in_order_of_use(need)
        logger.info("%s of %s rows are flagged.", f"{need['flag'].sum():,}", f"{len(need):,}")
        if len(untested := need.loc[need["tested"] == 0, "concept"].unique()):
            warn(
                "Nobody is flagged on these concepts, as training had too few learners who went on "
                "with them: %s.",
                listing(untested),
            )
        warn_of_leavers(log)
        if materials is not None:
            separator = data.reading["skill_separator"] or None
            offered = read_materials(source.reader(), materials, log, separator, data.origin)
            listed = offered.reindex(need["concept"], fill_value="").to_numpy()
            need["materials"] = pd.Series(listed, dtype="str").where(need["flag"] == 1, "")
            if len(bare := need.loc[(need["flag"] == 1) & (listed == ""), "concept"].unique()):
                warn("There are no materials for these flagged concepts: %s.", listing(bare))
        yield "need", need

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
        self.attributes.warn_of_missing(log)
        self.attributes.warn_of_other_scales(log)
        new = (self.concepts.skill_codes(log) == UNKNOWN) & (log.skills.sum(axis=0) > 0)
        rows = int(np.count_nonzero(log.skills @ new))
        warn_of_unknown("concepts", log.skill_names[new], rows, "They count as average ones.")
        return with_known_concepts(log, self.concepts)

    def own_concept(self, log: ResponseLog) -> int | None:
        """Where the log has the one concept that this model serves; None if it serves all."""
        if self.only_concept is None:
            return None
        if self.only_concept in log.skill_names:
            return int(log.skill_names.get_loc(self.only_concept))
        (code,) = self.concepts.lookup(pd.Index([self.only_concept]))
        return int(np.argmax(self.concepts.skill_codes(log) == code))

    def snapshots(self, practice: PracticeByConcept, cases: pd.DataFrame) -> Snapshots:
        values = self.attributes.of(practice.log)
        return Snapshots.of(practice, cases, values, self.concepts, self.steps)

    def probabilities(self, cases: pd.DataFrame, snapshots: Snapshots) -> np.ndarray:
        """(cases,) the model's, calibrated."""
        probability = predicted(self.model, snapshots)
        if self.calibration is None:
            return probability
        return self.calibration.apply(probability, cases["seen"].to_numpy())

    def with_evidence(self, scored: pd.DataFrame, snapshots: Snapshots) -> pd.DataFrame:
        """The scored cases with `share_right` and `tested`."""
        codes = snapshots.target
        tested = codes != UNKNOWN if self.tested is None else self.tested[codes]
        return scored.assign(share_right=snapshots.score, tested=tested.astype(np.int8))

    def scored(
        self, model: NeedModel, log: ResponseLog, cases: pd.DataFrame, snapshots: Snapshots
    ) -> pd.DataFrame:
        """The cases under the user's ids, with the probabilities of the model or the baseline."""
        if model is self.model:
            probability, flag_from = self.probabilities(cases, snapshots), self.flag_from
        else:
            probability, flag_from = predicted(model, snapshots), 0.5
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
