"""A table with a row for each learner and columns for each question, read from left to right."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ktbench.data.columns import Choice, plain
from ktbench.data.people import learner_column
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.values import to_numbers
from ktbench.errors import listing, warn
from ktbench.io.table import Table

_MOST_SUMMARIES = 3  # rows, under labels that are not known


@dataclass(frozen=True)
class Question:
    """Its parts are named as the fields of a `Platform` are: "mark", "most", "key" and so on."""

    name: str
    columns: dict[str, str]  # the parts that have a column
    given: dict[str, str] = field(default_factory=dict)  # those that are the same in every row


@dataclass
class _SpreadTable(Table):
    def place(self, row: int) -> str:
        return f"{super().place(row)}, question '{self.frame['item'].iloc[row]}'"


def stack(table: Table, questions: Sequence[Question]) -> pd.DataFrame:
    """(rows × questions, parts) the text of each row's questions in turn, with their `item`."""
    row, question = np.divmod(np.arange(len(table) * len(questions)), len(questions))
    cells = {"item": pd.array([each.name for each in questions], dtype="str").take(question)}
    for part in dict.fromkeys(part for each in questions for part in each.given):
        given = [each.given.get(part, "") for each in questions]
        kind = "category" if part == "text" else "str"  # long texts would fill the memory
        cells[part] = pd.Series(given, dtype="str").astype(kind).array.take(question)
    empty = pd.Series("", table.frame.index, dtype="str")
    for part in dict.fromkeys(part for each in questions for part in each.columns):
        columns = [
            table.text(each.columns[part]) if part in each.columns else empty for each in questions
        ]
        cells[part] = pd.concat(columns).array.take(question * len(table) + row)
    return pd.DataFrame(cells, table.frame.index[row])


def most_earned(cells: pd.DataFrame, settings: ReadingSettings) -> dict[str, float]:
    """Each item's maximum where the table gives none: the most that anyone has earned on it."""
    points = pd.Series(to_numbers(cells["mark"])[0]).groupby(cells["item"].array).max()
    saved = settings.saved.most_earned if settings.saved else {}
    most = points[points > 0].combine(pd.Series(saved, dtype=float), max, fill_value=0)
    return most.to_dict()


def spread(
    name: str,
    table: Table,
    cells: pd.DataFrame,
    settings: ReadingSettings,
    value: str = "points",
    earned: dict[str, float] | None = None,
) -> tuple[Table, Layout]:
    """A row for each of the stacked `cells`, with its mark as `value`.

    `table` has the columns that are no questions, which are put beside each of a row's answers.
    `earned` has the items' maximums, if `cells` has none.
    """
    named = settings.named_columns(table).get("learner")
    learner = learner_column(table, named, may_be_learner=~_may_be_averages(table, cells))
    items = cells["item"].unique().tolist()
    notes = [
        *table.notes,
        f"{table.name} has a column for each of {len(items):,} questions: {listing(items, 6)}.",
    ]
    if others := [column for column in table.columns if column != learner]:
        notes.append(f"These are not questions: {listing(others, 20)}.")
    if learner is None:
        notes.append(
            "No column names the learners, so each row is taken for another one. If one does, say "
            "data.columns.learner=NAME."
        )
        table.frame["learner"] = np.arange(1, len(table) + 1).astype(str)

    if earned is not None:  # where nobody has a point, any maximum makes all wrong
        is_marked = np.isfinite(to_numbers(cells["mark"])[0])
        unearned = [item for item in cells["item"][is_marked].unique() if item not in earned]
        if unearned and not settings.saved:
            warn(
                f"In {table.name}, nobody has a point for {listing(unearned)}, so every answer is "
                "wrong. If that is no question, list the others in data.question_columns=[...]."
            )
        most = {item: f"{earned.get(item, 1):g}" for item in items}
        cells = cells.assign(most=cells["item"].map(most).astype("str"))
    headings = {"item": "item", "mark": value, "most": "out of", "key": "key"}
    headings |= {"response": "option chosen", "text": "wording"}
    headings = {part: heading for part, heading in headings.items() if part in cells}
    roles: dict[str, Choice] = {role: False for role in LOG_COLUMNS.usual if role != "time"}
    roles |= {"learner": learner or "learner", "item": "item", "correct": value}
    if "most" in cells:
        roles["max_score"] = "out of"
    elif "key" in cells:
        roles["key"] = "key"
    for column in table.columns:
        if plain(column) == "attempt" and table.text(column).str.isdigit().all():
            roles["order"] = column
    parts = {"choice": "response", "key": "key", "text": "text"}

    # An average under a label that is not known here still has no learner.
    has_learner = (table.text(learner or "learner") != "").loc[cells.index].to_numpy()
    cells = cells[has_learner]
    frame = table.frame.loc[cells.index]
    frame = frame.rename(columns={heading: f"{heading} (row)" for heading in headings.values()})
    frame = frame.assign(**{heading: cells[part].array for part, heading in headings.items()})
    return _SpreadTable(**vars(replace(table, frame=frame, notes=notes))), Layout(
        name,
        roles,
        questions=items,
        most_earned=earned or {},
        details={detail: headings[part] for detail, part in parts.items() if part in headings},
        reshaped=True,
        by_attempt=True,
        is_one_quiz=True,
        distinct=True,
        numbered=learner is None,
        dropped={"with no learner": int((~has_learner).sum())},
    )


def _may_be_averages(table: Table, cells: pd.DataFrame) -> pd.Series:
    """(rows,) those near the foot that have a mark which no row further up has."""
    foot = table.frame.index[-_MOST_SUMMARIES:]
    is_in_foot = cells.index.isin(foot)
    is_new = ~cells["mark"][is_in_foot].isin(
        ["", "-", "0", "1", *cells["mark"][~is_in_foot].unique()]
    )
    return is_new.groupby(level=0).any().reindex(table.frame.index, fill_value=False)
