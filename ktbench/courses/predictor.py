"""A fitted courses model, ready for new students."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from ktbench.core.predictor import Predictor, Settings, Table
from ktbench.courses.attributes import Attribute
from ktbench.courses.candidates import Candidates
from ktbench.courses.model import CoursesModel
from ktbench.courses.newcomers import Newcomers
from ktbench.courses.protected import protected_among, warning
from ktbench.courses.recommending import check_attributes, recommend
from ktbench.data.source import Source
from ktbench.errors import InputError, warn
from ktbench.io.reader import TableLike


@dataclass(kw_only=True, eq=False, repr=False)
class CoursesPredictor(Predictor):
    main_name: ClassVar = "recommendations"

    model: CoursesModel
    baseline: CoursesModel | None = None
    rivals: dict[str, CoursesModel]  # the models of task.baselines, whose recall the report shows
    attributes: list[Attribute]
    catalogue: pd.DataFrame  # the courses of training, the most attended first
    reading: dict[str, Any]  # how the training tables were read
    fingerprint: str  # of those tables
    seen: np.ndarray  # a hash of each student who was trained or validated on
    protected: list[Attribute] | None = None  # used or not; if None, those that look protected
    without_protected: CoursesModel | None = None  # a second fit, to compare the model with

    def protected_attributes(self) -> list[Attribute]:
        return protected_among(self.attributes) if self.protected is None else self.protected

    def protected_in_use(self) -> list[Attribute]:
        used = {self.attributes[at].name for at in self.model.uses()}
        return [each for each in self.protected_attributes() if each.name in used]

    def predict(
        self,
        frame: Table,
        data: Settings | None = None,
        top: int = 10,
        taken: Table | None = None,
        courses: Table | None = None,
    ) -> pd.DataFrame:
        """The table of recommendations.csv: the `top` courses for each student of `frame`.

        `taken` lists each student's courses to leave out, and `courses` those on offer.
        `data` holds any `data.*` settings, as in `data={"columns": {"student": "pupil"}}`.
        """
        return self.main_table(frame, data, top=top, taken=taken, courses=courses)

    def outputs(
        self,
        source: Source,
        *,
        top: PositiveInt = 10,
        taken: TableLike | None = None,
        courses: TableLike | None = None,
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        if top < 1:
            raise InputError(f"top={top} is not allowed: it should be at least 1.")
        newcomers = Newcomers(source, self.reading, self.catalogue)
        candidates = Candidates.of(newcomers.read(courses), self.attributes)
        check_attributes(candidates, self.model.needs())
        if used := self.protected_in_use():
            warn(warning(used))
        barred = None if taken is None else newcomers.taken(taken)
        yield "recommendations", recommend(self.model, candidates, top, barred)
