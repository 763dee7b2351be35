"""The tracing task: score every held-out answer but a learner's first, once."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from ktbench.core.model import predicted
from ktbench.core.run import Run
from ktbench.core.task import Task
from ktbench.data import splits
from ktbench.data.folds import TRAIN, VALID
from ktbench.data.graph import SkillGraph, given_graph
from ktbench.data.log import ResponseLog
from ktbench.data.log_file import log_file
from ktbench.data.log_source import log_source
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.data.splits import LogPart, LogSplit
from ktbench.errors import InputError
from ktbench.evaluation.intervals import Scoring
from ktbench.evaluation.leaks import add_audit
from ktbench.evaluation.metrics import auc, binary_metrics
from ktbench.evaluation.outcome import Outcome, Scores
from ktbench.evaluation.panels import probability_panels
from ktbench.io.reader import TableLike
from ktbench.tracing.audit import audit
from ktbench.tracing.examples import Codes, Examples, examples_fingerprint
from ktbench.tracing.item_prior import fit_item_vectors
from ktbench.tracing.mastery import cells_for, check_mastery, mastery_panels
from ktbench.tracing.model import TracingModel
from ktbench.tracing.models.marginal import ItemAverage
from ktbench.tracing.predictor import TracingPredictor
from ktbench.tracing.slices import slice_panels, slices


@dataclass(frozen=True)
class Cases:
    part: LogPart
    examples: Examples  # with a question for each chosen answer
    rows: pd.DataFrame  # the same questions, under the user's ids
    fresh_copy: TracingModel | None  # for the audit, a copy of the model from before it scored them


def _as_text(values: pd.Categorical) -> pd.api.extensions.ExtensionArray:
    """As `astype`, which would make a Python string for each row."""
    return values.categories.astype("str").array.take(values.codes, allow_fill=True)


class Tracing(Task[ResponseLog, LogPart, Cases, TracingPredictor]):
    model_kind: ClassVar = TracingModel
    scoring: ClassVar = Scoring(
        "auc", "learner", ("learner", "position", "correct"), "correct", "each item's average"
    )

    split: Literal["learner", "time", "item", "row", "window"] = "learner"
    test_from: str | date | None = None
    split_window: PositiveInt = 101
    validation: bool = True
    refit: bool = False
    horizon: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    train_learners: PositiveInt | None = None
    score_first: bool = False
    groups: list[str] = field(default_factory=list)
    audit: NonNegativeInt = 200
    direct_edges: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.test_from, date):
            self.test_from = str(self.test_from)
        if self.refit and not self.validation:
            raise InputError(
                "task.refit picks the epoch on validation data: keep task.validation=true."
            )

    def read(self, source: Source) -> ResponseLog:
        source = log_source(source)
        log = source.load_to_score(groups=self.groups)
        if source.has_legacy_rules:  # these would change the fingerprint that the run has stored
            return log
        log = source.with_item_content(log)
        return replace(log, prerequisites=source.prerequisites(log.origin))

    def divide(self, log: ResponseLog) -> LogSplit:
        test_from = None if self.test_from is None else str(self.test_from)
        splits.check_split_settings(log, self.split, test_from)
        if self.horizon > 1:
            log.origin.require_order("task.horizon")
        match self.split:
            case "learner":
                split = LogSplit.of(log)
            case "time":
                split = splits.TimeSplit.at(log, test_from)
            case "item":
                split = splits.ItemSplit.of(log)
            case "row":
                split = splits.RowSplit.of(log)
            case "window":
                split = splits.WindowSplit.every(log, self.split_window)
        if self.train_learners:
            split = split.with_learners(self.train_learners)
        return split if self.validation else split.without_validation()

    def refits(self) -> bool:
        return self.refit

    def nothing_to_score(self) -> str:
        return "There is nothing to score: no held-out answer comes after a learner's first."

    def fit(self, model: TracingModel, split: LogSplit, run: Run) -> TracingPredictor:
        if not (self.validation or run.test):
            raise InputError("task.validation=false with test=false leaves nothing to score.")
        part = split.part(TRAIN)
        if not (part.chosen & (part.position > 0)).any():
            raise InputError(
                "No training learner has two answers, so there is nothing to learn from. "
                "Check that data.columns.learner names the right column."
            )
        codes = Codes.of(part.take(part.chosen).log, learners=split.scores_known_learners)
        train = codes.examples(part.log, part.chosen)
        if content := part.log.item_content:
            codes = replace(codes, item_vectors=fit_item_vectors(content, codes, train))
            train = codes.examples(part.log, part.chosen)
        train = replace(train, by_time=part.start is not None, steps_ahead=self.horizon)
        if (edges := part.log.prerequisites) is not None:
            train = replace(train, graph=partial(self._graph, edges, part))
        columns = list(part.log.frame.columns.drop("session", errors="ignore"))
        part = self._to_score(split.part(VALID))
        valid = self._examples(codes, part) if part.chosen.any() else None

        baseline = ItemAverage()
        baseline.fit(codes, train, None, run)
        fitted_on = examples_fingerprint(train, valid)
        model.fit(codes, train, valid, run)
        return TracingPredictor(
            task=self,
            model=model,
            baseline=baseline,
            codes=codes,
            columns=columns,
            data=split.training_data(),
            fitted_on=fitted_on,
        )

    def _graph(self, edges: pd.DataFrame, part: LogPart) -> SkillGraph:
        log = part.take(part.chosen).log
        return given_graph(edges, log, self.direct_edges, log.origin)

    def _to_score(self, part: LogPart) -> LogPart:
        if self.score_first:
            return part
        is_first = part.position == 0
        if part.hides_chosen:  # a held-out first answer is dropped, or it would become history
            return part.take(~(part.chosen & is_first))
        return part.choosing(part.chosen & ~is_first)

    def _examples(self, codes: Codes, part: LogPart) -> Examples:
        examples = codes.examples(part.log, part.chosen, part.hides_chosen, self.horizon)
        return replace(examples, by_time=part.start is not None)

    def cases(self, predictor: TracingPredictor, part: LogPart) -> Cases | None:
        part = self._to_score(part)
        if not part.chosen.any():
            return None
        log = part.take(part.chosen).log
        rows = pd.DataFrame(
            {
                "learner": _as_text(log.frame["learner"].array),
                "position": part.position[part.chosen],
                "item": _as_text(log.frame["item"].array) if "item" in log.frame else None,
                "skill": _as_text(log.skill_labels()),
                "correct": log.correct.astype(np.int8),
            }
        ).astype({"item": "str"})
        fresh_copy = None
        if self.audit:
            with suppress(RuntimeError, TypeError):  # not every model can be copied
                fresh_copy = deepcopy(predictor.model)
        return Cases(part, self._examples(predictor.codes, part), rows, fresh_copy)

    def score(self, predictor: TracingPredictor, model: TracingModel, cases: Cases) -> Scores:
        labels = cases.examples.labels
        probability = predicted(model, cases.examples.history, cases.examples.questions)
        metrics = binary_metrics(labels, probability)
        # Balanced accuracy is the AUC of the predictions rounded at 0.5, which some call the AUC.
        metrics["balanced_acc"] = auc(labels, probability >= 0.5)
        return Scores(cases.rows.assign(probability=probability), metrics)

    def examine(
        self, predictor: TracingPredictor, cases: Cases, outcome: Outcome, seed: int
    ) -> None:
        model, codes, examples = predictor.model, predictor.codes, cases.examples
        probability = outcome.predictions["probability"].to_numpy()
        add_audit(
            outcome,
            self.audit,
            lambda: audit(model, examples, self.audit, seed, probability, cases.fresh_copy),
        )

        outcome.tables["slices"] = slices(cases.part, examples, probability)
        outcome.panels += probability_panels(examples.labels, probability)
        outcome.panels += slice_panels(outcome.tables["slices"])

        if not cases.part.log.origin.is_ordered:  # so there is no course of mastery to show
            return
        outcome.extra["mastery"] = check_mastery(model, predictor.baseline, codes, cases.part)
        cells = cells_for(model, predictor.baseline, codes, cases.part.log)
        outcome.panels += mastery_panels(cells, codes, cases.part.log)

    def held_out(
        self, predictor: TracingPredictor, source: Source, history: TableLike | None = None
    ) -> tuple[Origin, LogPart]:
        def load(groups: list[str]) -> tuple[ResponseLog, np.ndarray | None]:
            if history is None:
                return log_source(source).load_to_score(predictor.data.plan, groups), None
            return log_file(source).load_after(history, predictor.data.plan, groups)

        try:
            log, is_later = load(self.groups)
        except InputError:
            if not self.groups:
                raise
            log, is_later = load([])
            log.origin.note("The columns of task.groups are not all here, so they give no slices.")
        if predictor.codes.item_vectors:
            log = log_source(source).with_item_content(log)
        if self.horizon > 1:
            log.origin.require_order("task.horizon")
        training = predictor.data
        if self.split == "item" and training.items is None and "item" in log.frame:
            seen = splits.items_seen_in_training(log, predictor.codes.items.names)
            training = replace(training, items=seen)
        if is_later is None:
            return log.origin, splits.unseen_part(log, training)
        return log.origin, splits.unseen_after_history(log, is_later, training)

    def score_on(
        self, predictor: TracingPredictor, source: Source, history: TableLike | None
    ) -> tuple[Origin, Outcome]:
        origin, part = self.held_out(predictor, source, history)
        predictor = predictor.for_log(part.log)
        predictor.warn_of_differences(part.log)
        return origin, self._outcome(predictor, self.cases(predictor, part), seed=0)
