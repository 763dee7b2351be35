"""Each student's best courses, with the reasons for them."""

import numpy as np
import pandas as pd

from ktbench.core.model import predicted
from ktbench.courses.attributes import UNSEEN
from ktbench.courses.candidates import COURSE, Candidates
from ktbench.courses.model import CoursesModel
from ktbench.courses.reasons import in_words
from ktbench.data.vocabulary import warn_of_unknown
from ktbench.errors import InputError, listing, warn


def check_attributes(candidates: Candidates, needed: set[int]) -> None:
    """Refuse students who lack a column that the model reads, and warn of values that are new."""
    data = candidates.data
    frames = {"student": data.students, "course": data.courses, "pair": data.rows.iloc[:, 3:]}
    absent: dict[str, list[str]] = {side: [] for side in frames}
    for at in sorted(needed | {COURSE}):
        attribute, frame = candidates.attributes[at], frames[candidates.attributes[at].side]
        if (column := attribute.column_in(frame)) is None:
            absent[attribute.side].append(attribute.column)
            continue
        new = (candidates.side_codes[at][: len(frame)] == UNSEEN) & (frame[column] != "")
        fate = "Their attributes speak for them." if at == COURSE else "They count as no evidence."
        values = pd.Index(frame.loc[new, column].unique())
        warn_of_unknown(f"values of '{attribute.name}'", values, new.sum(), fate)
    if absent["student"]:
        raise InputError(
            f"The students of {data.origin.name} have no column {listing(absent['student'])}, which "
            "the model reads. Add it, with empty cells where it is not known."
        )
    if names := absent["course"] + absent["pair"]:
        warn("The model reads %s, which is not given and so is no evidence.", listing(names))


def recommend(
    model: CoursesModel, candidates: Candidates, top: int, taken: pd.DataFrame | None
) -> pd.DataFrame:
    data = candidates.data
    (student, students), (course, courses) = (
        pd.factorize(frame[key])
        for frame, key in ((data.students, "student"), (data.courses, "course"))
    )
    barred = np.empty(0, dtype=np.int64)
    if taken is not None:
        who, what = students.get_indexer(taken["student"]), courses.get_indexer(taken["course"])
        barred = (who * len(courses) + what)[(who >= 0) & (what >= 0)]
        if not len(barred):
            warn("No course that is listed as taken is on offer to one of these students.")
    parts = []
    for pairs in candidates.chunks():
        probability = predicted(model, pairs)
        free = np.flatnonzero(
            ~np.isin(student[pairs.student] * len(courses) + course[pairs.course], barred)
        )
        order = free[np.lexsort([-probability[free], pairs.student[free]])]
        owner = pairs.student[order]
        rank = np.arange(len(order)) - np.searchsorted(owner, owner) + 1
        best = pairs.take(order[rank <= top])
        table = data.students[["student", "term"]].iloc[best.student]
        parts.append(
            table.assign(
                rank=rank[rank <= top],
                course=data.courses["course"].array[best.course],
                probability=probability[order[rank <= top]],
                reasons=in_words(*model.reasons(best), best, data).array if len(best) else "",
            )
        )
    table = pd.concat(parts, ignore_index=True)
    if len(done := students.difference(table["student"])):
        warn("No course is left to recommend to %s.", listing(done))
    return table if (data.students["term"] != "").any() else table.drop(columns="term")
