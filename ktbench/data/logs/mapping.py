"""Finding all the columns that a run needs in one file: its roles, features and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ktbench.data.columns import Choice, find_column, has_columns
from ktbench.data.log import GROUP_PREFIX
from ktbench.data.logs.answer_table import AnswerTable, Hints
from ktbench.data.logs.item_table import ItemTable
from ktbench.data.logs.roles import LOG_COLUMNS, find_roles, further_columns, with_marking
from ktbench.data.origin import Origin
from ktbench.errors import InputError


@dataclass
class MappedTable:
    """`mapping` gives the column of each role, further feature and group, by its label in the log."""

    table: AnswerTable
    mapping: dict[str, str]
    known: tuple[str, ...] = ()  # the labels of the features that are known before the answer

    @property
    def roles(self) -> dict[str, str]:
        return {role: column for role, column in self.mapping.items() if role in LOG_COLUMNS.usual}

    def put_in_fold(self, fold: str | None) -> None:
        """Make this file one fold or side of a split. With None, a column of its own says which."""
        frame, learner = self.table.frame, self.mapping["learner"]
        if fold is not None:
            self.mapping["fold"] = "(its file)"
            frame = frame.assign(**{self.mapping["fold"]: fold})
        if self.table.numbered:  # learner 1 of this file is not learner 1 of the next
            frame = frame.assign(**{learner: f"{fold or 'train'}-" + frame[learner]})
        self.table.frame = frame


@dataclass(frozen=True)
class Wanted:
    """What to look for in a file."""

    hints: Hints
    items: ItemTable | None
    threshold: float | None
    extra_columns: Sequence[str]
    known_columns: Sequence[str]
    groups: Sequence[str]
    one_learner: bool  # a table with no column of learners is one learner's
    needs_answers: bool

    def after(self, first: MappedTable, table: AnswerTable) -> Self:
        """What to look for in a later file. What it lacks is reported when the two are joined."""
        chosen = {
            role: name
            for role, name in self.hints.chosen.items()
            if not name or has_columns(table, name)
        }
        for role in first.roles.keys() & {"key", "max_score"}:  # they must be marked alike
            if has_columns(table, first.roles[role]):
                chosen[role] = first.roles[role]
        return replace(
            self,
            hints=replace(self.hints, chosen=chosen, remembered=first.roles),
            extra_columns=[name for name in self.extra_columns if has_columns(table, name)],
            known_columns=[name for name in self.known_columns if has_columns(table, name)],
        )


def map_columns(table: AnswerTable, wanted: Wanted, origin: Origin) -> MappedTable:
    of_items = [] if wanted.items is None else list(wanted.items.frame.columns.drop("item"))
    chosen: dict[str, Choice] = {  # a name that the log lacks may be the item table's
        role: name
        for role, name in wanted.hints.chosen.items()
        if not (role in of_items and name and not has_columns(table, name))
    }
    roles = find_roles(table, chosen, wanted.hints.remembered)
    if wanted.items is not None:
        # The table of a saved model only fills in. One that the user gives comes before a guess.
        kept = roles.keys() if wanted.items.is_remembered else chosen.keys()
        if "item" not in roles and not wanted.items.is_remembered:
            raise LOG_COLUMNS.missing(table, "item")
        joined = [role for role in of_items if role not in kept]
        has_only_texts = not (of_items or wanted.items.is_remembered)  # its ids must still match
        if "item" in roles and (joined or has_only_texts):
            roles |= wanted.items.join(table, roles["item"], joined, origin)
    said = {role: name for role, name in table.roles.items() if name} | chosen
    for role in roles.keys() & {
        "key",
        "max_score",
    }:  # a short history may not show that it needs one
        if all(roles.get(each) == wanted.hints.remembered.get(each) for each in (role, "correct")):
            said[role] = roles[role]
    roles = with_marking(table, roles, said, wanted.threshold)
    _require(table, roles, wanted)

    extra = further_columns(table, roles, wanted.extra_columns, "data.extra_columns")
    known = further_columns(table, roles, wanted.known_columns, "data.known_columns")
    groups = {
        GROUP_PREFIX + name: roles.get(name) or find_column(table, name, "task.groups")
        for name in wanted.groups
    }
    in_order = {role: roles[role] for role in LOG_COLUMNS.usual if role in roles}
    return MappedTable(table, in_order | extra | known | groups, tuple(known))


def _require(table: AnswerTable, roles: dict[str, str], wanted: Wanted) -> None:
    if "learner" not in roles:
        if not wanted.one_learner:
            raise InputError(
                f"{LOG_COLUMNS.missing(table, 'learner')} If the answers are all one learner's, "
                "say data.columns.learner=false."
            )
        roles["learner"] = "(one learner)"
        table.frame = table.frame.assign(**{roles["learner"]: "learner"})
        table.numbered = True
    if "correct" not in roles and wanted.needs_answers:
        raise InputError(
            f"{LOG_COLUMNS.missing(table, 'correct')} If each question has a column, list them in "
            "data.question_columns=[...]. To forecast questions that have no answers yet, say "
            "data.columns.correct=false."
        )
    if not {"skill", "item"} & roles.keys():
        raise LOG_COLUMNS.missing(table, "skill")
