"""The need task: split by learner, and say who will struggle with a concept after a cut-off."""

import logging
from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from ktbench.component import Probability
from ktbench.data.log import BEHAVIOUR, ResponseLog
from ktbench.data.log_file import log_file
from ktbench.data.origin import Origin
from ktbench.data.reader import TableLike
from ktbench.data.source import LogData, Source, log_source
from ktbench.data.splits import TEST, TRAIN, VALID
from ktbench.data.training_data import TrainingData
from ktbench.data.vocabulary import UNKNOWN, Vocabulary, warn_of_unknown
from ktbench.errors import InputError, listing
from ktbench.need.attributes import Attributes
from ktbench.need.cases import Label, Practice, at_the_end, drawn_cutoffs
from ktbench.need.concepts import find_concept, with_known_concepts
from ktbench.need.materials import read_materials
from ktbench.need.model import NeedModel, Problem
from ktbench.need.results import by_answers_seen, by_concept, need_metrics, need_panels
from ktbench.need.snapshots import Examples, Snapshots
from ktbench.runs.run import Run
from ktbench.runs.task import Outcome, Scoring, Task

logger = logging.getLogger(__name__)


class Need(Task[LogData, NeedModel]):
    model_kind: ClassVar = NeedModel
    scoring: ClassVar = Scoring("auc", "learner", ("learner", "concept", "need"), "need")

    concept: str | None
    label: Literal["forward", "same_window"]
    cutoff: NonNegativeInt
    horizon: PositiveInt
    min_answers: PositiveInt
    threshold: Probability
    steps: PositiveInt
    other_cutoffs: NonNegativeInt
    other_cases: PositiveInt
    latest_cutoff: NonNegativeInt
    min_cases: PositiveInt

    def read(self, source: Source) -> LogData:
        if self.min_answers > self.horizon:
            raise InputError(
                f"task.min_answers={self.min_answers} is more than task.horizon={self.horizon}. "
                "Lower the first, or raise the second."
            )
        data = log_source(source).load()
        self._check_enough_cases(data.log)
        return data

    def _check_enough_cases(self, log: ResponseLog) -> None:
        """This counts answers, and does not look at whether they are right."""
        pairs = Practice(log).pairs
        needed = self.cutoff + self.min_answers if self.label == "forward" else 1
        cases = np.bincount(pairs["concept"], pairs["answers"] >= needed, len(log.skill_names))
        counts = pd.Series(cases, log.skill_names).astype(int)
        subject, count, others = "The log", counts.sum(), ""
        if "item" in log.frame and log.skill_names.isin(log.frame["item"].cat.categories).all():
            others = " Each item is its own concept here: name the skills with data.columns.skill=."
        if self.concept is not None:
            concept = find_concept(self.concept, log, "task.concept")
            subject, count = f"'{log.skill_names[concept]}'", counts.iloc[concept]
            enough = counts[counts >= self.min_cases].sort_values(ascending=False, kind="stable")
            others = f" These have enough: {listing(enough.index, most=100)}."
            others = others if len(enough) else " No single concept has enough."
        if count < self.min_cases:
            raise InputError(
                f"{subject} has too few cases: {count}, and task.min_cases is {self.min_cases}. A case "
                f"is a learner with {needed} or more answers on a concept. Give more learners, or "
                f"lower task.cutoff or task.min_cases.{others}"
            )

    def train(self, data: LogData, model: NeedModel, run: Run) -> Outcome:
        part = data.learner_parts()[data.log.learner]
        train, valid = (Practice(data.log.take(part == each)) for each in (TRAIN, VALID))
        self.model_, self.data_ = model, TrainingData.of(data)
        self.concepts_ = Vocabulary.of_skills(train.log)
        self.attributes_ = Attributes.fit(train.log)
        self.concept_ = None
        if self.concept is not None:
            concept = find_concept(self.concept, data.log, "task.concept")
            self.concept_ = data.log.skill_names[concept]
        absent = [name for name in BEHAVIOUR if name not in self.attributes_.names]
        data.origin.note(
            f"Attributes used: {', '.join(self.attributes_.names)}."
            + (f" Not in the log: {', '.join(absent)}." if absent else "")
        )

        train_cases, valid_cases = self._cases(train, "training"), self._cases(valid, "validation")
        if train_cases["need"].nunique() < 2:
            raise InputError(
                f"{'Every' if train_cases['need'].all() else 'No'} training case needs help, so there "
                f"is nothing to learn. Change task.threshold from {self.threshold}, or check that "
                "data.columns.correct names the right column."
            )
        further = self._other_cases(train, self.other_cutoffs)
        examples = self._examples(valid, valid_cases)
        problem = Problem(
            self._examples(train, pd.concat([train_cases, *further])),
            examples,
            len(self.concepts_),
            self.threshold,
        )
        model.fit(problem, run)
        self.flag_from_ = model.flag_from(examples.labels, model.predict(examples.snapshots))

        if run.test:
            outcome = self._outcome(Practice(data.log.take(part == TEST)), "test")
            outcome.valid = need_metrics(self._scored(valid.log, valid_cases, examples.snapshots))
        else:
            outcome = self._outcome(valid, "validation")
            outcome.valid, outcome.test = outcome.test, {}
        outcome.tables |= model.tables()
        outcome.panels += model.panels()
        return outcome

    @property
    def _label(self) -> Label:
        return Label(self.horizon, self.min_answers, self.threshold)

    def _cases(self, practice: Practice, who: str) -> pd.DataFrame:
        """The labelled cases at the task's own cut-off. `who` names the learners, for messages."""
        pairs = practice.pairs_of(self._own_concept(practice.log))
        if self.label == "same_window":
            cases = self._label.same_window(practice, pairs)
        else:
            cases = self._label.after(practice, pairs, self.cutoff)
        if cases.empty:
            concept = f"'{self.concept_}'" if self.concept_ else "any concept"
            raise InputError(
                f"No {who} learner has enough answers on {concept} to make a case. "
                "Give more learners, or train with a lower task.cutoff."
            )
        logger.info(
            "%s %s cases, %.0f%% in need.", f"{len(cases):,}", who, 100 * cases["need"].mean()
        )
        return cases

    def _other_cases(self, practice: Practice, draws: int) -> list[pd.DataFrame]:
        """Labelled cases at drawn cut-offs, draw by draw until there are enough."""
        pairs = practice.pairs_of(self._own_concept(practice.log))
        parts: list[pd.DataFrame] = []
        for draw in range(1, draws + 1):
            if self.label == "forward" and sum(map(len, parts)) < self.other_cases:
                cutoffs = drawn_cutoffs(practice.log, pairs, self.latest_cutoff, draw)
                parts.append(self._label.after(practice, pairs, cutoffs, draw))
        return [part for part in parts if len(part)]

    def _own_concept(self, log: ResponseLog) -> int | None:
        """Where the log has the one concept that this model serves; None if it serves all."""
        if self.concept_ is None:
            return None
        if self.concept_ in log.skill_names:
            return int(log.skill_names.get_loc(self.concept_))
        (code,) = self.concepts_.lookup(pd.Index([self.concept_]))
        return int(np.argmax(self.concepts_.skill_codes(log) == code))

    def _snapshots(self, practice: Practice, cases: pd.DataFrame) -> Snapshots:
        values = self.attributes_.of(practice.log)
        return Snapshots.of(practice, cases, values, self.concepts_, self.steps)

    def _examples(self, practice: Practice, cases: pd.DataFrame) -> Examples:
        snapshots = self._snapshots(practice, cases)
        return Examples(snapshots, cases["need"].to_numpy(), cases["draw"].to_numpy() == 0)

    def _scored(self, log: ResponseLog, cases: pd.DataFrame, snapshots: Snapshots) -> pd.DataFrame:
        probability = self.model_.predict(snapshots)
        scored = pd.DataFrame(
            {
                "learner": log.learner_names[cases["learner"]],
                "concept": log.skill_names[cases["concept"]],
                "probability": probability,
                "flag": (probability >= self.flag_from_).astype(np.int8),
                "answers_seen": cases["seen"].to_numpy(),
            }
        )
        return scored.assign(need=cases["need"].to_numpy(np.int8)) if "need" in cases else scored

    def _outcome(self, practice: Practice, who: str) -> Outcome:
        cases = self._cases(practice, who)
        snapshots = self._snapshots(practice, cases)
        scored = self._scored(practice.log, cases, snapshots)
        tables = {"by_concept": by_concept(scored)}
        for others in self._other_cases(practice, draws=1):
            elsewhere = self._scored(practice.log, others, self._snapshots(practice, others))
            tables["by_answers_seen"] = by_answers_seen(elsewhere)
        return Outcome(
            valid={},
            test=need_metrics(scored),
            predictions=scored,
            leaks=["same_window_label"] if self.label == "same_window" else [],
            extra={"attributes": self.attributes_.names, "flag_from": self.flag_from_},
            tables=tables,
            panels=self.model_.explain(snapshots) + need_panels(scored, tables, self.flag_from_),
        )

    def _new_practice(self, log: ResponseLog) -> Practice:
        self.attributes_.warn_of_missing(log)
        self.attributes_.warn_of_other_scales(log)
        new = (self.concepts_.skill_codes(log) == UNKNOWN) & (log.skills.sum(axis=0) > 0)
        rows = int(np.count_nonzero(log.skills @ new))
        warn_of_unknown("concepts", log.skill_names[new], rows, "They count as average ones.")
        return Practice(with_known_concepts(log, self.concepts_))

    def evaluate(self, source: Source) -> tuple[Origin, Outcome]:
        data = log_source(source).load(self.data_.reading)
        practice = self._new_practice(self.data_.log_to_evaluate(data))
        return data.origin, self._outcome(practice, "scored")

    def outputs(
        self, source: Source, *, concept: str | None = None, materials: TableLike | None = None
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        data = log_file(source).load(self.data_.reading)
        practice = self._new_practice(data.log)
        log = practice.log
        cases = at_the_end(log, self._asked_pairs(practice, concept))
        need = self._scored(log, cases, self._snapshots(practice, cases))
        if materials is not None:
            separator = data.reading["skill_separator"]
            offered = read_materials(source.reader(), materials, log, separator, data.origin)
            listed = offered.reindex(need["concept"], fill_value="").to_numpy()
            need["materials"] = pd.Series(listed, dtype="str").where(need["flag"] == 1, "")
            if len(bare := need.loc[(need["flag"] == 1) & (listed == ""), "concept"].unique()):
                logger.warning(
                    "There are no materials for these flagged concepts: %s.", listing(bare)
                )
        order = ["probability", "learner", "concept"]
        yield "need", need.sort_values(order, ascending=[False, True, True], ignore_index=True)

    def _asked_pairs(self, practice: Practice, name: str | None) -> pd.DataFrame:
        """For one concept, every learner. Otherwise each learner with each concept they have begun."""
        log = practice.log
        own = self._own_concept(log)
        concept = own if name is None else find_concept(str(name), log, "concept")
        if own not in (None, concept):
            raise InputError(
                f"This model was trained for '{self.concept_}' alone. Leave concept= out, or train "
                "with no task.concept for a model that serves all concepts."
            )
        if concept is None:
            if practice.pairs.empty:
                raise InputError("No answer has a skill. Name one, as in concept=Fractions.")
            return practice.pairs
        answers = practice.pairs_of(concept).set_index("learner")["answers"]
        if answers.empty:
            logger.warning("Nobody in this log has an answer on '%s'.", log.skill_names[concept])
        everyone = pd.Index(log.learner_names.argsort(), name="learner")
        return answers.reindex(everyone, fill_value=0).reset_index().assign(concept=concept)
