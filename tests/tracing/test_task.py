from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

import ktbench
from tests.support import demo_frame, read_json, refuse, succeed, train
from tests.tracing.support import trained

pytestmark = pytest.mark.usefixtures("no_figures")
FILE = ["data=file", "data.path=log.csv", "data.skill_separator=;", "data.columns.learner=who"]


@pytest.fixture
def frame():
    frame = demo_frame().rename(columns={"learner": "who"})
    frame.to_csv("log.csv", index=False)
    return frame


def test_scores_every_answer_of_the_test_learners_but_their_first_once(frame):
    metrics = train("run", "model=dkt", "model.window=8", *FILE, "trainer.max_epochs=1")["test"]
    scored = pd.read_parquet("run/predictions.parquet")
    frame["position"] = frame.groupby("who").cumcount()
    expected = frame[frame["who"].isin(scored["learner"]) & (frame["position"] > 0)]
    assert scored["learner"].nunique() == 12
    assert (
        scored.iloc[:, :5].to_numpy().tolist()
        == expected[["who", "position", "item", "skill", "correct"]].to_numpy().tolist()
    )
    truth, guess = scored["correct"], scored["probability"].astype(float)
    independent = [
        roc_auc_score(truth, guess),
        accuracy_score(truth, guess >= 0.5),
        log_loss(truth, guess),
    ]
    assert [metrics[name] for name in ("auc", "acc", "log_loss")] == pytest.approx(independent)


@pytest.mark.parametrize("model", ["dkt", "fm", "gbdt"])
def test_nothing_is_fitted_on_the_test_learners(frame, model):
    settings = {"data.skill_separator": ";", "data.columns.learner": "who"}
    before = trained(model, frame, settings)
    frame.loc[frame["who"].isin(before.predictions["learner"]), ["correct", "hints"]] = [1, 50]
    after = trained(model, frame, settings).metrics
    assert after["test"]["auc"] is None
    assert after["valid"] == before.metrics["valid"]


def test_test_false_scores_validation_data_only():
    full, tuning = (trained("marginal", settings={"test": test}) for test in (True, False))
    assert tuning.metrics["valid"] == full.metrics["valid"] and tuning.metrics["test"] == {}
    assert not set(full.predictions["learner"]) & set(tuning.predictions["learner"])


def test_predict_keeps_the_rows_and_reads_the_file_as_training_did(frame):
    train("run", "model=dkt", *FILE, "trainer.max_epochs=1")
    Path("new.csv").write_text(
        "who,item,skill,correct,note\n"
        "007,Area 1,Area;Shapes,1,=1+1\nNA,new,Juggling,0,\n007,Area 5,Area,,next\n"
        ",Area 5,Area,1,\nNA,Area 2,Area,,\nNA,Area 2,Shapes,,\n"
    )
    told = succeed("predict", "run=run", "data.path=new.csv", "out=out").err
    assert "1 skills on 1 rows were not seen in training ('Juggling')" in told and "1 items" in told
    written = pd.read_csv(
        "out/predictions.csv",
        dtype={"who": str},
        keep_default_na=False,
        na_values={"probability": ""},
    )
    assert (
        written["who"].tolist() == ["007", "NA", "007", "", "NA", "NA"]
        and written["note"][0] == "'=1+1"
    )
    assert written["probability"].isna().tolist() == [False, False, False, True, False, False]
    assert written["probability"][4] == written["probability"][5]  # one question with two skills

    given = pd.read_csv("new.csv", dtype=str, keep_default_na=False)
    returned = ktbench.load("run").predict(given)
    pd.testing.assert_frame_equal(returned.drop(columns="probability"), given)
    np.testing.assert_allclose(returned["probability"], written["probability"], rtol=1e-6)
    mastery = pd.read_csv("out/mastery.csv", dtype=str, keep_default_na=False)
    assert (
        set(mastery["learner"]) == {"007", "NA"}
        and mastery["skill"].nunique() == 12 == len(mastery) / 2
    )


def test_predict_never_overwrites_its_input(frame):
    train("run", "model=marginal", *FILE)
    Path("log.csv").rename("predictions.csv")
    assert "would be overwritten" in refuse(
        "predict", "run=run", "data.path=predictions.csv", "out=."
    )


def test_evaluate_scores_new_learners_and_leaves_out_old_ones(frame):
    train("run", "model=bkt", *FILE)
    other = demo_frame(seed=5).assign(learner=lambda rows: "new " + rows["learner"])
    other.to_csv("other.csv", index=False)
    frame[:-5].to_csv("same.csv", index=False)
    for name in ("other", "same"):
        succeed("evaluate", "run=run", "data=file", f"data.path={name}.csv", f"out={name}")
    metrics = read_json("other/metrics.json")
    assert (metrics["test"]["count"], metrics["leaks"]) == (len(other) - 60, [])
    scored, tested = (pd.read_parquet(f"{each}/predictions.parquet") for each in ("same", "run"))
    assert set(scored["learner"]) == set(tested["learner"])


def test_predict_names_the_columns_of_training_that_a_file_lacks(frame):
    frame.assign(grade=frame.index % 3).to_csv("log.csv", index=False)
    train("run", "model=fm", *FILE, "data.known_columns=[grade]", "trainer.max_epochs=1")
    frame.drop(columns=["item", "hints"]).to_csv("new.csv", index=False)
    assert "lacks" not in succeed("predict", "run=run", "data.path=log.csv", "out=a").err
    warned = succeed("predict", "run=run", "data.path=new.csv", "out=b").err
    assert "lacks: item, hints, grade." in warned
    assert pd.read_csv("b/predictions.csv")["probability"].between(0, 1).all()
