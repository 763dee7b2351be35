"""Ways in which data gives its own answers away. Each is prevented, or else marked."""

import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.data.leaks import copied_learners
from tests.support import demo_frame, real_data, source
from tests.tracing import leaky

JOINED = {"data.skill_separator": ";", "task.audit": 0}
PLAIN = ["learner", "item", "skill", "correct", "time"]


@pytest.fixture(scope="module")
def log():
    return demo_frame(100, 60)[PLAIN]


@pytest.fixture(scope="module")
def result(log):
    return ktbench.train("live", log, JOINED)


def run(frame, model="marginal", **settings):
    return ktbench.train(model, frame, JOINED | settings)


def scored(result, column="learner"):
    return set(result.predictions[column])


CHANGES = {
    "less its first day": lambda log: log[log["time"] > log["time"].min() + 86_400],
    "only the later half": lambda log: log[log.groupby("learner").cumcount() >= 20],
    "a random half": lambda log: log.sample(frac=0.5, random_state=0),
    "a random half, with no times": lambda log: log[::2].drop(columns="time"),
    "one skill": lambda log: log[log["skill"] == log["skill"].mode()[0]],
}


@pytest.mark.parametrize("change", CHANGES)
def test_evaluate_scores_only_the_test_learners_of_a_changed_training_log(log, result, change):
    found = result.predictor.evaluate(CHANGES[change](log))
    assert found.leaks == [] and scored(found) <= scored(result) and len(scored(found)) >= 10


@pytest.mark.parametrize("times", [True, False])
def test_evaluate_marks_training_learners_under_other_ids(log, result, times):
    renamed = log.assign(learner="new " + log["learner"].str[::-1])[5:]
    found = result.predictor.evaluate(renamed if times else renamed.drop(columns="time"))
    assert found.leaks == ["training_learners"]


def test_evaluate_marks_a_log_of_training_learners_alone(log, result):
    found = result.predictor.evaluate(log[~log["learner"].isin(scored(result))][3:])
    assert found.leaks == ["training_learners"]


def test_evaluate_scores_all_of_another_class_that_is_numbered_alike(result):
    found = result.predictor.evaluate(demo_frame(100, 60, seed=2)[PLAIN])
    assert found.leaks == [] and len(scored(found)) == 100


@pytest.mark.parametrize("fold", [0, 4])
def test_evaluate_repeats_a_split_by_item(log, fold):
    trained = run(log, "live", **{"task.split": "item", "data.fold": fold})
    again = trained.predictor.evaluate(log)
    pd.testing.assert_frame_equal(again.predictions, trained.predictions)
    assert again.leaks == []
    assert scored(trained.predictor.evaluate(log[50:]), "item") <= scored(trained, "item")


def test_after_a_split_by_time_moved_dates_do_not_pass_for_later_answers(log):
    trained = run(log, **{"task.split": "time"})
    assert trained.predictor.evaluate(log[::2]).leaks == []
    moved = trained.predictor.evaluate(log.assign(time=log["time"] + 365 * 86_400))
    before_the_cut = log.loc[log["time"] < trained.predictor.data.until, "learner"]
    assert moved.leaks == ["training_learners"] or not scored(moved) & set(before_the_cut)


def with_copies(log, share=1.0):
    copied = log[log["learner"].isin(log["learner"].unique()[: round(share * 100)])]
    return copied.assign(learner="twin of " + copied["learner"])


COPIES = {
    "everyone": lambda log: pd.concat([log, with_copies(log)]),
    "a tenth": lambda log: pd.concat([log, with_copies(log, 0.1)]),
    "a day later": lambda log: pd.concat([log, with_copies(log).assign(time=log["time"] + 86_400)]),
    "less the start": lambda log: pd.concat([log, with_copies(log).groupby("learner").tail(-5)]),
    "with no times": lambda log: pd.concat([log, with_copies(log)]).drop(columns="time"),
}


@pytest.mark.parametrize("copies", COPIES)
def test_a_learner_under_two_ids_counts_once(log, copies):
    found, honest = run(COPIES[copies](log)), run(log)
    assert found.metrics["test"] == honest.metrics["test"] and found.leaks == []
    assert any("two ids" in warning for warning in found.warnings)


