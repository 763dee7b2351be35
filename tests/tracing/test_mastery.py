"""Every model's mastery comes from the filter, and so follows the answers."""

import numpy as np
import pandas as pd

from ktbench.tracing.model import TracingModel
from tests.support import demo_frame
from tests.tracing.support import trained

JOINED = {"data.skill_separator": ";"}


class Contrary(TracingModel):
    """Expects the opposite of the last answer."""

    def fit(self, codes, train, valid, run):
        pass

    def predict(self, history, questions):
        last = history.correct[(history.row_of(questions) - 1).clip(min=0)]
        return np.where(questions.seen > 0, 0.8 - 0.6 * last, 0.5)


def moves(predictor, answers, column):
    """For each of one learner's answers but the first, the change on each of its skills."""
    stages = [answers[: count + 1].assign(learner=str(count)) for count in range(len(answers))]
    mastery = predictor.mastery(pd.concat(stages)).set_index(["learner", "skill"])[column]
    return np.array(
        [
            (mastery[str(count), skill] - mastery[str(count - 1), skill]) * (2 * row.correct - 1)
            for count, row in enumerate(answers.itertuples())
            for skill in row.skill.split(";")
            if count
        ]
    )


def test_mastery_follows_each_answer_even_if_the_models_forecast_does_not():
    log = demo_frame()
    result = trained(Contrary(), log, JOINED)
    answers = log[log["learner"] == log["learner"][0]]
    assert (moves(result.predictor, answers, "probability") > 0).all()
    assert (moves(result.predictor, answers, "forecast") <= 0).all()
    assert result.metrics["mastery"]["right_lowers"] > 0.1


def test_mastery_starts_from_the_skills_levels_in_training_and_is_near_that_of_live():
    log, new = demo_frame(200, 80), demo_frame(20, 40, seed=2)
    ours, live = (trained(model, log, JOINED).predictor for model in (Contrary(), "live"))
    found, expected = ours.mastery(new), live.mastery(new)
    assert (found["probability"] - expected["probability"]).abs().mean() < 0.06
    assert (found["low"] < found["probability"]).all() and (
        found["probability"] < found["high"]
    ).all()
    assert expected["forecast"].equals(expected["probability"])


def test_bkt_bounds_its_guess_and_slip():
    log = demo_frame()
    log["correct"] |= np.random.default_rng(0).random(len(log)) < 0.6  # as with easy choices

    def largest(**settings):
        table = trained("bkt", log, JOINED | settings).tables["bkt_parameters"]
        return table[["guess", "slip"]].to_numpy().max()

    assert largest() <= 0.3 and largest(**{"model.max_guess": 1}) > 0.5


def test_repeats_of_one_question_are_not_mastery():
    predictor = trained("marginal", demo_frame(), JOINED).predictor
    skill = predictor.codes.skills.names[0]
    items = {"by heart": ["q"] * 20, "many": [f"q{number}" for number in range(20)]}
    log = pd.DataFrame({"learner": items.keys(), "item": items.values()}).explode("item")
    mastery = predictor.mastery(
        log.assign(skill=skill, correct=1), {"multi_skill": "distinct"}, "met"
    )
    assert mastery["level"].tolist() == ["too few answers", "secure"]
    assert mastery["probability"].diff().iloc[1] > 0.1
