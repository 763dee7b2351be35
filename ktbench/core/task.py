"""What every task implements, and the steps of a run: split, fit, validate, test."""

import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from ktbench.component import Component
from ktbench.core.model import Model
from ktbench.core.predictor import Predictor
from ktbench.core.run import Run
from ktbench.data.folds import EACH_ITS_OWN, TEST, VALID
from ktbench.data.origin import Origin
from ktbench.data.source import Source
from ktbench.data.splits import Split
from ktbench.errors import InputError
from ktbench.evaluation.intervals import Scoring
from ktbench.evaluation.outcome import Outcome, Scores
from ktbench.io.reader import TableLike


class HasOrigin(Protocol):
    @property
    def origin(self) -> Origin: ...


Data = TypeVar("Data", bound=HasOrigin)  # what a source gives
Part = TypeVar("Part")  # what a split hands out
Cases = TypeVar("Cases")  # a part, in the form that a model is scored on
P = TypeVar("P", bound=Predictor)


class Task(Component, ABC, Generic[Data, Part, Cases, P]):
    """Turns data into cases, and scores predictions. It holds settings, and nothing fitted."""

    model_kind: ClassVar[type[Model]]
    scoring: ClassVar[Scoring]
    file_layout: ClassVar[str] = "file"  # the `data=` that reads a user's own table

    @abstractmethod
    def read(self, source: Source) -> Data:
        """Read the tables that this task needs, or say why the source does not suit."""

    @abstractmethod
    def divide(self, data: Data) -> Split[Part]:
        """Say what trains, validates and tests."""

    @abstractmethod
    def fit(self, model: Any, split: Any, run: Run) -> P:
        """Fit the model and the baseline, from the training and validation parts alone."""

    @abstractmethod
    def cases(self, predictor: P, part: Part) -> Cases | None:
        """What there is to score in a part, or None if there is nothing."""

    @abstractmethod
    def score(self, predictor: P, model: Any, cases: Cases) -> Scores:
        """Score the predictor's model, or its baseline."""

    @abstractmethod
    def examine(self, predictor: P, cases: Cases, outcome: Outcome, seed: int) -> None:
        """Add the audit, and the task's own tables and panels, to the outcome."""

    @abstractmethod
    def held_out(self, predictor: P, source: Source) -> tuple[Origin, Part]:
        """The part of other labelled data that a fitted model may fairly be scored on."""

    def refits(self) -> bool:
        """Whether to fit again on the validation part too, with what the first fit chose."""
        return False

    def nothing_to_score(self) -> str:
        return "There is nothing to score in the held-out data."

    def train(self, data: Data, model: Any, run: Run) -> Outcome:
        split = self.divide(data)
        will_refit = self.refits() and run.test
        # The model that was given must be the one that is fitted last.
        predictor = self.fit(model.unfitted_copy() if will_refit else model, split, run)

        valid = self.cases(predictor, split.part(VALID))
        if run.test:
            scores = None if valid is None else self.score(predictor, predictor.model, valid)
            del valid  # a large log needs the memory, and only its labels are read again
            if scores is not None and self.scoring.label:
                labelled = scores.predictions[[self.scoring.label, "probability"]]
                scores = replace(scores, predictions=labelled)
            if will_refit:
                both = split.without_validation()
                predictor = self.fit(model, both, replace(run, refitting=True))
            outcome = self._outcome(predictor, self.cases(predictor, split.part(TEST)), run.seed)
            if scores is not None:
                outcome.valid, outcome.valid_predictions = scores.metrics, scores.predictions
        else:
            outcome = self._outcome(predictor, valid, run.seed)
            outcome.valid, outcome.test = outcome.test, {}

        outcome.leaks += split.leaks
        outcome.tables |= model.tables()
        outcome.panels += model.panels()
        outcome.has_other_folds, outcome.predictor = split.fold_groups == EACH_ITS_OWN, predictor
        return outcome

    def score_on(
        self, predictor: P, source: Source, history: TableLike | None
    ) -> tuple[Origin, Outcome]:
        """Score a fitted model on other labelled data, as `test`."""
        if history is not None:
            raise InputError("history= is for a tracing model. Leave it out.")
        origin, part = self.held_out(predictor, source)
        return origin, self._outcome(predictor, self.cases(predictor, part), seed=0)

    def _outcome(self, predictor: P, cases: Cases | None, seed: int) -> Outcome:
        if cases is None:
            raise InputError(self.nothing_to_score())
        scores = self.score(predictor, predictor.model, cases)
        outcome = Outcome({}, scores.metrics, scores.predictions)
        outcome.headline_shifts = scores.headline_shifts
        if predictor.baseline is not None:
            started = time.perf_counter()
            outcome.baseline = self.score(predictor, predictor.baseline, cases)
            outcome.seconds["baseline"] = round(time.perf_counter() - started, 3)
        self.examine(predictor, cases, outcome, seed)
        return outcome
