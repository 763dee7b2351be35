"""`evaluate` with `history=`."""

import numpy as np
import pandas as pd
import pytest

import ktbench
from tests.support import SMALL_SCHOOL, demo_frame, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")
COLUMNS = ["learner", "item", "skill", "correct", "time"]


def halves(seed):
    log = demo_frame(learners=80, answers=40, seed=seed)[COLUMNS]
    is_later = log.groupby("learner").cumcount() >= 15
    return log[~is_later], log[is_later]


def trained_on(log):
    return ktbench.train("live", log, {"data.skill_separator": ";", "task.audit": 0}).predictor


def test_it_scores_what_predict_forecasts_and_none_of_the_history():
    predictor, (earlier, later) = trained_on(pd.concat(halves(1))), halves(2)
    result = predictor.evaluate(later, history=earlier)
    expected = predictor.predict(later, history=earlier)["probability"]
    assert result.leaks == [] and result.metrics["test"]["count"] == len(later)
    np.testing.assert_allclose(
        np.sort(result.predictions["probability"]), np.sort(expected), atol=1e-6
    )
    assert result.metrics["test"]["auc"] > predictor.evaluate(later).metrics["test"]["auc"]

    earlier.to_csv("earlier.csv", index=False)
    later.to_csv("later.csv", index=False)
    ktbench.train("live", pd.concat(halves(1)), {"data.skill_separator": ";"}).save("run")
    succeed("evaluate", "run=run", "data.path=later.csv", "history=earlier.csv", "out=out")
    assert read_json("out/metrics.json")["test"]["auc"] == pytest.approx(
        result.metrics["test"]["auc"]
    )


def test_the_training_log_may_be_the_history_but_is_never_scored():
    earlier, later = halves(1)
    later = later[
        ~later.set_index(["learner", "item"]).index.isin(
            earlier.set_index(["learner", "item"]).index
        )
    ]
    result = trained_on(earlier).evaluate(later, history=earlier)
    assert result.leaks == [] and result.metrics["test"]["count"] == len(later)

    whole = trained_on(pd.concat(halves(1)))
    scored = whole.evaluate(halves(1)[1], history=earlier).predictions
    assert set(scored["learner"]) == set(
        whole.evaluate(pd.concat(halves(1))).predictions["learner"]
    )


def test_other_tasks_refuse_it():
    train("run", "model=need_rule", *SMALL_SCHOOL)
    halves(2)[0].to_csv("log.csv", index=False)
    assert "for a tracing model" in refuse(
        "evaluate", "run=run", "data.path=log.csv", "history=log.csv"
    )
