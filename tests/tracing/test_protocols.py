"""The splits by time and by item, given splits, horizons, learning curves and refitting."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.tracing.model import TracingModel
from ktbench.tracing.models.dkt import DKT
from tests.support import real_data, refuse
from tests.tracing.support import REPRESENTATIVES, trained

DAY = pd.Timedelta(days=1)
START = pd.Timestamp("2024-01-01")


def class_log(learners=10, days=20):
    """Everyone answers one item a day."""
    learner, day = np.divmod(np.arange(learners * days), days)
    correct = np.random.default_rng(0).integers(0, 2, len(day))
    columns = {"learner": [f"L{each}" for each in learner], "item": [f"q{each}" for each in day]}
    return pd.DataFrame(columns).assign(skill=day % 3, correct=correct, time=START + day * DAY)


class Spy(TracingModel):
    """Keeps what it is given, and predicts from how many answers it may see."""

    fits: ClassVar = []

    def fit(self, codes, train, valid, run):
        self.fits.append((codes, train, valid, run.chosen()))
        run.choose("an epoch")

    def predict(self, history, questions):
        return questions.seen / 100


def spied(log, **settings):
    Spy.fits.clear()
    result = ktbench.train(Spy(), log, {f"task.{key}": value for key, value in settings.items()})
    seen = (result.predictions["probability"] * 100).round().astype(int)
    return result, result.predictions.assign(seen=seen), Spy.fits


def days(rows):
    return sorted(set((rows.columns["time"] - START.timestamp()) // 86_400))


def test_by_time_fits_on_the_past_and_scores_with_the_history_so_far():
    result, scored, [(codes, train, valid, _)] = spied(
        class_log(), split="time", test_from="2024-01-16"
    )
    assert days(train.history) == list(range(12)) and len(codes.items.names) == 12
    assert days(valid.history) == list(range(15)) and days(valid.questions) == [12, 13, 14]
    assert len(scored) == 50 and set(scored["position"]) == set(range(15, 20))
    assert (scored["seen"] == scored["position"]).all() and result.leaks == []
    pd.testing.assert_frame_equal(
        result.predictor.evaluate(class_log()).predictions, result.predictions
    )


def test_after_a_split_by_time_new_learners_are_scored_from_their_start():
    predictor, log = spied(class_log(), split="time")[0].predictor, class_log()
    log["learner"] = log["learner"].mask(log["learner"] != "L0", "new " + log["learner"])
    assert predictor.evaluate(log).metrics["test"]["count"] == 4 + 9 * 19


def test_by_time_holds_out_the_last_fifth_unless_told():
    assert set(spied(class_log(), split="time")[1]["position"]) == set(range(16, 20))
    assert len(spied(class_log(), split="time", test_from=START + 18 * DAY)[1]) == 20


def test_by_item_leaves_the_test_items_out_of_training_and_of_every_history():
    log = class_log()
    _, scored, [(codes, train, valid, _)] = spied(log, split="item", score_first=True)
    tested = set(scored["item"])
    assert len(tested) == 4 and len(scored) == 40 and not tested & set(codes.items.names)
    assert len(train.history) == len(valid.history) == 120 and len(valid.questions) == 40
    others_before = (~log["item"].isin(tested)).groupby(log["learner"]).cumsum()
    assert scored["seen"].tolist() == others_before[log["item"].isin(tested)].tolist()


def test_a_horizon_hides_the_answers_between_and_scores_the_same_rows():
    (near, _, _), (far, scored, _) = spied(class_log()), spied(class_log(), horizon=5)
    assert (scored["seen"] == (scored["position"] - 4).clip(lower=0)).all()
    assert near.record.scored_rows == far.record.scored_rows


def test_a_learning_curve_has_nested_learners_four_to_one_and_the_same_test_rows():
    log = class_log(learners=50).assign(item=lambda log: log["learner"])
    used, rows = [], set()
    for count in (10, 25, 40):
        result, _, [(codes, _, valid, _)] = spied(log, train_learners=count)
        assert (
            len(codes.items.names) == count * 4 // 5
            and len(set(valid.history.sequence)) == count // 5
        )
        used.append(set(codes.items.names))
        rows.add(result.record.scored_rows)
        assert not used[-1] & set(result.predictions["learner"])
    assert used[0] < used[1] < used[2] and rows == {spied(log)[0].record.scored_rows}


def test_refitting_trains_on_both_parts_with_what_validation_chose():
    _, _, [(_, train, valid, nothing), (_, both, none, chosen)] = spied(class_log(), refit=True)
    assert len(both.history) == len(train.history) + len(valid.history) == 160
    assert (nothing, none, chosen) == (None, None, "an epoch")


def test_a_network_is_refitted_for_its_best_number_of_epochs():
    settings = {"data.learners": 60, "data.answers": 30, "task.audit": 0}
    once = ktbench.train(DKT(lr=0.05), "demo", settings)
    twice = ktbench.train(DKT(lr=0.05), "demo", settings | {"task.refit": True})
    best = once.history.set_index("epoch")["valid_log_loss"].idxmin()
    assert best < len(once.history) and (twice.history["stage"] == "model.refit").sum() == best
    assert twice.metrics["valid"] == once.metrics["valid"]
    assert twice.metrics["test"]["auc"] != once.metrics["test"]["auc"]


def test_a_given_test_file_is_absent_from_training():
    log = class_log()
    later = log["time"] >= START + 15 * DAY
    Spy.fits.clear()
    result = ktbench.train(Spy(), log[~later], {"data.test_path": log[later]})
    [(_, train, valid, _)] = Spy.fits
    assert max(days(train.history) + days(valid.history)) == 14 and result.leaks == []
    assert len(result.predictions) == 50
    assert ktbench.train(Spy(), log[later], {"data.test_path": log[~later]}).leaks != []


@pytest.fixture(scope="module")
def unlearnable():
    """Every item has its own coin's answer for all learners, and is set on one day only."""
    rng, learners, items = np.random.default_rng(1), 6, 3000
    learner, item = np.divmod(np.arange(learners * items), items)
    log = pd.DataFrame({"learner": learner, "item": item, "skill": item % 7})
    return log.assign(correct=rng.integers(0, 2, items)[item], time=START + item * DAY / 10)


