"""The layout with a row for each answer or option. Nested events have it too, once flattened."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ktbench.data.columns import Choice, plain
from ktbench.data.people import learner_column
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.platforms.platform import Platform
from ktbench.data.roles import LOG_COLUMNS
from ktbench.io.table import Table

_ROLES = {"mark": "correct", "most": "max_score"} | {
    role: role for role in ("learner", "item", "time", "duration")
}
_DETAILS = {"response": "choice", "key": "key", "text": "text"}


@dataclass(frozen=True, kw_only=True)
class AnswerRows(Platform):
    """Headings are written out, with a nested field as "event.grade". Case and spaces do not count."""

    # Beside those of any platform: learner, time, duration, attempt, section, and `chosen`, which
    # says whether a row's option was picked.
    parts: dict[str, str]
    needs: tuple[str, ...]  # the parts that show an export to be this platform's
    answers_have: dict[str, str] = field(default_factory=dict)  # by heading, a pattern
    points: tuple[str, str] | None = None  # a mark and its maximum, for use with a threshold
    is_one_quiz: bool = True  # so its questions' numbers mean nothing in another file

    def __call__(self, table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
        by_name = {plain(column): column for column in reversed(table.columns)}
        headings = dict(self.parts)
        if self.points and _has_threshold(settings, self.points[0]):
            headings |= dict(zip(("mark", "most"), self.points, strict=True))
        columns = {
            part: by_name[plain(name)] for part, name in headings.items() if plain(name) in by_name
        }
        if not columns.keys() >= set(self.needs):
            return None

        table = replace(table, frame=table.frame.copy(deep=False))
        named = settings.named_columns(table).get("learner")
        if self.is_one_quiz and (named or "learner" not in columns) and named is not False:
            learner = learner_column(table, named)
            if learner is None:
                raise LOG_COLUMNS.missing(table, "learner")
            columns["learner"] = learner

        is_answer = np.ones(len(table), dtype=bool)
        for heading, pattern in self.answers_have.items():
            if column := by_name.get(plain(heading)):
                is_answer &= table.text(column).str.fullmatch(pattern, case=False).to_numpy()
        dropped = {"of another kind than answers": int((~is_answer).sum())}
        table = replace(table, frame=table.frame[is_answer])
        cells = pd.DataFrame({part: table.text(name).array for part, name in columns.items()})
        keys = [
            np.zeros(len(cells)),
            *(cells[part] for part in cells.filter(["learner", "attempt"])),
        ]
        attempt = cells.groupby(keys).ngroup()
        if "section" in cells and (cells.groupby("item")["section"].nunique() > 1).any():
            cells["item"] = (cells["section"] + "." + cells["item"]).str.removeprefix(".")
        if "chosen" in cells:
            cells = _one_row_each(table, columns, cells, attempt)
            dropped["further options of one answer"] = len(table) - len(cells)
        cells["mark"] = self.marks(cells)
        if "response" in cells:
            cells["response"] = cells["response"].mask(self.is_skipped(cells), "")
        cells["item"] = self.items(cells, attempt.to_numpy()[cells.index], settings)

        changed = {
            columns[part]: cells[part].array for part in cells.filter(["item", "mark", "response"])
        }
        frame = table.frame.iloc[cells.index].assign(**changed)
        roles: dict[str, Choice] = {"key": False, "max_score": False}
        roles |= {role: columns[part] for part, role in _ROLES.items() if part in columns}
        if plain(str(settings.columns.get("correct") or columns["mark"])) != plain(columns["mark"]):
            del roles["max_score"]  # the user has chosen other marks
        return replace(table, frame=frame), Layout(
            self.name,
            roles,
            questions=cells["item"].unique().tolist() if self.is_one_quiz else [],
            details={detail: columns[part] for part, detail in _DETAILS.items() if part in columns},
            reshaped=True,
            is_one_quiz=self.is_one_quiz,
            distinct=self.is_one_quiz,
            dropped=dropped,
        )


def _has_threshold(settings: ReadingSettings, points: str) -> bool:
    saved = settings.saved_columns.get("correct")
    return settings.threshold is not None or plain(str(saved)) == plain(points)


def _one_row_each(
    table: Table, columns: dict[str, str], cells: pd.DataFrame, attempt: pd.Series
) -> pd.DataFrame:
    """The first row of each answer, with the options that were picked as its response."""
    answer = cells.groupby([attempt, "item"], sort=False).ngroup()
    if (differs := cells["mark"] != cells["mark"].groupby(answer).transform("first")).any():
        table.reject(
            columns["mark"],
            differs,
            "differs from the row above, which is for the same answer. Export the file again.",
        )
    chosen = cells["chosen"].str.lower()
    is_option = chosen.isin(["checked", "unchecked"])
    # In a question with no options, the same column has what was typed or matched.
    given = cells["response"].where(is_option, cells["chosen"].replace("", None))
    given = given.fillna(cells["response"])[chosen != "unchecked"]
    responses = (given[given != ""] + "; ").groupby(answer).sum().str.removesuffix("; ")
    first = cells[~answer.duplicated()]
    return first.assign(response=answer[first.index].map(responses).fillna("").astype("str"))
