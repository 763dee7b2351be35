"""A fitted tracing model, ready for new answers and questions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from ktbench.core.model import predicted
from ktbench.core.predictor import Predictor, Settings, frame_source
from ktbench.data.log import EXTRA_PREFIX, ResponseLog
from ktbench.data.log_file import log_file
from ktbench.data.source import Source
from ktbench.data.training_data import TrainingData
from ktbench.errors import InputError, warn
from ktbench.io.reader import TableLike
from ktbench.tracing.examples import Codes
from ktbench.tracing.mastery import cells_for, current_mastery
from ktbench.tracing.model import TracingModel


@dataclass(kw_only=True, eq=False, repr=False)
class TracingPredictor(Predictor):
    main_name: ClassVar = "predictions"

    model: TracingModel
    baseline: TracingModel | None = None
    codes: Codes
    columns: list[str]  # of the training log
    data: TrainingData
    fitted_on: str  # the fingerprint of the training and validation examples

    def predict(
        self, frame: TableLike, data: Settings | None = None, history: TableLike | None = None
    ) -> pd.DataFrame:
        """The rows of `frame`, each with the `probability` of a right answer given the earlier ones.

        A row with no answer is a question to forecast. Earlier answers may also come in `history`.
        `data` holds any `data.*` settings, as in `data={"columns": {"learner": "pupil"}}`.
        """
        return self.main_table(frame, data, history=history)

    def mastery(
        self, frame: TableLike, data: Settings | None = None, skills: Literal["all", "met"] = "all"
    ) -> pd.DataFrame:
        """Each learner's chance of a right answer on each skill, after their last answer in `frame`.

        `skills="met"` keeps to the skills that the learner has answered on.
        """
        if skills not in ("all", "met"):
            raise InputError(f"skills={skills} is not allowed: it should be 'all' or 'met'.")
        log, _ = log_file(frame_source(frame, data)).load_to_forecast(self.data.plan)
        return self._mastery(log, skills == "met")

    def outputs(
        self,
        source: Source,
        *,
        mastery: Literal["all", "met", "none"] | bool = "all",
        history: TableLike | None = None,
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        log, given = log_file(source).load_to_forecast(self.data.plan, history)
        if self.codes.item_vectors:
            log = log_file(source).with_item_content(log, to_score=False)
        informed = self.for_log(log)
        informed.warn_of_differences(log)
        probability = predicted(self.model, *informed.codes.encode(log))
        given = given.rename(columns={"probability": "probability (input)"})
        # A row that was dropped has the index -1, and so gets the NaN at the end.
        of_row = np.append(probability, np.float32("nan"))[log.answer_of_row]
        yield "predictions", given.assign(probability=of_row)
        if mastery not in ("none", False):
            yield "mastery", self._mastery(log, mastery == "met")

    def output_names(self, options: Mapping[str, Any]) -> list[str]:
        skips_mastery = options.get("mastery") in ("none", False)
        return ["predictions"] if skips_mastery else ["predictions", "mastery"]

    def for_log(self, log: ResponseLog) -> Self:
        """A copy that knows the new items which this log describes."""
        return replace(self, codes=self.codes.with_items_of(log))

    def _mastery(self, log: ResponseLog, only_met: bool) -> pd.DataFrame:
        cells = cells_for(self.model, self.baseline, self.codes, log)
        return current_mastery(self.model, cells, self.codes, log, only_met)

    def warn_of_differences(self, log: ResponseLog) -> None:
        self.codes.warn_of_new_ids(log)
        missing = [
            each.removeprefix(EXTRA_PREFIX) for each in self.columns if each not in log.frame
        ]
        if missing:
            warn(
                "Training had columns that this log lacks: %s. A model that uses them will do "
                "worse than one trained without them.",
                ", ".join(missing),
            )