@pytest.mark.parametrize("model", REPRESENTATIVES)
@pytest.mark.parametrize(
    "protocol",
    [
        {"task.split": "time", "task.horizon": 2, "task.refit": True},
        {"task.split": "item", "task.train_learners": 5, "task.score_first": True},
    ],
    ids=["time", "item"],
)
def test_a_model_is_at_chance_on_what_cannot_be_learnt(model, protocol, unlearnable):
    # By time, an item that classmates had already answered could fairly be learnt. Here none has.
    log = unlearnable[unlearnable["learner"] < 2]
    log = log.assign(learner=log["learner"] + 2 * (log["item"] % 5))
    settings = {"trainer.max_epochs": 1, "task.audit": 1}
    metrics = ktbench.train(model, log, settings | protocol).metrics
    assert 0.43 < metrics["test"]["auc"] < 0.57 and metrics["leaks"] == []


def test_the_same_log_split_by_learner_can_be_learnt(unlearnable):
    assert trained("irt", unlearnable).metrics["test"]["auc"] > 0.9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["task.split=time", "task.test_from=soon"], "is not a date"),
        (["task.split=time", "task.test_from=2024-13-45"], "is not a date"),
        (["task.split=time", "task.test_from=01/02/2024"], "day or the month first"),
        (["task.split=time", "task.test_from=2030-01-01"], "no answer from"),
        (["task.split=time", "task.test_from=2020-01-01"], "no answer before"),
        (["task.split=time", "data.columns.time=false"], "needs the time"),
        (["task.split=time", "data.fold=1"], "has no folds"),
        (["task.test_from=2024-01-10"], "Add task.split=time"),
        (["task.split=item", "data.columns.item=false"], "needs each answer's item"),
        (["task.split=item", "data.test_path=log.csv"], "its own split"),
        (["task.train_learners=9"], "more than the 8 learners"),
        (["task.refit=true", "task.validation=false"], "task.validation=true"),
        (["task.groups=[school]"], "no column 'school'"),
    ],
)
def test_a_fault_gets_one_message_that_names_it(settings, cause):
    class_log().to_csv("log.csv", index=False)
    assert cause in refuse("train", "model=marginal", "data=file", "data.path=log.csv", *settings)


def test_a_papers_own_files_and_protocol():
    folder = real_data("gervet_assist2009")
    settings = {"task.refit": True, "task.score_first": True, "task.audit": 0}
    settings["data.test_path"] = folder / "preprocessed_data_test.csv"
    metrics = ktbench.train("best_lr", folder / "preprocessed_data_train.csv", settings).metrics
    assert metrics["test"]["count"] == 58_266 and metrics["test"]["auc"] > 0.765
