import networkx as nx
import pandas as pd
import pytest

from ktbench.data.graph import given_graph, inferred_graph
from ktbench.data.origin import Origin
from ktbench.errors import InputError
from tests.support import real_data, source


def log_of(*learners):
    """Each learner is a string with a letter for each answer's skill."""
    rows = [(number, skill, 1) for number, skills in enumerate(learners) for skill in skills]
    return source(path=pd.DataFrame(rows, columns=["learner", "skill", "correct"])).load()


def checked(edges, log, direct=False):
    origin = Origin("test")
    frame = pd.DataFrame([tuple(edge) for edge in edges.split()], columns=["from", "to"])
    return pairs(given_graph(frame, log, direct, origin)), origin


def pairs(graph):
    return set(graph.frame().sum(axis=1))


def test_drops_and_counts_self_loops_and_duplicates():
    edges, origin = checked("ab ab bb bc cc", log_of("abc"))
    assert edges == {"ab", "bc"}
    assert origin.rows["edges"].dropped == {"self-loops": 2, "duplicates": 1}


def test_refuses_a_cycle_by_naming_it():
    with pytest.raises(InputError, match=r"'b' -> 'c' -> 'd' -> 'b'.*task.direct_edges"):
        checked("ab bc cd db", log_of("abcd"))


def test_refuses_a_graph_that_links_no_two_skills_of_the_log():
    with pytest.raises(InputError, match="No edge of the graph joins"):
        checked("ax by", log_of("abc"))


def test_directs_related_pairs_from_the_skill_met_first():
    edges, origin = checked("ab ba bc cb ac cx", log_of("ccbba", "cba", "bca"), direct=True)
    assert edges == {"cb", "ba", "ca"}
    assert origin.rows["edges"].dropped == {"on a skill with no answers": 1, "duplicates": 2}


def test_reports_skills_in_only_one_of_graph_and_log_and_keeps_the_order_through_them():
    edges, origin = checked("ax xy yb", log_of("abc"))
    assert edges == {"ab"}
    assert origin.notes[0].endswith("(2): 'x', 'y'.") and origin.notes[1].endswith("(1): 'c'.")


def test_refuses_a_graph_with_no_skill_of_the_log():
    with pytest.raises(InputError, match="names no skill of the log"):
        checked("xy", log_of("ab"))


def test_infers_the_most_frequent_forward_moves_and_says_so():
    log, origin = log_of("aabbcc", "abbca", "aaac", "dddd"), Origin("test")
    assert pairs(inferred_graph(log, 1, origin)) == {"ab", "bc"}
    assert pairs(inferred_graph(log, 2, origin)) == {"ab", "bc", "ac"}
    assert "inferred" in origin.notes[0]


def test_real_two_way_relations_are_refused_until_directed():
    files = source(
        path=real_data("samples/dbe_kt22_answers.csv.gz"),
        graph=str(real_data("samples/dbe_kt22_relations.csv")),
        skill_separator=";",
    )
    data = files.load()
    edges = files.prerequisites(data.origin)
    with pytest.raises(InputError, match="cycle"):
        given_graph(edges, data, False, data.origin)
    directed = nx.DiGraph(given_graph(edges, data, True, data.origin).frame().to_numpy().tolist())
    answered = edges[edges.isin(list(data.skill_names)).all(axis=1)]
    assert nx.is_directed_acyclic_graph(directed)
    assert set(map(frozenset, directed.edges)) == set(map(frozenset, answered.to_numpy()))


def test_the_notes_do_not_speak_of_training_as_advise_has_none():
    log = log_of("abc")
    _, origin = checked("ab bx", log, direct=True)
    inferred_graph(log, 2, origin)
    notes = " ".join(origin.notes)
    assert notes.count("learners meet") == 2 and "training" not in notes
