import pandas as pd
import pytest

import ktbench
from ktbench.data.folds import TEST
from ktbench.errors import InputError
from tests.need.logs import JOINED, written
from tests.support import demo_frame, refuse, source, succeed

pytestmark = pytest.mark.usefixtures("no_figures")

SCHOOL = {"data.learners": 100, "data.answers": 60, "task.audit": 0, "task.other_cutoffs": 1}
FILE = {"data.skill_separator": ";", "task.audit": 0, "task.other_cutoffs": 1}


@pytest.fixture(scope="module")
def rule(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rule")
    ktbench.train("need_rule", settings=SCHOOL, out=folder)
    return folder


@pytest.fixture
def pupils():
    return written(ann="Area0 Area0 Area1 Shapes1", bob="Area1 Area1 Area1 Area0 Area0 Shapes0")


def test_the_rule_flags_a_score_under_the_threshold_most_urgent_first(rule, pupils):
    pupils.to_csv("class.csv", index=False)
    succeed("predict", f"run={rule}", "data.path=class.csv", "out=out")
    need = pd.read_csv("out/need.csv")
    assert list(need)[:5] == ["learner", "concept", "probability", "flag", "answers_seen"]
    assert need.drop(columns="probability").round(2).to_numpy().tolist() == [
        ["bob", "Shapes", 1, 1, 0, 1],
        ["ann", "Area", 1, 3, 0.33, 1],
        ["bob", "Area", 0, 5, 0.6, 1],  # three of five is not under 60%
        ["ann", "Shapes", 0, 1, 1, 1],
    ]
    succeed("predict", f"run={rule}", "data.path=class.csv", "flags=3", "out=more")
    assert pd.read_csv("more/need.csv")["flag"].tolist() == [1, 1, 1, 0]
    assert "flags=20" in refuse("predict", f"run={rule}", "data.path=class.csv", "flags=2.5")


def test_materials_go_to_flagged_learners_and_every_row_is_accounted_for(rule, pupils):
    pupils.to_csv("class.csv", index=False)
    pd.DataFrame(
        [
            ("Area", "Tiles", "tiles.pdf"),
            ("ａrea ", "Squares", ""),
            ("Area", "Tiles", "tiles.pdf"),
            ("Aera", "Fields", ""),
            ("Shapes", "", ""),
        ],
        columns=["Skill", "Title", "URL"],
    ).to_csv("materials.csv", sep=";", index=False)
    said = succeed(
        "predict", f"run={rule}", "data.path=class.csv", "materials=materials.csv", "out=out"
    )
    need = pd.read_csv("out/need.csv", keep_default_na=False)
    assert need["materials"].tolist() == ["", "Tiles (tiles.pdf); Squares", "", ""]
    said = " ".join((said.out + said.err).split())
    assert "5 rows read: 2 kept, 1 merged, 2 dropped" in said and "Did you mean 'Area'" in said


@pytest.mark.parametrize(
    ("materials", "message"),
    [
        ({"concept": ["Area"], "pages": [3]}, "no column recognised as the material"),
        ({"title": ["Tiles"]}, "no column recognised as the concept"),
        ({"concept": ["Knitting"], "title": ["Wool"]}, "neither the log nor the model has"),
        ({"concept": ["Area"], "title": [""]}, "no row with both"),
    ],
)
def test_unusable_materials_are_refused(rule, pupils, materials, message):
    with pytest.raises(InputError, match=message):
        ktbench.load(rule).predict(pupils, materials=pd.DataFrame(materials))


def test_predict_takes_a_concept_that_nobody_has_begun_but_not_a_misspelt_one(rule, pupils):
    predictor = ktbench.load(rule)
    need = predictor.predict(pupils, concept="Fractions")
    assert need[["learner", "answers_seen"]].to_numpy().tolist() == [["ann", 0], ["bob", 0]]
    with pytest.raises(InputError, match="Did you mean 'Fractions'"):
        predictor.predict(pupils, concept="Fractoins")


def test_a_model_of_one_concept_is_named_by_id_and_serves_no_other(pupils):
    frame = demo_frame(learners=100, answers=60)
    frame = frame[~frame["skill"].str.contains(";")]
    frame = frame.assign(skill_id=pd.factorize(frame["skill"])[0] + 7, title=frame.pop("skill"))
    named = {"data.columns.skill": "skill_id", "data.columns.skill_name": "title"}
    result = ktbench.train("need_rule", frame, FILE | named | {"task.concept": 7}, out="run")
    assert set(result.predictions["concept"]) == {"Counting"}

    predictor = ktbench.load("run")
    by_id = pd.DataFrame({"learner": ["ann", "bob"], "skill_id": [8, 7], "correct": 0})
    for name in (None, "Counting", 7):
        need = predictor.predict(by_id, concept=name)
        assert need[["learner", "answers_seen"]].to_numpy().tolist() == [["bob", 1], ["ann", 0]]
    assert predictor.predict(pupils)["concept"].tolist() == ["Counting"] * 2
    with pytest.raises(InputError, match="trained for 'Counting' alone"):
        predictor.predict(pupils, concept="Area")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task.concept": "Adition"}, "Did you mean 'Addition'"),
        ({"task.concept": "Percentages"}, "These have enough: 'Counting'"),
        ({"task.cutoff": 500}, "too few cases: 0"),
        ({"task.min_answers": 11}, "more than task.horizon=10"),
        ({"task.threshold": 0}, "No training case needs help"),
    ],
)
def test_a_task_that_cannot_be_learned_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ktbench.train("need_rule", settings=SCHOOL | settings)


