import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import ktbench
from ktbench.config_files import options
from ktbench.courses.classifiers import Logistic, XGBoost
from ktbench.courses.models.popularity import Popularity
from ktbench.data.folds import TEST, TRAIN, VALID
from ktbench.storage.state import load_state, save_state
from tests.support import command, read_json, refuse, source, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")

QUICK = {"selector": "none", "task.baselines": []}
SMALL = QUICK | {"data.learners": 150}
FILES = {"data.students": "students.csv", "data.courses": "courses.csv"}


def write_school(learners=300):
    """The demo school as a user's files, in the term T1. Returns the student and course tables."""
    data = source("demo", learners=learners).enrolments()
    taken = {
        name: getattr(data, f"{name}s")[name].array[data.rows[name]]
        for name in ("student", "course")
    }
    pd.DataFrame(taken).assign(term="T1").to_csv("taken.csv", index=False)
    students, courses = (frame.drop(columns="term") for frame in (data.students, data.courses))
    students.to_csv("students.csv", index=False)
    courses.to_csv("courses.csv", index=False)
    return students, courses


@pytest.fixture(scope="module")
def of_groups():
    return ktbench.train("group_popularity", settings={"data.learners": 150}).metrics["test"]


@pytest.mark.parametrize("classifier", options("classifier"))
def test_every_classifier_learns_and_is_saved(classifier, of_groups):
    settings = SMALL | {"classifier": classifier, "trainer.max_epochs": 3}
    result = ktbench.train("focor", settings=settings)
    test = result.metrics["test"]
    # The log loss counts too: trees that have all but stopped learning still rank well.
    assert test["auc"] > 0.85 and test["log_loss"] < of_groups["log_loss"]
    trained = result.predictor.model.classifier
    save_state(Path("saved.npz"), trained)
    rows = np.random.default_rng(0).normal(size=(50, len(result.tables["features"]))).astype("f")
    logits = load_state(Path("saved.npz")).logits(rows)
    assert logits.std() > 0 and logits == pytest.approx(trained.logits(rows))


@pytest.mark.parametrize("selector", ["f_test", "mutual_information"])
def test_a_filter_keeps_its_share_and_the_strongest_feature(selector):
    settings = SMALL | {"selector": selector, "model.selector.share": 0.25, "test": False}
    features = ktbench.train("focor", settings=settings).tables["features"]
    chosen = features.sort_values("loss_saved_alone")["chosen"]
    assert chosen.sum() == round(len(features) / 4) and chosen.iloc[-1]


def test_the_papers_pipeline_has_no_crosses():
    settings = {"experiment": "focor_paper", "data.learners": 60, "task.compare_protected": False}
    settings |= {"model.selector.max_generations": 1, "model.selector.trees": 3}
    result = ktbench.train("focor", settings=settings)
    assert not result.tables["features"]["feature"].str.contains("×").any()
    titles = {panel.title for panel in result.panels}
    assert {"Fitness by generation", "Chosen features", "ROC", "Recall by N"} <= titles
    assert "group_popularity" in set(result.tables["recall"]["model"])


def test_an_interrupted_search_resumes_to_the_same_result_and_refits_nothing(monkeypatch):
    settings = ["model=focor", "data.learners=60", "task.baselines=[]", "model.crosses=3"]
    settings += [
        f"model.selector.{each}" for each in ("max_generations=3", "trees=3", "children=4")
    ]
    whole = train("whole", *settings)
    history = pd.read_csv("whole/history.csv")
    assert history["generation"].tolist() == [0, 1, 2, 3]
    fits, fit, stop = [], LGBMClassifier.fit, history["new_masks"][:2].sum()

    def counted(self, X, y):
        fits.append(None)
        if len(fits) == stop + 1:
            raise KeyboardInterrupt
        return fit(self, X, y)

    monkeypatch.setattr(LGBMClassifier, "fit", counted)
    assert command("train", *settings, "hydra.run.dir=broken").code
    succeed("train", "resume=broken")
    assert read_json("broken/metrics.json") == whole
    pd.testing.assert_frame_equal(pd.read_csv("broken/history.csv"), history)
    assert len(fits) == history["new_masks"].sum() + 1


def test_probabilities_are_corrected_for_sampled_negatives(caplog):
    with caplog.at_level("INFO", "ktbench"):
        scored = ktbench.train("focor", settings=QUICK | {"model.negatives": 2000}).predictions
    assert "of the other pairs" in caplog.text
    assert len(scored) == 120 * 32
    assert scored["probability"].mean() == pytest.approx(scored["enrolled"].mean(), rel=0.1)


def test_nothing_that_is_fitted_depends_on_what_test_students_took():
    write_school(60)
    settings = FILES | {"test": False, "task.baselines": [], "model.crosses": 3}
    settings |= {"model.selector.max_generations": 0, "model.selector.trees": 3}
    before = ktbench.train("focor", "taken.csv", settings)
    data = source("enrolments", path="taken.csv").enrolments()
    taken = pd.read_csv("taken.csv")
    tested = taken["student"].isin(data.students["student"][data.student_parts() == TEST])
    taken.assign(course=taken["course"].mask(tested, "C001"))[::-1].to_csv("taken.csv", index=False)
    after = ktbench.train("focor", "taken.csv", settings)
    assert after.metrics == before.metrics and before.metrics["test"] == {}
    pd.testing.assert_frame_equal(after.history, before.history)


