"""The reading plan, which says how a table becomes a log, and the settings that it is inferred from.

`inference.infer` makes a plan, and `parsing.apply` follows one. A model or a roster saves its plan,
so that a later file, or a batch of three rows, is read in the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import pandas as pd

from ktbench.component import Stored
from ktbench.data.columns import Choice, has_columns
from ktbench.data.origin import Account
from ktbench.errors import listing
from ktbench.io.table import Table

LONG_LAYOUT = "a row for each answer"
MATRIX_LAYOUT = "a column for each question"
MARKING = (
    "threshold",
    "right",
    "wrong",
    "no_answer",
)  # the settings that say which answers are right
# The ways in which several rows can be one answer. Each describes rows of one learner.
REPEAT_RULES = {
    "answer_id": "share an answer id",
    "order": "share a value of the order column",
    "same_try": "share a time and any item, on different skills",
    "next_skill": "follow on with the same item, time and answer, on a new skill",
    "next_skill_later": "follow on with the same item and answer, on a new skill",
    "exact_copy": "are exact copies",
    "copy": "share a time, an item and its skills",
}


@dataclass(frozen=True, kw_only=True)
class CellSettings:
    """The settings of `data=file` that a later file inherits. configs/data/file.yaml explains each."""

    skill_separator: str | Literal[False] | None = None
    no_skill: str | None = None
    time_format: str | None = None
    decimal: str | None = None
    threshold: float | None = None
    right: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    no_answer: list[str] = field(default_factory=list)
    extra_columns: list[str] = field(default_factory=list)
    known_columns: list[str] = field(default_factory=list)
    question_columns: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ReadingPlan(CellSettings, Stored):
    layout: str = LONG_LAYOUT
    questions: list[str] = field(default_factory=list)  # of a table that is one quiz
    most_earned: dict[str, float] = field(default_factory=dict)  # for those that have no maximum
    # By role: a column, several to join, or False if the user has ruled the role out.
    columns: dict[str, Choice] = field(default_factory=dict)
    features: dict[str, str] = field(default_factory=dict)  # further columns, by their log label
    known: tuple[str, ...] = ()  # the labels of features that are known before the answer
    items: pd.DataFrame | None = None  # the item table, as text
    item_roles: list[str] = field(default_factory=list)  # those that come from the item table

    words: dict[str, float] = field(default_factory=dict)  # the layout's own for right and wrong
    # A threshold must lie within the "range" of a whole log's scores. A batch may be all right or all
    # wrong, so there it must only be on their "scale", and a batch of 0s and 1s shows no scale.
    threshold_check: Literal["range", "scale", "none"] = "range"
    time_style: str | None = None  # what the cells showed, where `time_format` left it open
    time_zone: str | None = None  # such as "EST": times with other letters are put on this clock
    newest_first: bool = False  # so rows with one time are read from the last up
    decimal_marks: dict[str, str] = field(default_factory=dict)  # of columns such as "8,155"
    skills_are_lists: bool = False  # so that [a] is the skill "a"
    # For each of REPEAT_RULES that some rows fit, whether such rows are one answer.
    repeats: dict[str, bool] = field(default_factory=dict)

    missing_skill: Literal["keep", "drop"] = "keep"
    first_rows: int | None = None
    legacy_rules: bool = False  # data.reading_rules=1
    is_provisional: bool = False  # it may be from a few rows, so a later batch may show a separator

    def describe(self) -> dict[str, str]:
        """The plan in words, for `ktbench data`."""
        facts = {"layout": self.layout}
        if self.questions:
            facts["questions"] = listing(self.questions, 6)
        for role, choice in self.columns.items():
            if choice:
                facts[role] = listing([choice] if isinstance(choice, str) else choice)
        facts |= dict.fromkeys(self.item_roles, "from the item table")
        if self.features:
            facts["further columns"] = listing(dict.fromkeys(self.features.values()))
        facts["an answer is right if"] = self._describe_answers()
        if self.wrong:
            facts["wrong"] = listing(self.wrong)
        if self.no_answer:
            facts["no answer"] = listing(self.no_answer)
        if self.has("time"):
            facts["times"] = self.time_style or self.time_format or "ISO, in words or since 1970"
        if self.newest_first:
            facts["rows with one time"] = "newest first"
        for column, mark in self.decimal_marks.items():
            facts[f"decimal mark of '{column}'"] = mark
        if self.has("skill"):
            separator = self.skill_separator
            facts["skills in a cell"] = f"split at '{separator}'" if separator else "one, or a list"
        merged = [REPEAT_RULES[rule] for rule, is_repeat in self.repeats.items() if is_repeat]
        facts["one answer is"] = "rows that " + ", or ".join(merged) if merged else "one row"
        return facts

    def extended_by(self, later: Self) -> Self:
        """What a roster keeps after a later batch: that batch's plan, and what only this one knew."""
        marked_by = ("correct", "max_score", "key")
        has_marking = (
            self.threshold is not None or self.right or self.has("max_score") or self.has("key")
        )
        is_same_column = later.columns.get("correct") == self.columns.get("correct")
        marking = (
            self if not later.has("correct") or (has_marking and not is_same_column) else later
        )
        columns = {
            role: name
            for role, name in (self.columns | later.columns).items()
            if role not in marked_by
        }
        columns |= {role: name for role, name in marking.columns.items() if role in marked_by}
        left_open = (
            "skill_separator",
            "time_format",
            "time_style",
            "time_zone",
            "decimal",
            "questions",
            "item_roles",
        )
        return replace(
            later,
            **{name: getattr(marking, name) for name in MARKING},
            **{
                name: getattr(self, name)
                for name in left_open
                if getattr(later, name) in (None, [])
            },
            columns=columns,
            decimal_marks=self.decimal_marks | later.decimal_marks,
            most_earned=self.most_earned | later.most_earned,
            newest_first=later.newest_first if later.has("time") else self.newest_first,
            is_provisional=self.is_provisional,
        )

    def has(self, role: str) -> bool:
        return bool(self.columns.get(role)) or role in self.item_roles

    def _describe_answers(self) -> str:
        if self.has("key"):
            return "it equals the key"
        if self.right:
            return f"it is {listing(self.right)}"
        if self.has("max_score"):
            most = "the most that anyone earned" if self.most_earned else "the maximum"
            return f"it reaches {self.threshold or 1:.0%} of {most}"
        if self.threshold is not None:
            return f"it reaches {self.threshold:g}"
        return "it is 1, full marks, or a word such as 'true'"