def test_the_same_window_label_is_marked_and_gives_itself_away():
    metrics = ktbench.train("need_rule", settings=SCHOOL | {"task.label": "same_window"}).metrics
    assert metrics["leaks"] == ["same_window_label"] and metrics["test"]["acc"] == 1


def test_nothing_is_fitted_or_chosen_on_test_learners_and_the_flag_has_the_best_validation_f1():
    frame = demo_frame(learners=100, answers=60).drop(columns=["boredom", "confusion"])
    first = ktbench.train("need_logistic", frame, FILE | {"test": False})
    used = ["correct", "duration", "hints", "attempts", "frustration", "concentration"]
    assert first.metrics["attributes"] == used and first.metrics["test"] == {}
    need, probability = (first.predictions[name].to_numpy() for name in ("need", "probability"))
    flags = probability >= probability[:, None]  # a row for each threshold
    best = (2 * (flags @ need.astype(int)) / (flags.sum(axis=1) + need.sum())).max()
    assert first.metrics["valid"]["f1"] == pytest.approx(best)

    data = source(path=frame, **JOINED).load()
    held_out = data.learner_names[data.learner_parts() == TEST]
    frame.loc[frame["learner"].isin(held_out), ["correct", "hints"]] = [0, 9]
    second = ktbench.train("need_logistic", frame, FILE)
    for key in ("valid", "flag_from"):
        assert second.metrics[key] == first.metrics[key]
    weights = [each.predictor.calibration.weights.tolist() for each in (first, second)]
    assert weights[0] == weights[1] != [1, 0, 0]
    assert set(second.predictions["learner"]) <= set(held_out)


def test_a_class_file_in_another_letter_case_scores_the_same_and_another_unit_is_noticed(
    rule, caplog
):
    frame = demo_frame(learners=5)
    predictor = ktbench.load(rule)
    as_trained = predictor.predict(frame, concept="Counting", data=JOINED)
    lowered = predictor.predict(
        frame.assign(skill=frame["skill"].str.lower()), concept="Counting", data=JOINED
    )
    pd.testing.assert_frame_equal(
        lowered.drop(columns="concept"), as_trained.drop(columns="concept")
    )
    assert "is typically" not in caplog.text
    predictor.predict(frame.assign(duration=frame["duration"] * 1000), data=JOINED)
    assert "'duration' is typically" in caplog.text