def test_short_histories_are_not_left_doubled_among_copies(log):
    mixed = log[(log["learner"] < "learner-0050") | (log.groupby("learner").cumcount() < 3)]
    twice = pd.concat([mixed, with_copies(mixed)])
    assert run(twice).record.data["rows"]["answers"]["kept"] == len(mixed)


def test_copies_on_both_sides_of_a_given_split_are_marked(log):
    assert run(log, **{"data.test_path": with_copies(log, 0.2)}).leaks == ["copied_learners"]


@pytest.mark.parametrize(("learners", "questions"), [(10, 12), (2000, 12), (500, 40)])
def test_learners_who_agree_by_chance_on_one_test_all_stay(learners, questions):
    rng = np.random.default_rng(0)
    margin = rng.normal(0.5, 1.5, (learners, 1)) + rng.normal(0, 1.5, questions)
    learner, item = np.divmod(np.arange(margin.size), questions)
    correct = (rng.logistic(size=margin.shape) < margin).astype(int).ravel()
    test = pd.DataFrame({"learner": learner, "item": item, "correct": correct})
    found = run(test.assign(time=1_700_000_001 + 31 * item))
    assert found.record.data["rows"]["answers"]["kept"] == len(test)


@pytest.mark.parametrize("name", ["assist2009", "assist2015", "statics2011", "forget_se"])
def test_real_learners_are_not_taken_for_copies(name):
    real_data(name)
    assert copied_learners(source(name).load()).empty


@pytest.fixture(scope="module")
def tries():
    """Each question is tried until it is right, with a count of the tries and hints so far."""
    rng = np.random.default_rng(0)
    learner, item = np.divmod(np.arange(3000), 30)
    count = rng.geometric(0.55, 3000)
    frame = pd.DataFrame({"learner": learner, "item": item}).loc[np.repeat(range(3000), count)]
    frame["attempts"] = frame.groupby(level=0).cumcount() + 1
    frame["correct"] = (frame["attempts"] == np.repeat(count, count)).astype(int)
    asked_for_hint = (rng.random(len(frame)) < 0.5) & (frame["correct"] == 0)
    frame["hints"] = asked_for_hint.groupby(level=0).cumsum()
    frame["device"] = rng.integers(0, 2, 3000)[frame.index]
    return frame.reset_index(drop=True)


def total(tries, column):
    return tries.groupby(["learner", "item"])[column].transform("max")


@pytest.mark.parametrize("column", ["hints", "attempts", "clicks"])
def test_a_column_that_tells_a_later_try_is_left_out(tries, column):
    plain = tries[["learner", "item", "correct"]]
    values = total(tries, "hints" if column == "hints" else "attempts")
    settings = {"model.trees": 10, "data.extra_columns": [] if column in tries else [column]}
    found = run(plain.assign(**{column: values}), "gbdt", **settings)
    assert found.metrics["test"] == run(plain, "gbdt", **{"model.trees": 10}).metrics["test"]
    assert any(f"'{column}'" in warning for warning in found.warnings)
    assert found.predictor.predict(plain.assign(**{column: values}))["probability"].notna().all()


def test_a_column_that_holds_the_next_answer_is_marked(log):
    found = run(log.assign(then=log["correct"].shift(-1)), **{"data.extra_columns": ["then"]})
    assert found.leaks == ["answer_in_column"]


@pytest.mark.parametrize("form", ["left", "on the first try"])
def test_a_total_in_another_form_is_marked(tries, form):
    left = total(tries, "attempts") - tries["attempts"]
    attempts = left if form == "left" else left.where(tries["attempts"] == 1)
    assert run(tries.assign(attempts=attempts)).leaks == ["answer_in_column"]


@pytest.mark.parametrize("keys", [["learner"], ["learner", "skill"]])
def test_a_final_score_on_every_row_is_marked_or_left_out(log, keys):
    final = log.groupby(keys)["correct"].transform("mean").mul(100).round()
    found = run(log.assign(final=final), **{"data.extra_columns": ["final"]})
    assert found.leaks == ["answer_in_column"] or "column:final" not in found.predictor.columns


def test_counts_so_far_and_a_sittings_device_are_kept(tries):
    found = run(tries, **{"data.extra_columns": ["device"], "data.known_columns": []})
    assert {"hints", "attempts", "column:device"} <= set(found.predictor.columns)