@dataclass(frozen=True)
class Layout:
    """What a platform's export tells of its table, once that has a row for each answer."""

    name: str = LONG_LAYOUT
    roles: dict[str, Choice] = field(default_factory=dict)  # as in `data.columns`
    settings: dict[str, Any] = field(default_factory=dict)  # for those that the user leaves unset
    words: dict[str, float] = field(default_factory=dict)  # for right (1), wrong (0) and none (NaN)
    questions: list[str] = field(default_factory=list)  # as in the plan, and so is the next
    most_earned: dict[str, float] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)  # columns for `details.read_details`
    reshaped: bool = False  # the table's rows are not those of the file
    by_attempt: bool = False  # the rows with one index are one attempt at a quiz
    is_one_quiz: bool = False  # so its questions' names may mean others in another file
    distinct: bool = False  # no row can be a repeat of another
    numbered: bool = False  # the learners have no ids, so they were numbered
    dropped: dict[str, int] = field(default_factory=dict)  # rows that were no answers, by reason

    def account(self, table: Table) -> Account:
        account = Account(len(table) + table.empty_rows + sum(self.dropped.values()))
        for reason, count in {"empty": table.empty_rows, **self.dropped}.items():
            account.drop(reason, count)
        return account


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(CellSettings):
    """All that is known before a table is looked at."""

    columns: dict[str, Choice] = field(default_factory=dict)  # the roles that the user names
    groups: Sequence[str] = ()  # columns to group the results by
    items: pd.DataFrame | None = None  # the table of `data.items`
    items_fault: str | None = None  # as in `ItemTable`
    items_name: str = "the item table of training"
    missing_skill: Literal["keep", "drop"] = "keep"
    first_rows: int | None = None
    legacy_rules: bool = False
    saved: ReadingPlan | None = None  # a model's or a roster's, which fills in what is left unset
    forecast: bool = False  # rows with no answer are questions
    follows_history: bool = False  # the answers came in another file, so this one needs none
    one_learner: bool = False  # a table with no column of learners is one learner's

    @property
    def saved_columns(self) -> dict[str, Choice]:
        columns = self.saved.columns if self.saved else {}
        return {role: name for role, name in columns.items() if role != "fold"}

    @property
    def item_table(self) -> pd.DataFrame | None:
        """The given table, and whatever only the saved one has."""
        given, saved = self.items, self.saved.items if self.saved else None
        if given is None or saved is None or (given["item"] == "").any():
            return saved if given is None else given
        both = pd.concat([given, saved]).groupby("item", sort=False).first()
        return both.fillna("").astype("str").reset_index()

    def named_columns(self, table: Table) -> dict[str, Choice]:
        """The roles that the user names, and those of the saved plan that this table has."""
        present = {
            role: names
            for role, names in self.saved_columns.items()
            if names and has_columns(table, names)
        }
        return present | self.columns
