"""Scoring probabilities as decisions and as rankings, over all students and by protected group."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ktbench.courses.attributes import UNSEEN, Attribute
from ktbench.courses.candidates import Candidates
from ktbench.evaluation.metrics import Metrics, binary_metrics
from ktbench.evaluation.panels import Panel
from ktbench.evaluation.ranking import Ranking, flag_metrics

TOP = (1, 3, 5, 10)
_MIN_STUDENTS = 20  # in a group, for its metrics to be given
_GROUP_METRICS = ["auc", "log_loss", "recall@1", "recall@3"]


def course_metrics(enrolled: np.ndarray, probability: np.ndarray, ranking: Ranking) -> Metrics:
    metrics = binary_metrics(enrolled, probability) | flag_metrics(enrolled, probability >= 0.5)
    for top in TOP:
        metrics |= ranking.at(top)
    return metrics


def by_group(
    cases: Candidates, protected: list[Attribute], probabilities: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """The table of by_group.csv. The keys of `probabilities` are "with", "without", or both."""
    student, enrolled = cases.student, cases.enrolled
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
            if count >= _MIN_STUDENTS:
                ranking = Ranking(student[own], enrolled[own], probability[own])
                row |= course_metrics(enrolled[own], probability[own], ranking)
            rows.append(row)
    table = pd.DataFrame(rows, columns=["by", "value", "students", "protected", *_GROUP_METRICS])
    return table.astype(dict.fromkeys(_GROUP_METRICS, float))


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
        f" A group of under {_MIN_STUDENTS} students is too small to judge. "
        "tables/by_group.csv has more metrics."
    )
    return Panel("table", "Results by group, with and without protected columns", shown, caption)