def noise(log):
    return np.random.default_rng(0).random(len(log))


KNOWN = {
    "the answer in words": (lambda log: log["correct"].map({1: "well done", 0: "oops"}), True),
    "points with noise": (lambda log: log["correct"] + noise(log) * 1.1, True),
    "the option chosen": (lambda log: (log["item"].factorize()[0] + log["correct"]) % 2, True),
    "a hint marks it wrong": (lambda log: (log["correct"] == 0) & (noise(log) < 0.3), True),
    "the item's difficulty": (lambda log: log.groupby("skill")["correct"].transform("mean"), False),
    "a number for each row": (lambda log: np.arange(len(log)), False),
    "the learner's year": (lambda log: log["learner"].factorize()[0] % 3, False),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_column_is_marked_if_it_gives_the_answer_away(log, name):
    column, is_leak = KNOWN[name]
    found = run(log.assign(extra=column(log)), **{"data.known_columns": ["extra"]})
    assert found.leaks == ["answer_in_column"] * is_leak


@pytest.fixture(scope="module")
def new_class():
    log = demo_frame(20, 40, seed=3)[PLAIN]
    return log, log.groupby("learner").tail(10)


@pytest.mark.parametrize(
    "form",
    ["questions", "answers", "another zone", "minutes", "dates alone", "answers with no times"],
)
def test_a_row_that_is_in_the_history_too_is_forecast_from_what_came_before(
    result, new_class, form
):
    history, asked = new_class
    if form == "dates alone":
        history = history.assign(time=history["time"] // 86_400 * 86_400)
    if form == "answers with no times":
        history = history.drop(columns="time")
    asked = history.loc[asked.index]
    honest = result.predictor.predict(history).loc[asked.index, "probability"]
    if form in ("another zone", "minutes"):
        later = asked["time"] + 3600 if form == "another zone" else np.ceil(asked["time"] / 60) * 60
        asked = asked.assign(time=later)
    if "answers" not in form:
        asked = asked.drop(columns="correct")
    found = result.predictor.predict(asked, history=history)["probability"]
    # Of several tries on one date, nothing tells which is asked, so it is taken for the first.
    is_clear = ~history.duplicated(["learner", "item", *history.filter(["time"])], keep=False)
    is_clear = is_clear[asked.index] | (form != "dates alone")
    np.testing.assert_allclose(found[is_clear], honest[is_clear], atol=1e-6)


@pytest.mark.parametrize("days", [0.5, 7])
def test_questions_that_are_asked_again_later_see_the_whole_history(result, new_class, days):
    history, asked = new_class
    again = asked.drop(columns="correct").assign(time=history["time"].max() + days * 86_400)
    in_one_file = result.predictor.predict(pd.concat([history, again]))["probability"]
    found = result.predictor.predict(again, history=history)["probability"]
    np.testing.assert_allclose(found, in_one_file[len(history) :], atol=1e-6)


def test_questions_with_no_times_that_repeat_the_history_are_refused_or_doubted(
    result, new_class, caplog
):
    history, asked = new_class
    questions = asked[["learner", "item", "skill"]]
    with pytest.raises(ktbench.InputError, match="overlap"):
        result.predictor.predict(questions, history=history)
    result.predictor.predict(questions, history=history.drop(asked.index))
    assert "overlap" not in caplog.text
    result.predictor.predict(questions.groupby("learner").tail(1), history=history)
    assert "may overlap" in caplog.text


class CopiesEveryTenth(leaky.Classmates):
    def predict(self, history, questions):
        own = history.correct[history.row_of(questions).clip(max=len(history) - 1)]
        return np.where(questions.seen % 10 == 0, own, super().predict(history, questions))


@pytest.mark.parametrize("seed", range(5))
def test_a_model_that_reads_classmates_gets_every_check(log, seed):
    settings = {"task.split": "time", "task.audit": 200, "seed": seed}
    assert run(log, CopiesEveryTenth(), **settings).leaks == ["audit"]


@pytest.mark.parametrize("horizon", [1, 3])
def test_live_passes_all_those_checks(log, horizon):
    found = run(log, "live", **{"task.split": "time", "task.audit": 200, "task.horizon": horizon})
    assert (found.metrics["audit"]["checked"], found.leaks) == (200, [])
