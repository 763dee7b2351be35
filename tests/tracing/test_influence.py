import pandas as pd
import pytest

import ktbench
from ktbench.tracing.models import dkt
from tests.support import demo_frame
from tests.tracing.support import trained


def slow_influences(predictor, skills):
    """The paper's formula, with a learner for each pair who gets one right and is asked the other."""
    rows = [
        row
        for first in skills
        for then in skills
        for row in ((f"{first} > {then}", first, 1), (f"{first} > {then}", then, None))
    ]
    log = pd.DataFrame(rows, columns=["learner", "skill", "correct"])
    chance = predictor.predict(log)["probability"].to_numpy()[1::2].reshape(len(skills), -1)
    influence = pd.DataFrame(chance / chance.sum(0), skills, skills)
    return {then: influence[then].drop(then).nlargest(5) for then in skills}


def by_practice(skills):
    """A log in which every learner answers the first skill most often, and the last least."""
    asked = [skill for at, skill in enumerate(skills) for _ in range(len(skills) - at)]
    log = demo_frame(30, 60).groupby("learner").head(len(asked))[["learner", "correct"]]
    return log.assign(skill=[asked[at] for at in log.groupby("learner").cumcount()])


SKILLS = ["sums", "NA!", "Brüche", "angles", "ratio", "area", "powers", "graphs"]


def assert_as_the_formula(table, predictor, skills):
    assert list(table) == ["from", "to", "influence"] and list(table["to"].unique()) == skills
    for skill, expected in slow_influences(predictor, skills).items():
        edges = table[table["to"] == skill]
        assert list(edges["from"]) == list(expected.index)
        assert edges["influence"].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-5)


@pytest.mark.parametrize(
    ("model", "settings"),
    [("dkt", {}), ("dkt", {"model.cell": "rnn", "model.logit_dropout": 0.5}), ("dkt_plus", {})],
)
def test_the_influences_are_the_papers_formula_on_the_models_predictions(model, settings):
    result = trained(model, by_practice(SKILLS), settings)
    assert_as_the_formula(result.tables["influence"], result.predictor, SKILLS)


def test_of_many_skills_the_most_practised_are_kept(monkeypatch):
    monkeypatch.setattr(dkt, "_GRAPH_SKILLS", 7)
    monkeypatch.setattr(dkt, "_SHOWN_SKILLS", 3)
    result = trained("dkt", by_practice(SKILLS))
    assert_as_the_formula(result.tables["influence"], result.predictor, SKILLS[:7])
    (panel,) = result.predictor.model.panels()
    assert panel.frame.to_numpy().tolist() == [
        [skill, strongest.index[0], f"{3 * strongest.iloc[0]:.2f}"]
        for skill, strongest in slow_influences(result.predictor, SKILLS[:3]).items()
    ]


@pytest.mark.parametrize(("skills", "edges"), [(["a"], 0), (["a", "b"], 2)])
def test_a_log_of_very_few_skills(skills, edges):
    log = demo_frame()[["learner", "correct"]]
    result = trained("dkt", log.assign(skill=[skills[at % len(skills)] for at in range(len(log))]))
    assert len(result.tables["influence"]) == edges
    assert ("Influences between skills" in result.report()) == bool(edges)


@pytest.mark.usefixtures("no_figures")
def test_a_loaded_model_has_its_influences_unless_it_was_saved_without_names():
    result = trained("dkt")
    model = ktbench.load(result.save("run")).model
    pd.testing.assert_frame_equal(model.tables()["influence"], result.tables["influence"])
    del model.skill_names_, model.skill_answers_
    assert model.tables() == {} and model.panels() == []


def test_a_subclass_that_predicts_otherwise_reports_no_influences():
    class Contrary(dkt.DKT):
        def forward(self, batch):
            return -super().forward(batch)

    assert "influence" not in trained(Contrary()).tables
