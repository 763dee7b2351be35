"""Columns such as gender and age: finding them, and how a model does for each of their groups."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from ktbench.courses.attributes import UNSEEN, Attribute
from ktbench.courses.candidates import Candidates
from ktbench.courses.metrics import Ranking
from ktbench.data.columns import plain
from ktbench.errors import InputError, listing, suggest
from ktbench.evaluation.metrics import binary_metrics
from ktbench.evaluation.panels import Panel

# Whole words, so that "language" and "Essex" are not taken for age and sex.
_PROTECTED = re.compile(
    r"\b(gender\w*|sex|sexual\w*|female|male|age|aged|age(band|group|range)|\w*birth\w*|born|dob"
    r"|race|racial|ethnic\w*|minority|indigenous|caste|nationality|citizen\w*|\w*migra(nt|tion)"
    r"|relig\w*|faith|disab\w*|special needs?|marital\w*|married|pregnan\w*|veteran"
    r"|imd|depriv\w*|income|socio ?economic|ses|fsm|free (school )?(meals?|lunch))\b"
)
_FEWEST_STUDENTS = 20  # in a group, for its metrics to be given
_METRICS = ["auc", "log_loss", "recall@1", "recall@3"]


def looks_protected(column: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", column)
    return bool(_PROTECTED.search(words.casefold()))


def protected_among(attributes: list[Attribute], named: list[str] | None = None) -> list[Attribute]:
    """The attributes of students and pairs that are `named`, or else that look protected."""
    personal = [each for each in attributes if each.side != "course"]
    if named is None:
        return [each for each in personal if looks_protected(each.column)]
    return [each for each in personal if plain(each.column) in map(plain, named)]


def check_named(named: list[str] | None, columns: list[str]) -> None:
    for name in named or []:
        if plain(name) not in map(plain, columns):
            raise InputError(
                f"task.protected_columns: students have no column '{name}'. {suggest(name, columns)}"
            )


def warning(used: Iterable[Attribute]) -> str:
    return (
        f"The model uses columns that look protected: {listing([each.column for each in used])}. "
        "Students who differ only in these can be recommended different courses. To leave them out, "
        "train with task.use_protected=false."
    )


def by_group(
    cases: Candidates, protected: list[Attribute], probabilities: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """The table of by_group.csv. `probabilities` has those "with" the columns, "without", or both."""
    student = cases.owners
    enrolled = np.zeros(len(cases), dtype=bool)
    enrolled[cases.positives] = True
    groups = [("all", "all", np.ones(len(cases), dtype=bool))]
    for attribute in (each for each in protected if each.side == "student"):
        codes = attribute.encode(cases.data.students)[student]
        present = np.flatnonzero(np.bincount(codes[codes != UNSEEN]))
        for code in present[attribute.values[present].argsort()]:
            groups.append((attribute.column, attribute.label(code), codes == code))
    rows = []
    for by, value, own in groups:
        count = len(pd.unique(cases.people[student[own]]))
        for name, probability in probabilities.items():
            row = {"by": by, "value": value, "students": count, "protected": name}
            if count >= _FEWEST_STUDENTS:
                ranking = Ranking(student[own], enrolled[own], probability[own])
                row |= (
                    binary_metrics(enrolled[own], probability[own]) | ranking.at(1) | ranking.at(3)
                )
            rows.append(row)
    table = pd.DataFrame(rows, columns=["by", "value", "students", "protected", *_METRICS])
    return table.astype(dict.fromkeys(_METRICS, float))


def group_panel(table: pd.DataFrame) -> Panel:
    versions = dict(list(table.groupby("protected")))
    shown = table.drop_duplicates(["by", "value"])[["by", "value", "students"]]
    for metric, title in (("auc", "AUC"), ("recall@1", "recall@1")):
        for name, rows in versions.items():
            shown[f"{title} {name}"] = rows[metric].to_numpy()
    caption = "This model uses none of the protected columns."
    if len(versions) == 2:
        caption = (
            "This model is “with”. “Without” is a second fit, with the protected columns blank."
        )
    elif "with" in versions:
        caption = "This model uses protected columns."
    caption += (
        f" A group of under {_FEWEST_STUDENTS} students is too small to judge. "
        "tables/by_group.csv has more metrics."
    )
    return Panel("table", "Results by group, with and without protected columns", shown, caption)
