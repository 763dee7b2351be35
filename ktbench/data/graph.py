"""The validated prerequisite graph over the skills that training learners met."""

from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, triu

from ktbench.component import Stored
from ktbench.data.log import ResponseLog
from ktbench.data.origin import Account, Origin
from ktbench.data.vocabulary import Vocabulary
from ktbench.errors import InputError, listing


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
    ends = pd.Index(edges[["from", "to"]].to_numpy().ravel(), dtype="str")
    codes = skills.lookup(ends)
    if not codes.any():
        raise InputError(
            f"The graph names no skill of the log. It has {listing(ends.unique(), 3) or 'no edges'}, "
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

    graph = nx.DiGraph(pairs.tolist())
    _refuse_cycle(graph, names)
    # A skill with no answers cannot be studied, but the order that runs through it still holds.
    for node in [node for node in graph if node >= len(skills.names)]:
        graph.add_edges_from([(a, b) for a in graph.pred[node] for b in graph.succ[node]])
        graph.remove_node(node)
    if not graph.edges:
        raise InputError(
            "No edge of the graph joins two different skills of the log. It has "
            f"{listing(ends.unique(), 3)}, and the log has {listing(skills.names, 3)}. "
            "Check its two columns, or leave data.graph out."
        )
    origin.note(f"The graph has {len(graph.edges):,} edges between the log's skills.")
    return SkillGraph(skills, np.array(sorted(graph.edges), dtype=np.int64).reshape(-1, 2))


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


def _refuse_cycle(graph: nx.DiGraph, names: pd.Index) -> None:
    if nx.is_directed_acyclic_graph(graph):
        return
    cycle = [before for before, _ in nx.find_cycle(graph)]
    walk = " -> ".join(f"'{name}'" for name in names[[*cycle, cycle[0]]])
    raise InputError(
        f"The prerequisites have a cycle: {walk}. Remove one of these edges, or set "
        "task.direct_edges=true to direct every edge from the skill that learners meet first."
    )
