"""The prerequisite graph: read from a user's edges or inferred, over the skills of a training log."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, triu

from ktbench.component import Stored
from ktbench.data.columns import Schema, describe_mapping, find_column
from ktbench.data.log import ResponseLog
from ktbench.data.origin import Account, Origin
from ktbench.data.skills import without_brackets
from ktbench.data.vocabulary import Vocabulary
from ktbench.errors import InputError, listing
from ktbench.io.reader import NoRows, Reader, TableLike
from ktbench.io.table import LIST_SEPARATOR, Table

_EDGES = Schema(
    usual={
        "from": "(from|source|src|prerequisite|prereq|requires|dependson|before|parent)"
        "(skill|concept|kc)?(id|name)?",
        "to": "(to|target|dst|destination|successor|dependent|after|child)(skill|concept|kc)?(id|name)?",
        "list": "prerequisites",  # as in Junyi's exercise table
    },
    last_resort={"to": "name|(skill|concept|kc|exercise)(id|name)?"},
    setting=None,
)


@dataclass(frozen=True, eq=False)
class SkillGraph(Stored):
    """A graph with no cycle. Skill i has the vocabulary's code i + 1."""

    skills: Vocabulary
    edges: np.ndarray  # (edges, 2): a prerequisite, and a skill that needs it

    def __len__(self) -> int:
        return len(self.names)

    @property
    def names(self) -> pd.Index:
        return self.skills.names

    @cached_property
    def adjacency(self) -> csr_array:
        """(skills, skills), true where the row is a direct prerequisite of the column."""
        ones = np.ones(len(self.edges), dtype=bool)
        return csr_array((ones, tuple(self.edges.T)), shape=(len(self), len(self)))

    def frame(self) -> pd.DataFrame:
        """The edges by name, in the layout that `data.graph` reads."""
        before, after = self.edges.T
        return pd.DataFrame({"from": self.names[before], "to": self.names[after]})


def given_graph(edges: pd.DataFrame, log: ResponseLog, direct: bool, origin: Origin) -> SkillGraph:
    """Check a user's edges, whose ends are skills' names or ids, against the training log.

    With `direct`, an edge only says that two skills are related, and the log gives its direction.
    """
    skills = Vocabulary.of_skills(log)
    if edges.empty:
        origin.warn("The graph has no edges, so no skill has a prerequisite.")
        return SkillGraph(skills, np.empty((0, 2), np.int64))
    ends = pd.Index(edges[["from", "to"]].to_numpy().ravel(), dtype="str")
    codes = skills.lookup(ends)
    if not codes.any():
        raise InputError(
            f"The graph names no skill of the log. It has {listing(ends.unique(), 3)}, "
            f"and the log has {listing(skills.names, 3)}. Spell them alike, or leave data.graph out."
        )
    unanswered = ends[codes == 0].unique()
    names = skills.names.append(unanswered)
    pairs = np.where(codes > 0, codes - 1, len(skills.names) + unanswered.get_indexer(ends))
    _note_unmatched(unanswered, skills.names.delete(np.unique(codes[codes > 0]) - 1), origin)

    account = Account(len(edges))
    pairs = _without(pairs.reshape(-1, 2), pairs[::2] == pairs[1::2], "self-loops", account)
    if direct:
        unmet = pairs.max(axis=1) >= len(skills.names)
        pairs = _without(pairs, unmet, "on a skill with no answers", account)
        rank = meeting_order(log, skills)
        pairs = np.take_along_axis(pairs, np.argsort(rank[pairs], axis=1), axis=1)
        origin.note("Each edge is directed from the skill that learners meet first.")
    pairs = _without(pairs, pd.DataFrame(pairs).duplicated().to_numpy(), "duplicates", account)
    origin.record("edges", account)

    edges_left = _without_unanswered(pairs, names, len(skills.names))
    if not edges_left:
        raise InputError(
            "No edge of the graph joins two different skills of the log. It has "
            f"{listing(ends.unique(), 3)}, and the log has {listing(skills.names, 3)}. "
            "Check its two columns, or leave data.graph out."
        )
    origin.note(f"The graph has {len(edges_left):,} edges between the log's skills.")
    return SkillGraph(skills, np.array(edges_left, dtype=np.int64).reshape(-1, 2))


def inferred_graph(log: ResponseLog, parents: int, origin: Origin) -> SkillGraph:
    """A skill's prerequisites are the `parents` earlier skills that learners most often come from."""
    skills = Vocabulary.of_skills(log)
    order = np.argsort(meeting_order(log, skills))
    asked = skills.encode_skills(log)[:, 1 + order].astype(np.int64)
    follows = np.flatnonzero(log.position > 0)
    moves = triu(asked[follows - 1].T @ asked[follows], k=1, format="coo")
    counted = pd.DataFrame({"from": order[moves.row], "to": order[moves.col], "moves": moves.data})
    ranked = counted.sort_values(["to", "moves", "from"], ascending=[True, False, True])
    edges = ranked.groupby("to").head(parents)[["from", "to"]].to_numpy(dtype=np.int64)
    origin.note(
        f"There is no data.graph, so {len(edges):,} edges were inferred from the order in which "
        "learners meet the skills. They show a teaching order, not proven prerequisites."
    )
    return SkillGraph(skills, edges)


