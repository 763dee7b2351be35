"""The flags, the order and the probabilities of need.csv."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import ktbench
from ktbench.need.model import NeedModel
from ktbench.need.predictor import Calibration
from ktbench.need.results import choose_flags
from tests.need.logs import written
from tests.support import demo_frame, real_data

QUICK = {"task.audit": 0, "test": False}
JOINED = QUICK | {"data.skill_separator": ";"}


class Alarmist(NeedModel):
    needs_calibration = False

    def fit(self, problem, run):
        pass

    def predict(self, snapshots):
        return np.where(snapshots.score < 1, 0.9, 0.95)


@pytest.fixture(scope="module")
def alarmist():
    return ktbench.train(
        Alarmist(), demo_frame(80, 80), JOINED | {"task.other_cutoffs": 0}
    ).predictor


@pytest.fixture(scope="module")
def need(alarmist):
    frame = demo_frame(20, 80).replace({"skill": {"Fractions": "Juggling"}})
    return alarmist.predict(frame, {"skill_separator": ";"})


def test_flagged_rows_come_first_and_uninformative_ones_last(need):
    is_uninformative = (need["tested"] == 0) | (need["share_right"] == 1)
    place = np.select([need["flag"] == 1, is_uninformative], [0, 2], 1)
    assert set(place) == {0, 1, 2} and (np.diff(place) >= 0).all()
    assert (need["probability"].groupby(place).diff().dropna() <= 0).all()
    assert need.loc[need["share_right"] == 1, "probability"].max() < 0.5


def test_an_untested_concept_gets_no_probability(need):
    assert need["probability"].isna().equals(need["tested"] == 0)
    assert "Juggling" in set(need.loc[need["tested"] == 0, "concept"])
    assert (need.loc[need["concept"] == "Counting", "tested"] == 1).all()


@pytest.mark.parametrize(
    ("wanted", "flagged"),
    [(None, [2, 3, 5]), (0, []), (1, [2]), (4, [2, 3, 4, 5]), (0.2, [2, 3]), (99, [*range(2, 10)])],
)
def test_flags_worked_by_hand(wanted, flagged):
    need = pd.DataFrame(
        [
            ("rare", 0.99, 0.0, 0),
            ("A", 0.95, 0.8, 1),
            ("A", 0.9, 0.5, 1),
            ("A", 0.8, np.nan, 1),
            ("A", 0.7, 0.0, 1),  # A has seven learners, and so two places
            ("B", 0.5, 0.0, 1),
            ("C", 0.49, 0.0, 1),
            *[("A", 0.1, 0.5, 1)] * 3,
        ],
        columns=["concept", "probability", "share_right", "tested"],
    )
    assert np.flatnonzero(choose_flags(need, wanted)).tolist() == flagged


def test_a_concept_that_few_learners_went_on_with_flags_nobody(caplog):
    few = written(**{f"few {n}": "Rare0 " * 9 for n in range(9)})
    brief = written(**{f"brief {n}": "Counting1 Brief0 Brief0" for n in range(60)})
    frame = pd.concat([demo_frame(learners=60)[few.columns], few, brief])
    predictor = ktbench.train("need_rule", frame, JOINED).predictor
    need = predictor.predict(written(ann="Rare0 Brief0 New0 Counting0"), flags=4)
    assert need[["concept", "tested", "flag"]].values.tolist() == [
        ["Counting", 1, 1],
        ["Brief", 0, 0],
        ["New", 0, 0],
        ["Rare", 0, 0],
    ]
    assert "Nobody is flagged on these concepts" in caplog.text


def test_learners_who_are_long_gone_draw_a_warning(alarmist, caplog):
    for first, warned in (("2024-03-01", False), ("2023-06-01", True)):
        alarmist.predict(written(ann="Area0", bob="Area0").assign(time=[first, "2024-06-01"]))
        assert ("1 of the 2 learners have no answer" in caplog.text) == warned


def test_calibration_recovers_a_known_distortion_and_barely_heeds_one_learner():
    rng = np.random.default_rng(0)
    logits, seen = rng.normal(0, 2, 50_000), rng.integers(0, 30, 50_000)
    truth = expit(0.5 * logits + 0.4 * np.log1p(seen) - 1)
    cases = pd.DataFrame({"seen": seen, "need": rng.random(50_000) < truth, "concept": 0})
    fitted = Calibration.fit(expit(logits), cases.assign(learner=cases.index))
    np.testing.assert_allclose(fitted.apply(expit(logits), seen), truth, atol=0.03)
    of_one = Calibration.fit(expit(logits), cases.assign(learner=0))
    np.testing.assert_allclose(of_one.weights, [1, 0, 0], atol=0.02)


def test_a_run_corrects_a_model_that_is_too_gloomy_unless_it_draws_cutoffs_by_concept():
    class Gloomy(NeedModel):
        def fit(self, problem, run):
            pass

        def predict(self, snapshots):
            return expit(4 - 3 * np.nan_to_num(snapshots.score, nan=0.5))

    gaps = []
    for latest in (None, 60):
        settings = {"data.learners": 300, "task.latest_cutoff": latest, "task.audit": 0}
        settings |= {"task.other_cutoffs": 1}
        table = ktbench.train(Gloomy, settings=settings).tables["by_answers_seen"]
        gaps.append((table["mean_probability"] - table["in_need"]).abs().mean())
    assert gaps[0] < 0.12 and gaps[1] > 0.3


def test_a_real_class_gets_few_flags_and_they_come_true():
    answers = pd.read_csv(real_data("samples/dbe_kt22_answers.csv.gz"), dtype={"student_id": str})
    is_earlier = answers["answered_at"] < "2021-11-01"
    earlier = answers[is_earlier]
    need = ktbench.train("need_gbdt", earlier, JOINED).predictor.predict(earlier)
    later = answers[~is_earlier].rename(columns={"student_id": "learner"})
    later = later.assign(concept=later["concepts"].str.split(";")).explode("concept")
    pair = ["learner", "concept"]
    truth = later.groupby(pair).head(10).groupby(pair)["is_correct"].agg(["mean", "size"])
    judged = need.join(truth[truth["size"] >= 2], on=pair, how="inner")
    in_need = judged["mean"] < 0.6
    assert 0.01 < need["flag"].mean() < 0.25
    tested = judged["tested"] == 1
    assert roc_auc_score(in_need[tested], judged["probability"][tested]) > 0.65
    assert in_need[judged["flag"] == 1].mean() > 1.5 * in_need.mean()
