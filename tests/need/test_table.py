"""What need.csv says of a concept that was never tested, and of a perfect record."""

import numpy as np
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
    is_uninformative = (need["tested"] == 0) | (need["share_right"] == 1)
    place = np.select([need["flag"] == 1, is_uninformative], [0, 2], 1)
    assert set(place) == {0, 1, 2} and (np.diff(place) >= 0).all()
    assert (need["probability"].groupby(place).diff().dropna() <= 0).all()
    assert need.loc[need["share_right"] == 1, "probability"].max() < 0.5


def test_an_untested_concept_gets_no_probability(log, predictor):
    need = predictor.predict(log.replace({"skill": {"Fractions": "Juggling"}}))
    assert need["probability"].isna().equals(need["tested"] == 0)
    assert set(need.loc[need["tested"] == 0, "concept"]) == {"Juggling"}