def meeting_order(log: ResponseLog, skills: Vocabulary) -> np.ndarray:
    """(skills,) each one's rank by how many answers come, on average, before a learner first meets it.

    One order for all skills, as a vote on each pair could make a cycle.
    """
    row, code = skills.encode_skills(log).nonzero()
    met = pd.DataFrame({"code": code, "learner": log.learner[row], "at": log.position[row]})
    first = met[code > 0].groupby(["code", "learner"])["at"].min().groupby("code").mean()
    return first.rank(method="first").to_numpy()


def _without(pairs: np.ndarray, wrong: np.ndarray, reason: str, account: Account) -> np.ndarray:
    account.drop(reason, int(wrong.sum()))
    return pairs[~wrong]


def _note_unmatched(unanswered: pd.Index, unlinked: pd.Index, origin: Origin) -> None:
    if len(unanswered):
        origin.note(
            f"Skills of the graph that no learner answered are never recommended "
            f"({len(unanswered):,}): {listing(unanswered, 5)}."
        )
    if len(unlinked):
        origin.note(
            f"Skills of the log that are not in the graph have no prerequisites "
            f"({len(unlinked):,}): {listing(unlinked, 5)}."
        )


def _without_unanswered(pairs: np.ndarray, names: pd.Index, answered: int) -> list[tuple[int, int]]:
    """The sorted edges among the first `answered` skills. A cycle is refused."""
    import networkx as nx  # slow to import, and only a given graph needs it

    graph = nx.DiGraph(pairs.tolist())
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [before for before, _ in nx.find_cycle(graph)]
        walk = " -> ".join(f"'{name}'" for name in names[[*cycle, cycle[0]]])
        raise InputError(
            f"The prerequisites have a cycle: {walk}. Remove one of these edges, or set "
            "task.direct_edges=true to direct every edge from the skill that learners meet first."
        )
    # A skill with no answers cannot be studied, but the order that runs through it still holds.
    for node in [node for node in graph if node >= answered]:
        graph.add_edges_from([(a, b) for a in graph.pred[node] for b in graph.succ[node]])
        graph.remove_node(node)
    return sorted(graph.edges)


def read_edges(
    reader: Reader, source: TableLike, origin: Origin, columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Columns `from` and `to`, with any duplicates, self-loops and cycles still in them.

    `columns` names the column of the prerequisites, and then that of the skills which need them.
    """
    try:
        table = reader.read(source, lambda name: name in columns or _EDGES.recognises(name))
    except NoRows:  # as `ktbench analyse` writes it for a log that supports no edge
        return pd.DataFrame(columns=["from", "to"], dtype="str")
    mapping = _edge_columns(table, columns)
    for note in [*table.notes, f"Columns of the graph: {describe_mapping(mapping)}"]:
        origin.note(note)
    if "list" in mapping:
        cells = without_brackets(table.text(mapping["list"]))
        is_one_name = cells.isin(table.text(mapping["to"]))
        listed = cells.where(is_one_name, cells.str.replace("[,;]", LIST_SEPARATOR, regex=True))
    else:
        listed = without_brackets(table.text(mapping["from"]))
    before = listed.str.split(LIST_SEPARATOR, regex=False)
    edges = pd.DataFrame({"from": before, "to": table.text(mapping["to"])}).explode("from")
    edges["from"] = edges["from"].astype("str").str.strip()
    edges = edges[(edges != "").all(axis=1)]
    account = Account(len(table) + table.empty_rows)
    account.drop("empty", table.empty_rows)
    account.drop("with no edge", len(table) - edges.index.nunique())
    origin.record("graph", account)
    return edges.reset_index(drop=True)


def _edge_columns(table: Table, named: Sequence[str]) -> dict[str, str]:
    found = [find_column(table, name, "data.graph_columns") for name in named[:2]]
    mapping = dict(zip(("from", "to"), found, strict=False)) or _EDGES.match(table)
    if "list" in mapping:
        mapping.pop("from", None)
    others = [column for column in table.columns if column not in mapping.values()]
    if len(others) == 1 and len(mapping) == 1 and "to" not in mapping:
        mapping["to"] = others[0]
    if len(mapping) < 2 or "to" not in mapping:
        raise InputError(
            f"The headings of {table.name} do not say which column is the prerequisite: they are "
            f"{listing(table.columns, most=30)}. Name it, and then the column of the skill that "
            "needs it, as in data.graph_columns=[PREREQUISITE,SKILL]."
        )
    return mapping
