import pandas as pd

from ktbench.data.origin import Origin
from ktbench.data.vocabulary import Vocabulary
from tests.support import source


def log_of(*skills):
    frame = pd.DataFrame(skills, columns=["id", "name"]).assign(learner="a", correct=1)
    return source(path=frame, columns={"skill": "id", "skill_name": "name"}).load()


def test_a_skill_is_known_again_by_its_name_in_any_form_or_by_an_id_that_does_not_contradict_it():
    trained = Vocabulary.of_skills(log_of(("1", "Área"), ("2", "Mean"), ("3", ""), ("4", "Mode")))
    later = log_of(("9", "a\u0301rea"), ("2", ""), ("3", "Range"), ("4", "French verbs"))
    assert trained.skill_codes(later).tolist() == [1, 2, 3, 0]


def test_a_list_of_prerequisites_is_split_unless_it_is_one_skills_name():
    cells = {"Mean, median": "", "Area": "Counting; Addition", "Spread": "Mean, median"}
    pd.DataFrame({"skill": list(cells), "source": "book", "prerequisites": cells.values()}).to_csv(
        "graph.csv"
    )
    edges = source(graph="graph.csv").prerequisites(Origin("graph"))
    assert edges.to_numpy().tolist() == [
        ["Counting", "Area"],
        ["Addition", "Area"],
        ["Mean, median", "Spread"],
    ]
