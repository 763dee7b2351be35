"""`live` (ours): a filter, running summaries and a pretrained head, in one pass over the answers."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array
from scipy.special import expit

from ktbench.component import Range, Rate, SearchRanges, SizeOrZero, Weight
from ktbench.core.run import Run
from ktbench.live.correction import Correction
from ktbench.live.hash_table import HashTable, table_of, used_rows
from ktbench.live.head import BATCH, Head
from ktbench.live.shared import pack_cells, unpack_cells
from ktbench.live.standing import mastery_columns
from ktbench.live.summaries import CASE, NO_REVIEW, SUMMARIES, WIDE
from ktbench.live.tracker import Tracker
from ktbench.tracing.examples import Codes, Examples, History, Questions
from ktbench.tracing.model import TracingModel
from ktbench.tracing.schedule import (
    Schedule,
    in_time_order,
    run_schedule,
    run_with_fixed_cells,
    shuffled_learners,
    standings,
    training_tracker,
    with_new_items,
)


class Live(TracingModel):
    """Fitting is one pass that fills the shared cells, after which the head is adapted.

    A training answer's summaries come from earlier answers only, so they need no cross-fitting.
    """

    passes: SizeOrZero = 5
    lr: Rate = 0.008
    weight_decay: Weight = 0.3
    fewest_answers: PositiveInt = 2000
    most_answers: PositiveInt = 400_000
    forgetting: bool = True

    search_ranges: ClassVar[SearchRanges] = {
        "passes": [2, 5, 10],
        "lr": Range(0.001, 0.03, log=True),
        "weight_decay": Range(0.03, 3.0, log=True),
    }

    def fit(self, codes: Codes, train: Examples, valid: Examples | None, run: Run) -> None:
        history, questions = train.history, train.questions
        self.ahead_ = train.steps_ahead > 1
        self.trained_until_: float | None = None
        self.drills_ = set(codes.items.names) == set(codes.skills.names)
        self.item_skills_ = _skills_of_items(history, len(codes.items))
        schedules: Iterable[Schedule]
        if train.by_time and "time" in history.columns:
            self.trained_until_ = float(history.columns["time"].max())
            schedule = in_time_order(history, questions, self.ahead_)
            schedule.steps["teaches"] = True
            schedules = [schedule]
        else:
            schedules = shuffled_learners(history, questions, run.seed)

        # The head learns from the last questions, whose cells are most like those it will meet.
        count = min(len(questions), self.most_answers)
        summaries, correct = np.empty((count, WIDE), np.float32), np.empty(count, np.float32)
        tracker, skipped, filled = training_tracker(history), len(questions) - count, 0
        for schedule in schedules:
            steps = schedule.steps
            early = np.flatnonzero(steps["asked"])[:skipped]
            steps["asked"][early], skipped = False, skipped - len(early)
            labels = train.labels[schedule.asked[len(early) :]]
            correct[filled : filled + len(labels)] = labels
            tracker.forget_learners()
            for block in tracker.run(steps, schedule.skills, WIDE):
                summaries[filled : filled + len(block)] = block
                filled += len(block)
        self.cells_ = tracker.state.cells
        used_rows(self.cells_)["moment"] = np.nan  # so that later questions read all of training

        self.head_, updates = Head.pretrained(), 0
        if count >= self.fewest_answers:
            updates = self.passes * count // BATCH
        if updates:
            given = summaries[:, :SUMMARIES]
            head = self.head_.rescaled(given[:: 1 + count // 50_000])
            self.head_ = head.trained(given, correct, updates, self.lr, self.weight_decay, run.seed)
        self.correction_: Correction | None = None
        if self.forgetting:
            is_review = summaries[:, CASE] != NO_REVIEW
            reviews = summaries[is_review]
            self.correction_ = Correction.fit(
                self.head_.logits(reviews), reviews, correct[is_review]
            )
        run.write_history([{"updates": updates, "answers": count}])

    def predict(self, history: History, questions: Questions) -> np.ndarray:
        probability = np.empty(len(questions), np.float32)
        if self.trained_until_ is not None and "time" in history.columns:
            # The cells already hold the training period. A copy of them learns from later answers.
            schedule = in_time_order(history, questions, self.ahead_, self.trained_until_)
            rows = used_rows(with_new_items(self.cells_, history, questions))
            cells = table_of(rows, spare=len(rows))
            blocks = run_schedule(Tracker(cells), schedule, WIDE)
        else:
            blocks = run_with_fixed_cells(self.cells_, history, questions, WIDE)
        for asked, summaries in blocks:
            probability[asked] = self.head_.predict(summaries)
            reviews = summaries[:, CASE] != NO_REVIEW
            if self.correction_ and reviews.any():
                logits = self.head_.logits(summaries[reviews])
                logits = self.correction_.corrected(logits, summaries[reviews])
                probability[asked[reviews]] = expit(logits)
        return probability

    def mastery_of(self, history: History, questions: Questions) -> dict[str, np.ndarray]:
        """From fixed cells, so that only a learner's own answers can move their mastery."""
        return mastery_columns(standings(self.cells_, history, questions, self.drills_))

    def counts_repeats(self) -> bool:
        return self.drills_

    def filter_cells(self) -> HashTable:
        return self.cells_

    def learns_from_classmates(self) -> bool:
        return self.trained_until_ is not None

    def fitted(self) -> dict[str, Any]:
        fitted = super().fitted()
        if "cells_" in fitted:
            fitted["cells_"] = pack_cells(self.cells_)
        return fitted

    def restore(self, fitted: dict[str, Any]) -> None:
        super().restore(fitted)
        if "cells_" in fitted:
            self.cells_ = unpack_cells(fitted["cells_"])


def _skills_of_items(history: History, items: int) -> csr_array:
    """(items, skills) from one answer to each, for a roster that is asked about an item alone."""
    row = np.zeros(items, np.int64)
    row[history.item] = np.arange(len(history))
    return history.skills[row]
