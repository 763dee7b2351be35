"""The layout with a group of columns for each question."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ktbench.data.answers import UNMARKED, comparable
from ktbench.data.columns import plain
from ktbench.data.people import is_personal
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.platforms.platform import Platform, points_of
from ktbench.data.platforms.summaries import without_summaries
from ktbench.data.platforms.totals import Sheet, is_prose
from ktbench.data.platforms.wide import Question, most_earned, spread, stack
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.values import MISSING_WORDS, to_numbers
from ktbench.errors import InputError
from ktbench.io.table import Table


class Beside(NamedTuple):
    """A column that is known by its distance from the mark's."""

    offset: int
    heading: str = ".*"


@dataclass(frozen=True, kw_only=True)
class ColumnGroups(Platform):
    """Headings are patterns, in any letter case and with any spaces.

    The columns of one question have the same `(?P<id>...)`, or lie `Beside` its mark. A heading may
    also hold the question's `(?P<text>...)` or its `(?P<most>...)`. With no maximum in a heading,
    a column or the cells, it is the most that anyone earned.
    """

    parts: dict[str, str | Beside]  # with no "mark", the "response" is marked by its "key"
    needs: tuple[str, ...] = ()  # the parts without which a column is no question
    mark_cells: str | None = None  # what most marks look like, where headings leave that open
    total: str | None = None  # the heading of each row's sum, scaled to any `(?P<most>...)` in it
    wrong_count: str | None = None  # that of the number wrong, which leaves out unmarked answers
    counter: str | None = None  # the heading of a first column that numbers the rows, and is no id
    versions: tuple[str, ...] = ()  # columns that tell apart quizzes with the same numbers

    def __call__(self, table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
        groups = [] if settings.columns.get("correct") else self._groups(table)
        chosen = _chosen(groups, settings)
        if not chosen or not self._is_own(table, groups, settings):
            return None
        table = without_summaries(replace(table, frame=table.plain()))
        kept = [at for at in chosen if _is_for_points(table, groups[at])]
        if not kept:
            return None
        for at, name in zip(kept, _distinct([chosen[at] for at in kept]), strict=True):
            groups[at] = replace(groups[at], name=name)
        is_question = np.isin(np.arange(len(groups)), kept)

        cells = stack(table, groups)  # all of them, as all count towards a total
        if "id" in cells:  # it is empty for a question that was not drawn for this learner
            ids = cells["id"].replace("", None).groupby(cells["item"].array).transform("first")
            cells["item"] = cells["id"].where(cells["id"] != "", ids.fillna(cells["item"]))
        is_keyed = "mark" not in cells
        if is_keyed:
            cells["mark"] = self._by_key(table, groups, cells)
            del cells["response"]
        else:
            cells["mark"] = self._by_points(table, groups, cells, is_question)
        cells = cells[np.tile(is_question, len(table))]
        cells["item"] = self.items(cells, cells.index.to_numpy(), settings)
        cells["item"] = self._with_version(table, cells["item"], settings)
        used = [
            column
            for each, counts in zip(groups, is_question, strict=True)
            for part, column in each.columns.items()
            if counts or part != "response"  # "Your name" stays
        ]
        first = table.columns[0]
        if plain(first) == self.counter and not settings.named_columns(table).get("learner"):
            used.append(first)
        table = replace(table, frame=table.frame.drop(columns=list(set(used))))
        if is_keyed:
            return spread(self.name, table, cells, settings, "response")
        if "most" in cells or cells["mark"].str.contains("/").any():
            if _is_in_points(settings) and "most" in cells and cells["most"].nunique() == 1:
                cells = cells.drop(columns=["most", "key"], errors="ignore")
            return spread(self.name, table, cells, settings)
        return spread(self.name, table, cells, settings, earned=most_earned(cells, settings))

    def _groups(self, table: Table) -> list[Question]:
        """Every field of the quiz, with those that are for no points."""
        first = "mark" if "mark" in self.parts else "response"
        anchors = _matches(table, self.parts[first])
        if self.mark_cells:
            anchors = [each for each in anchors if _mostly(table, each[0], self.mark_cells)]
        if not anchors:
            return []
        taken = {column for column, _ in anchors}
        by_id = {
            part: _by_id([each for each in _matches(table, pattern) if each[0] not in taken])
            for part, pattern in self.parts.items()
            if part != first and isinstance(pattern, str)
        }
        groups: list[Question] = []
        for number, (key, anchor) in enumerate(_by_id(anchors).items()):
            found: dict[str, Found | None] = {first: anchor}
            for part, columns in by_id.items():  # a heading with no id is known by its turn
                found[part] = columns.get(key) or columns.get(("", number))
            at = table.columns.index(anchor[0])
            for part, beside in self.parts.items():
                if isinstance(beside, Beside) and 0 <= at + beside.offset < len(table.columns):
                    column = table.columns[at + beside.offset]
                    match = _match(table, column, beside.heading)
                    found[part] = (column, match) if match else None
            parts = {part: each for part, each in found.items() if each}
            if parts.keys() >= set(self.needs):
                given: dict[str, str] = {}
                for _, match in parts.values():
                    given = {k: v.strip() for k, v in match.groupdict().items() if v} | given
                name = given.pop("id", str(len(groups) + 1))
                groups.append(Question(name, {part: parts[part][0] for part in parts}, given))
        return groups

    def _is_own(self, table: Table, groups: list[Question], settings: ReadingSettings) -> bool:
        """One heading such as "Week 1 / 2" is no quiz, and nor are responses that nothing marks."""
        used = {column for each in groups for column in each.columns.values()}
        roles = {LOG_COLUMNS.role_of(column) for column in table.columns if column not in used}
        if "item" in roles or {"skill", "correct"} <= roles:  # it has a row for each answer
            return False
        has_total = self._total(table, groups) is not None
        if "mark" in self.parts:
            return len(groups) > 1 or has_total or len(groups[0].columns) > 1
        if all("key" in each.columns for each in groups):
            return True
        items = settings.item_table
        if has_total and (items is None or "key" not in items):
            raise InputError(
                f"{table.name} has the responses, but neither their marks nor the right answers. "
                "Download the report of grades, or this one with the right answers shown."
            )
        return False

    def _total(self, table: Table, groups: list[Question]) -> tuple[str, str | None] | None:
        """The column of totals, and the maximum in its heading."""
        used = {column for each in groups for column in each.columns.values()}
        for column, match in _matches(table, self.total) if self.total else []:
            if column not in used:
                return column, match.groupdict().get("most")
        return None

    def _by_points(
        self, table: Table, groups: list[Question], cells: pd.DataFrame, is_question: np.ndarray
    ) -> pd.Series:
        marks = self.marks(cells)
        shape = (len(table), len(groups))
        if "response" not in cells:
            responses = np.full(shape, "", dtype=object)
        else:
            cells["response"] = cells["response"].mask(self.is_skipped(cells), "")
            responses = cells["response"].to_numpy(dtype=object).reshape(shape)
        points = points_of(cells["mark"]).reshape(shape)
        sheet = Sheet(table, [each.name for each in groups], points)
        counts = _matches(table, self.wrong_count) if self.wrong_count else []
        wrong_count = counts[0][0] if counts else None
        if total := self._total(table, groups):
            most = [each.given.get("most", "") for each in groups]
            sheet.check_sum(*total, to_numbers(pd.Series(most, dtype="str"))[0], wrong_count)
        if wrong_count:
            is_unmarked = sheet.unmarked(wrong_count, responses, is_question)
        elif "most" not in cells and "key" not in cells:  # nothing says that it was ever marked
            is_unmarked = ~(points > 0).any(axis=0) & is_prose(responses)
            is_unmarked &= not marks.str.contains("/").any()
        else:
            return marks
        return marks.mask(np.broadcast_to(is_unmarked, shape).ravel() & (marks != ""), UNMARKED)

    def _by_key(self, table: Table, groups: list[Question], cells: pd.DataFrame) -> pd.Series:
        response, key = comparable(cells["response"]), comparable(cells["key"])
        has_no_key = key.isin(["", "-"])  # such as an essay
        is_right = ((response == key) & ~has_no_key).to_numpy().reshape(len(table), len(groups))
        if total := self._total(table, groups):
            sheet = Sheet(table, [each.name for each in groups], is_right.astype(float))
            sheet.check_weighted_sum(*total)
        return cells["response"].mask(has_no_key & ~response.isin(MISSING_WORDS), UNMARKED)

    def _with_version(self, table: Table, items: pd.Series, settings: ReadingSettings) -> pd.Series:
        known = settings.saved.questions if settings.saved else []
        for pattern in reversed(self.versions):
            for column, _ in _matches(table, pattern):
                prefix = table.text(column).loc[items.index] + ": "
                was_needed = any(prefix.iloc[0] in name for name in known)
                if was_needed or prefix.drop_duplicates().map(plain).nunique() > 1:
                    items = prefix + items
        return items


Found = tuple[str, re.Match[str]]  # a column, and what its heading holds


def _match(table: Table, column: str, pattern: str) -> re.Match[str] | None:
    heading = table.headings.get(column, column)
    return re.fullmatch(pattern.replace(" ", r"[\s_]*"), heading, re.IGNORECASE | re.DOTALL)


def _matches(table: Table, pattern: str | Beside) -> list[Found]:
    assert isinstance(pattern, str)
    found = ((column, _match(table, column, pattern)) for column in table.columns)
    return [(column, match) for column, match in found if match]


def _by_id(found: list[Found]) -> dict[tuple[str, int], Found]:
    """By id and by how often that came before, as two questions may have one wording."""
    seen: Counter[str] = Counter()
    by_id = {}
    for column, match in found:
        # A spreadsheet cuts a heading at 255 characters, of which a prefix takes some.
        key = " ".join((match.groupdict().get("id") or "").lower().split())[:200]
        by_id[key, seen[key]] = column, match
        seen[key] += 1
    return by_id


def _mostly(table: Table, column: str, pattern: str) -> bool:
    cells = table.excerpt(slice(10_000), [column])[column].str.strip()
    return bool(cells.str.fullmatch(pattern).sum() > (cells != "").sum() / 2)


def _chosen(groups: list[Question], settings: ReadingSettings) -> dict[int, str]:
    """The places of the groups that `data.question_columns` allows, each with its item's name.

    It lists ids, or the headings of marks, which then name the items. It may also list columns
    that are no groups, and then the table is left to be read as a plain matrix.
    """
    saved = settings.saved.question_columns if settings.saved else []
    wanted = set(map(plain, settings.question_columns or saved))
    chosen = {}
    for at, each in enumerate(groups):
        if not wanted or plain(each.name) in wanted:
            chosen[at] = each.name
        elif plain(each.columns.get("mark", "")) in wanted:
            chosen[at] = each.columns["mark"]
    is_whole = set(map(plain, chosen.values())) >= set(map(plain, settings.question_columns))
    return chosen if is_whole else {}


def _distinct(names: list[str]) -> list[str]:
    again = pd.Index(names).duplicated()
    return [f"{name} ({at + 1})" if again[at] else name for at, name in enumerate(names)]


def _is_for_points(table: Table, group: Question) -> bool:
    if "most" in group.given:
        return bool(group.given["most"].strip("0.,"))
    if "most" in group.columns:
        return bool((points_of(table.text(group.columns["most"])) > 0).any())
    if "mark" not in group.columns:
        return True
    marks = table.text(group.columns["mark"])
    if marks[marks.str.contains("/")].str.fullmatch(r".*/ ?0").any():
        return not marks[marks != ""].str.fullmatch(r".*/ ?0").all()
    return not is_personal(group.name) or bool((points_of(marks) > 0).any())


def _is_in_points(settings: ReadingSettings) -> bool:
    """A threshold above 1 is no share. It is fair only if all questions are worth the same."""
    saved = settings.saved.threshold if settings.saved else None
    return (settings.threshold or saved or 0) > 1
