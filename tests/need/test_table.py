"""What need.csv says of a concept that was never tested, and of a perfect record."""

import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.need.model import NeedModel
from tests.support import demo_frame


class Alarmist(NeedModel):
    needs_calibration = False

    def fit(self, problem, run):
        pass

    def predict(self, snapshots):
        return np.where(snapshots.score < 1, 0.9, 0.95)


@pytest.fixture(scope="module")
def log():
    return demo_frame(150, 80)


@pytest.fixture(scope="module")
def predictor(log):
    return ktbench.train(Alarmist(), log, {"data.skill_separator": ";"}).predictor


def test_flagged_rows_come_first_and_those_that_show_little_last(log, predictor):
    need = predictor.predict(log.replace({"skill": {"Fractions": "Juggling"}}))
    shows_little = (need["tested"] == 0) | (need["share_right"] == 1)
    place = np.select([need["flag"] == 1, shows_little], [0, 2], 1)
    assert set(place) == {0, 1, 2} and (np.diff(place) >= 0).all()
    assert (need["probability"].groupby(place).diff().dropna() <= 0).all()
    assert need.loc[need["share_right"] == 1, "probability"].max() < 0.5


def test_an_untested_concept_gets_a_calibrated_estimate(predictor):
    other = demo_frame(300, 80, seed=2)
    other["skill"] = "new " + other["skill"].str.partition(";")[0]
    is_early = other.groupby("learner").cumcount() < 40
    later = other[~is_early].groupby(["learner", "skill"]).head(10)
    shares = later.groupby(["learner", "skill"])["correct"].agg(["mean", "size"]).query("size >= 2")
    need = predictor.predict(other[is_early]).join(shares, ["learner", "concept"], how="inner")
    thirds = need.assign(need=need["mean"] < 0.6).groupby(pd.qcut(need["probability"], 3))
    assert not need["tested"].any() and need["probability"].std() > 0.1
    assert (thirds["need"].mean() - thirds["probability"].mean()).abs().max() < 0.1
