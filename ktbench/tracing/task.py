"""The tracing task: split by learner, and score every answer but a learner's first, once."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from ktbench.data.log import EXTRA_PREFIX, ResponseLog
from ktbench.data.log_file import log_file
from ktbench.data.origin import Origin
from ktbench.data.source import LogData, Source, log_source
from ktbench.data.splits import TEST, TRAIN, VALID, parts_of, seeded_folds
from ktbench.data.training_data import TrainingData
from ktbench.errors import InputError
from ktbench.runs.metrics import Metrics, binary_metrics
from ktbench.runs.panels import probability_panels
from ktbench.runs.run import Run
from ktbench.runs.task import Outcome, Scoring, Task, frame_source
from ktbench.tracing.audit import audit
from ktbench.tracing.examples import Codes, examples_fingerprint
from ktbench.tracing.mastery import current_mastery, mastery_panels
from ktbench.tracing.model import TracingModel

logger = logging.getLogger(__name__)


class Tracing(Task[LogData, TracingModel]):
    model_kind: ClassVar = TracingModel
    scoring: ClassVar = Scoring("auc", "learner", ("learner", "position", "correct"), "correct")

    split: Literal["learner", "row", "window"]
    split_window: PositiveInt
    validation: bool
    audit: NonNegativeInt

    def read(self, source: Source) -> LogData:
        return log_source(source).load()

    def train(self, data: LogData, model: TracingModel, run: Run) -> Outcome:
        log, part = self._split(data)
        if not self.validation:
            if not run.test:
                raise InputError("task.validation=false with test=false leaves nothing to score.")
            part = np.where(part == VALID, TRAIN, part)
        scored = log.position > 0
        if not (scored & (part == TRAIN)).any():
            raise InputError(
                "No training learner has two answers, so there is nothing to learn from. "
                "Check that data.columns.learner names the right column."
            )
        by_learner = self.split == "learner"
        self.model_ = model
        self.codes_ = Codes.of(log.take(part == TRAIN), learners=self.split == "row")
        self.columns_ = list(log.frame.columns.drop("session", errors="ignore"))
        self.data_ = TrainingData.of(data, None if by_learner else np.diff(data.log.starts) > 0)
        valid = _with_history(log, (part == VALID) & scored)
        valid_examples = self.codes_.examples(*valid) if valid[1].any() else None
        train_examples = self.codes_.examples(*_with_history(log, part == TRAIN))
        self.fitted_on_ = examples_fingerprint(train_examples, valid_examples)
        model.fit(self.codes_, train_examples, valid_examples, run)
        del train_examples  # a large log needs the memory for scoring

        if run.test:
            outcome = self._scored(*_with_history(log, (part == TEST) & scored), run.seed)
            if valid_examples:
                probability = model.predict(valid_examples.history, valid_examples.questions)
                outcome.valid = _metrics(valid_examples.labels, probability)
        else:
            outcome = self._scored(*valid, run.seed)
            outcome.valid, outcome.test = outcome.test, {}
        outcome.leaks += [] if by_learner else [f"{self.split}_split"]
        outcome.tables, outcome.panels = model.tables(), outcome.panels + model.panels()
        return outcome

    def _split(self, data: LogData) -> tuple[ResponseLog, np.ndarray]:
        """The log, and the part that each of its answers is in."""
        log = data.log
        if self.split == "learner":
            return log, data.learner_parts()[log.learner]
        if self.split == "row":
            folds = np.empty(len(log), dtype=np.int8)
            for rows in (log.correct == 0, log.correct == 1):  # stratified
                folds[rows] = seeded_folds(rows.sum(), "right or wrong answers")
            return log, parts_of(folds, data.fold)
        begins = log.position % self.split_window == 0
        number = log.position[begins] // self.split_window + 1
        names = log.learner_names[log.learner[begins]] + " #" + number.astype(str)
        windows = pd.Categorical.from_codes(np.cumsum(begins) - 1, names)
        log = replace(log, frame=log.frame.assign(learner=windows))
        return log, parts_of(seeded_folds(len(names), "windows"), data.fold)[log.learner]

    def _scored(self, log: ResponseLog, chosen: np.ndarray, seed: int) -> Outcome:
        if not chosen.any():
            raise InputError("There is nothing to score: no held-out learner has two answers.")
        examples = self.codes_.examples(log, chosen)
        probability = self.model_.predict(examples.history, examples.questions)
        predictions = pd.DataFrame(
            {
                "learner": log.frame["learner"].astype("str"),
                "position": log.position,
                "item": pd.Series(log.frame.get("item"), log.frame.index).astype("str"),
                "skill": pd.Series(log.skill_labels()).astype("str"),
                "correct": log.correct.astype(np.int8),
            }
        )[chosen].assign(probability=probability)
        outcome = Outcome({}, _metrics(examples.labels, probability), predictions)
        outcome.panels = probability_panels(examples.labels, probability)
        outcome.panels += mastery_panels(self.model_, self.codes_, log)
        outcome.extra["audit"] = None
        if self.audit:
            started = time.perf_counter()
            counts = outcome.extra["audit"] = audit(self.model_, examples, self.audit, seed)
            logger.info(
                "Leak audit: %d answers checked in %.2f s",
                counts["checked"],
                time.perf_counter() - started,
            )
            if counts["moved"]:
                outcome.leaks.append("audit")
                logger.warning(
                    "The leak audit failed: %(moved)d of %(checked)d predictions moved when their own "
                    "or later answers were changed.",
                    counts,
                )
        return outcome

    def _warn_of_differences(self, log: ResponseLog) -> None:
        self.codes_.warn_of_new_ids(log)
        missing = [
            each.removeprefix(EXTRA_PREFIX) for each in self.columns_ if each not in log.frame
        ]
        if missing:
            logger.warning(
                "Training had columns that this log lacks: %s. A model that uses them will do "
                "worse than one trained without them.",
                ", ".join(missing),
            )

    def evaluate(self, source: Source) -> tuple[Origin, Outcome]:
        data = log_source(source).load(self.data_.reading)
        log = self.data_.log_to_evaluate(data)
        self._warn_of_differences(log)
        return data.origin, self._scored(log, log.position > 0, seed=0)

    def outputs(self, source: Source) -> Iterator[tuple[str, pd.DataFrame]]:
        data, given = log_file(source).load_to_forecast(self.data_.reading)
        self._warn_of_differences(data.log)
        probability = self.model_.predict(*self.codes_.encode(data.log))
        if "probability" in given:
            given = given.rename(columns={"probability": "probability (input)"})
        # A dropped row has the index -1, which finds the NaN.
        yield (
            "predictions",
            given.assign(probability=np.append(probability, np.float32("nan"))[data.answer_of_row]),
        )
        yield "mastery", current_mastery(self.model_, self.codes_, data.log)

    def mastery(self, frame: pd.DataFrame, data: dict[str, Any] | None = None) -> pd.DataFrame:
        """The table of mastery.csv for a log in a data frame."""
        read, _ = log_file(frame_source(frame, data)).load_to_forecast(self.data_.reading)
        return current_mastery(self.model_, self.codes_, read.log)


def _metrics(labels: np.ndarray, probability: np.ndarray) -> Metrics:
    metrics = binary_metrics(labels, probability)
    # Balanced accuracy is the AUC of the predictions rounded at 0.5, which some call the AUC.
    return metrics | {"balanced_acc": binary_metrics(labels, (probability >= 0.5) * 1.0)["auc"]}


def _with_history(log: ResponseLog, chosen: np.ndarray) -> tuple[ResponseLog, np.ndarray]:
    """The log of the learners who have a chosen answer, and which of its answers are chosen."""
    has_one = np.bincount(log.learner[chosen], minlength=len(log.learner_names)) > 0
    rows = has_one[log.learner]
    return log.take(rows), chosen[rows]
