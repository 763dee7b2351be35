"""`data=demo`: a simulated school that needs no download and suits every model."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt

from ktbench.component import Size
from ktbench.data.catalogue import school
from ktbench.data.catalogue.university import simulate_university
from ktbench.data.columns import Choice
from ktbench.data.enrolments.files import TableSource
from ktbench.data.enrolments.sheets import Kind
from ktbench.data.log import BEHAVIOUR
from ktbench.data.logs.assembly import ParsedRows, one_hot
from ktbench.data.logs.source import LogSource
from ktbench.data.origin import Account, Origin
from ktbench.errors import InputError, suggest
from ktbench.io.table import Table


class DemoSchool(LogSource, TableSource):
    learners: Size
    answers: Annotated[int, Field(ge=2, le=10**8)]
    seed: NonNegativeInt
    known_columns: list[str]

    def __post_init__(self) -> None:
        if self.learners * self.answers >= 2**31:
            raise InputError(
                f"data.learners={self.learners} with data.answers={self.answers} each is more than "
                "can be simulated. Keep their product under two billion."
            )

    def rows(self, origin: Origin) -> ParsedRows:
        for name in self.known_columns:
            if name not in BEHAVIOUR:
                raise InputError(
                    f"The demo school has no column '{name}'. {suggest(name, BEHAVIOUR)}"
                )
        if self.known_columns:
            origin.leaks.append("same_row_features")
        frame = school.simulate_answers(self.learners, self.answers, self.seed)
        if self.multi_skill == "repeat":
            seconds = frame[frame["second_skill"] >= 0]
            frame = pd.concat([frame, seconds.assign(skill=seconds["second_skill"])])
            frame = frame.assign(second_skill=-1).reset_index(drop=True)
        names = pd.Index(school.SKILLS)
        first, second = (
            one_hot(frame.pop(column).to_numpy(), len(names))
            for column in ("skill", "second_skill")
        )
        learners = [f"learner-{number:04}" for number in range(1, self.learners + 1)]
        frame["learner"] = pd.Categorical.from_codes(frame["learner"], learners)
        frame["item"] = pd.Categorical.from_codes(frame["item"], school.item_names())
        frame = frame.astype(dict.fromkeys(["correct", *BEHAVIOUR], np.float32))
        return ParsedRows(
            frame, first + second, names, names, Account(len(frame)), tuple(self.known_columns)
        )

    def prerequisites(self, origin: Origin) -> pd.DataFrame | None:
        return super().prerequisites(origin) if self.graph else school.prerequisite_edges()

    def tables(self, columns: Mapping[str, Choice], origin: Origin) -> dict[Kind, Table]:
        return simulate_university(
            self.learners, courses=32, programmes=4, load=4, seed=self.seed, prefix="learner-"
        )
