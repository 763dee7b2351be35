"""Reading what real learners are aiming for, and joining it to their histories."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.columns import Schema, describe_mapping
from ktbench.data.graph import SkillGraph
from ktbench.data.log import ResponseLog
from ktbench.data.origin import Account
from ktbench.data.plan import ReadingPlan
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.vocabulary import UNKNOWN, Vocabulary, warn_of_unknown
from ktbench.errors import InputError, listing, suggest, warn
from ktbench.io.reader import Reader, TableLike
from ktbench.io.table import LIST_SEPARATOR, Table
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.navigation import Goals

_TARGETS = Schema(
    usual={
        "learner": LOG_COLUMNS.usual["learner"],
        "target": "(target|goal)(skill|concept)?s?(ids?|names?)?",
    },
    last_resort={
        "learner": "(learner|user|student|pupil)(name|number|no)",
        "target": LOG_COLUMNS.usual["skill"] + "|topics?",
    },
    required=["target"],
    setting=None,
)


def skill_numbers(names: list[str], graph: SkillGraph) -> np.ndarray:
    """The graph's numbers for skills given by name or id."""
    given = pd.Index([str(name).strip() for name in names], dtype="str")
    codes = graph.skills.lookup(given)
    for name in given[codes == UNKNOWN]:
        raise InputError(f"'{name}' {_not_a_skill(name, graph)}")
    return codes.astype(np.int64) - 1


def _not_a_skill(name: str, graph: SkillGraph) -> str:
    return f"is not a skill that this model was trained on. {suggest(name, graph.names)}"


def warn_of_new_skills(log: ResponseLog, graph: SkillGraph) -> None:
    new = graph.skills.skill_codes(log) == UNKNOWN
    fallback = "They are ignored beside a known skill, and otherwise read as an average skill."
    rows = int(np.count_nonzero(log.skills @ new))
    warn_of_unknown("skills", log.skill_names[new], rows, fallback)


def episodes_of_one(
    log: ResponseLog | None, targets: list[str], graph: SkillGraph, items: Vocabulary | None
) -> Episodes:
    """One learner's episode. With no log they are new."""
    goals = Goals.of(graph, _same_for_all(1, targets, graph))
    if log is None:
        nothing = np.empty((1, 0), dtype=np.int64)
        return Episodes(np.array([""]), Answers.of_grid(nothing, nothing, graph), goals)
    if len(log.learner_names) > 1:
        raise InputError(
            f"A tutor follows one learner, and this history has {listing(log.learner_names, 3)}. "
            "Give the rows of one."
        )
    warn_of_new_skills(log, graph)
    return Episodes(log.learner_names.to_numpy(), Answers.of_log(log, graph.skills, items), goals)


def episodes_to_plan(
    log: ResponseLog,
    targets: TableLike | list[str],
    reader: Reader,
    graph: SkillGraph,
    items: Vocabulary | None,
) -> Episodes:
    """An episode for each learner who has targets. Targets with no learner column are everyone's."""
    known = log.learner_names
    warn_of_new_skills(log, graph)
    if isinstance(targets, list):
        learners, wanted = known, _same_for_all(len(known), targets, graph)
    else:
        learners, wanted = _read_targets(log, targets, reader, graph)
    sequence = known.get_indexer(learners)
    for names, text in (
        (learners[sequence < 0], "Learners with no answers are planned for as new (%d): %s."),
        (known.difference(learners), "Learners with no targets get no path (%d): %s."),
    ):
        if len(names):
            warn(text, len(names), listing(names, 3))
    answers = Answers.of_log(log, graph.skills, items)
    answers = replace(answers, lengths=np.append(answers.lengths, 0))  # the sequence -1 is empty
    return Episodes(learners.to_numpy(), answers.take(sequence), Goals.of(graph, wanted))


def _same_for_all(count: int, targets: list[str], graph: SkillGraph) -> np.ndarray:
    if targets is None or isinstance(targets, str) or not len(targets):
        raise InputError(f"Give a list of one target or more, as in targets=['{graph.names[-1]}'].")
    wanted = np.zeros((count, len(graph)), dtype=bool)
    wanted[:, skill_numbers(targets, graph)] = True
    return wanted


def _read_targets(
    log: ResponseLog, source: TableLike, reader: Reader, graph: SkillGraph
) -> tuple[pd.Index, np.ndarray]:
    """The learners, and their (learners, skills) targets."""
    table = reader.read(source, _TARGETS.recognises)
    # The log's own name for the learner column is recognised too.
    plan = log.plan or ReadingPlan()
    as_in_log = {"learner": plan.columns.get("learner")}
    mapping = _TARGETS.match(table, preferred=as_in_log)
    for note in [*table.notes, f"Columns of the targets: {describe_mapping(mapping)}"]:
        log.origin.note(note)
    if "learner" not in mapping and len(table.columns) > 1:
        raise _TARGETS.missing(table, "learner")
    if unused := [name for name in table.columns if name not in mapping.values()]:
        warn(
            "Only '%s' is read as targets, not %s. Give further targets a row each.",
            *(mapping["target"], listing(unused)),
        )
    separator = plan.skill_separator or ";"
    row, skill = _skills_in(table, mapping["target"], separator, graph)
    account = Account(len(table) + table.empty_rows)
    account.drop("empty", table.empty_rows)
    account.drop("with no target", len(table) - len(np.unique(row)))
    log.origin.record("targets", account)
    if not len(row):
        raise InputError(f"{table.name} has no targets. Give a row for each learner and skill.")
    if "learner" not in mapping:
        learners = log.learner_names
        return learners, _same_for_all(len(learners), list(graph.names[skill]), graph)
    names = table.text(mapping["learner"]).to_numpy()
    if (nameless := (names == "") & np.isin(np.arange(len(table)), row)).any():
        table.reject(mapping["learner"], nameless, "is empty. Name the learner on every row.")
    learner, learners = pd.factorize(pd.Index(names[row], dtype="str"))
    wanted = np.zeros((len(learners), len(graph)), dtype=bool)
    wanted[learner, skill] = True
    return learners, wanted


def _skills_in(
    table: Table, column: str, separator: str, graph: SkillGraph
) -> tuple[np.ndarray, np.ndarray]:
    """The row and the number of each skill in a column. A cell is split unless it is a skill's name."""
    cells = table.text(column).reset_index(drop=True)
    whole = graph.skills.lookup(pd.Index(cells)) != UNKNOWN
    listed = cells.mask(~whole, cells.str.replace(separator, LIST_SEPARATOR, regex=False))
    names = listed.str.split(LIST_SEPARATOR, regex=False).explode().astype("str").str.strip()
    names = names[names != ""]
    codes = graph.skills.lookup(pd.Index(names))
    if len(unknown := names[codes == UNKNOWN]):
        name = unknown.iloc[0]
        part = "" if name == cells[unknown.index[0]] else f"has '{name}', which "
        table.reject(column, cells.index.isin(unknown.index), part + _not_a_skill(name, graph))
    return names.index.to_numpy(), codes - 1