def test_a_model_is_handed_no_enrolment_of_a_held_out_student():
    handed = []

    class Spy(Popularity):
        def fit(self, train, valid, run):
            handed.extend([train, valid])
            super().fit(train, valid, run)

    ktbench.train(Spy(), settings={"data.learners": 60})
    whole = source("demo", learners=60).enrolments()
    part_of_row = whole.student_parts()[whole.rows["student"]]
    for candidates, part in zip(handed, (TRAIN, VALID), strict=True):
        own = whole.rows[part_of_row == part].reset_index(drop=True)
        assert 0 < len(own) < len(whole.rows)
        pd.testing.assert_frame_equal(candidates.data.rows, own)


def test_group_popularity_is_the_smoothed_rate_of_the_group():
    settings = {"model.group_by": ["programme", "year"], "data.learners": 150, "task.baselines": []}
    scored = ktbench.train("group_popularity", settings=settings).predictions
    data = source("demo", learners=150).enrolments()
    grid = np.zeros((150, 32))
    grid[data.rows["student"], data.rows["course"]] = 1
    training = data.student_parts() == TRAIN
    group = data.students["programme"] + data.students["year"]
    overall = (grid[training].sum(0) + 10 * grid[training].mean()) / (training.sum() + 10)
    peers = [grid[training & (group == own)] for own in group[data.student_parts() == TEST]]
    expected = [(each.sum(0) + 10 * overall) / (len(each) + 10) for each in peers]
    np.testing.assert_allclose(scored["probability"], np.ravel(expected))


def test_recommends_for_next_term_and_scores_new_courses_from_their_attributes():
    students, _ = write_school()
    ktbench.train("focor", "taken.csv", QUICK | FILES, out="run")
    student = students[(students["programme"] == "programme 2") & (students["year"] == "3")][:1]
    student.assign(term="T2").rename(columns={"student": "who"}).to_csv("new.csv", index=False)
    Path("offer.csv").write_text(
        "course,department,level\nfar,department 1,1\nnear,department 2,3\n"
    )
    predict = ["predict", "run=run", "data.path=new.csv", "data.columns.learner=who"]
    assert "not seen in training" in succeed(*predict, "courses=offer.csv", "out=new").err
    table = pd.read_csv("new/recommendations.csv")
    assert table["course"].tolist() == ["near", "far"] and set(table["term"]) == {"T2"}
    assert table["probability"][0] > 5 * table["probability"][1]
    reason = "students whose programme is programme 2 take courses whose department is department 2"
    assert reason in table["reasons"][0] and "department" not in table["reasons"].fillna("")[1]

    succeed(*predict, "top=3", "out=known")
    assert len(pd.read_csv("known/recommendations.csv")) == 3
    assert "does not read data.students" in refuse(
        *predict[:3], "data=enrolments", "data.students=students.csv", "out=no"
    )
    taken = student[["student"]].merge(pd.read_csv("courses.csv")[["course"]], "cross")
    taken.assign(label=taken.index > 0).to_csv("done.csv", index=False)
    succeed(*predict, "taken=done.csv", "out=rest")
    assert pd.read_csv("rest/recommendations.csv")["course"].tolist() == [taken["course"][0]]
    student.drop(columns="year").to_csv("new.csv", index=False)
    assert "no column 'year'" in refuse(*predict[:3], "out=lacking")


def test_a_labelled_table_trains_evaluates_and_ranks_its_own_pairs():
    flat = source("planted", student_count=90).tables({}, None)["enrolments"].frame
    own, other = flat[: 80 * 48], flat[80 * 48 :]
    result = ktbench.train("focor", own, QUICK | {"selector": "f_test", "model.crosses": 0})
    assert result.metrics["test"]["auc"] > 0.7
    predictor, tested = result.predictor, result.predictions["student"]
    scored = predictor.evaluate(other)
    assert scored.leaks == []
    ranked = predictor.predict(other.drop(columns="label"), top=48)
    np.testing.assert_allclose(
        np.sort(ranked["probability"]), np.sort(scored.predictions["probability"])
    )

    assert set(predictor.evaluate(own[:960]).predictions["student"]) < set(tested)
    seen = own[~own["student"].isin(tested)][:960]
    assert predictor.evaluate(seen).leaks == ["training_learners"]


def test_an_outcome_column_is_marked_and_warned_of():
    write_school(60)
    taken = pd.read_csv("taken.csv").assign(grade="pass")
    result = ktbench.train("focor", taken, QUICK | FILES | {"data.outcome_columns": ["grade"]})
    assert any("'grade' all but gives the label away" in each for each in result.warnings)
    assert result.leaks == ["outcome_columns"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["model=focor", "data=file", "data.path=x.csv"], "data=enrolments"),
        (["model=group_popularity", "model.group_by=program"], "Did you mean 'programme'"),
        (["model=focor", "selector=none", "model.selector.features=[yaer]"], "Did you mean 'year'"),
        (["model=focor", "data=enrolments", "data.path=one.csv"], "no choice to learn"),
    ],
)
def test_a_wrong_setting_gets_a_hint(settings, message):
    pd.DataFrame({"student": range(9), "course": "a"}).to_csv("one.csv", index=False)
    assert message in refuse("train", *settings, "task.baselines=[]", "hydra.run.dir=run")


def test_a_missing_xgboost_is_named_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(ktbench.InputError, match="needs the package xgboost"):
        XGBoost()


def test_a_classifier_that_scikit_learn_cannot_open_is_not_called_damaged():
    from skops.io import dumps

    with pytest.raises(
        ktbench.InputError, match=r"scikit-learn .* cannot open the saved classifier"
    ):
        Logistic().restore({"estimator": dumps(LGBMClassifier())})  # a class that is not trusted
