"""What a roster chooses, and the estimates that it chooses by."""

import copy
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from ktbench import InputError, Roster
from tests.support import ROOT, demo_frame, real_data, succeed
from tests.tutor.support import DAY, START, answers, assert_same

sys.path.append(str(ROOT / "scripts"))
from benchmarks import choices


def course(skills="CBA", each=12):
    """A is needed for B, and B for C. The table lists them the other way round."""
    roster = Roster()
    roster.add_items([{"item": f"{s}{n}", "skills": s} for s in skills for n in range(each)])
    roster.add_graph(pd.DataFrame({"from": ["A", "B"], "to": ["B", "C"]}))
    return roster


def levels(roster, learner):
    return dict(roster.mastery(learner)[["skill", "level"]].to_numpy())


def test_practice_follows_the_graph_and_moves_on_at_mastery():
    roster, asked = course(), []
    while choice := roster.next("ann"):
        assert choice.probability == roster.predict("ann", choice.item)
        roster.record("ann", True, choice.item)
        asked.append(choice.item)
    assert "".join(item[0] for item in asked) == "AAAABBBBCCCC" and len(set(asked)) == 12
    assert set(levels(roster, "ann").values()) == {"secure"}


def test_practice_stays_on_a_weak_skill_and_varies_the_question():
    roster, asked = course(each=3), []
    for _ in range(12):
        asked.append(roster.next("ann").item)
        roster.record("ann", False, asked[-1])
    assert set(asked) == {"A0", "A1", "A2"}
    assert all(one != other for one, other in pairwise(asked))
    assert roster.next("ann").reason.startswith("Weak on “A”: 0 of the last 10 answers right.")


def test_trouble_sends_a_learner_back_to_a_prerequisite():
    roster = course()
    for number in range(5):
        roster.record("ann", False, f"C{number}")
    choice = roster.next("ann")
    assert choice.item[0] == "A" and "It comes before “C”" in choice.reason
    assert roster.next("ann", items=["C7", "B2"]).item == "B2"
    assert roster.next("ann", items=["unknown"]).item == "unknown"
    assert roster.next("ann", items=[]) is None and Roster().next("ann") is None


def test_practice_asks_nothing_that_they_got_right_but_for_a_drill():
    roster = Roster()
    roster.record("ann", True, "q1", "Area")
    assert roster.next("ann") is None
    roster.record("ann", True, "times tables")
    assert roster.next("ann").item == "times tables"


@pytest.mark.parametrize("each", [2, 3, 4])
def test_practice_leaves_no_small_skill_short_of_secure(each):
    roster, asked = course(each=each), []
    while (choice := roster.next("ann")) and len(asked) < 60:
        roster.record("ann", len(asked) not in (0, 1), choice.item)
        asked.append(choice.item)
    assert choice is None and set(levels(roster, "ann").values()) == {"secure"}
    assert all(one != other for one, other in pairwise(asked))


def test_a_name_in_the_graph_is_no_skill_but_a_path_leads_through_it():
    roster = course(skills="CA")
    for number in range(5):
        roster.record("ann", False, f"C{number}")
    assert set(levels(roster, "ann")) == {"A", "C"} and roster.next("ann").item[0] == "A"


def test_an_items_first_skills_count_for_its_earlier_answers(any_roster):
    items, expected = [{"item": n, "skills": "Area"} for n in range(5)], Roster()
    expected.add_items(items)
    for roster in (any_roster, expected):
        for number in range(5):
            roster.record("ann", True, number)
    any_roster.add_items(items)
    assert levels(any_roster, "ann") == {"Area": "secure"}
    assert_same(any_roster, expected)

    any_roster.add_items([{"item": 0, "skills": "Ratio"}])  # a change holds from then on
    any_roster.record("ann", True, 0)
    assert any_roster.mastery("ann")["answers"].tolist() == [5, 1]


def test_a_missed_question_that_is_still_too_hard_is_a_last_resort():
    roster = Roster()
    roster.add_items(
        [{"item": "hard", "skills": "A", "difficulty": 5}, {"item": "fair", "skills": "B"}]
    )
    roster.record("ann", False, "hard")
    assert roster.next("ann").item == "fair"
    roster.record("ann", True, "fair")
    assert roster.next("ann").item == "hard"


def test_a_rating_is_not_taken_for_a_logit():
    roster = Roster()
    roster.add_items(pd.DataFrame({"item": range(6), "difficulty": [1, 2, 3, 3, 2, 1]}))
    assert roster.difficulty().nunique() == 1 and roster.items()["rating"].nunique() == 3


def test_practice_aims_at_seven_in_ten():
    roster = Roster()
    roster.add_items([{"item": d, "skills": "A", "difficulty": d} for d in range(-5, 6)])
    assert roster.difficulty().to_numpy() == pytest.approx(range(-5, 6), abs=1e-5)
    chances = {str(item): roster.predict("ann", item) for item in range(-5, 6)}
    assert roster.next("ann").item == min(chances, key=lambda item: abs(chances[item] - 0.7))


def test_the_class_page_has_the_same_levels_and_mostly_the_same_first_step():
    log = demo_frame(learners=30, answers=60)[["learner", "item", "skill", "correct", "time"]]
    log.assign(time=START + log.groupby("learner").cumcount()).to_csv("log.csv", index=False)
    succeed("advise", "data.path=log.csv", "data.skill_separator=;", "out=out")
    roster = Roster()
    roster.record_log("log.csv", {"skill_separator": ";"})
    page = pd.read_csv("out/mastery.csv", dtype={"learner": "str"})
    both = page.merge(roster.mastery().astype("str"), on=["learner", "skill"])
    assert len(both) == len(page) and both["level_x"].nunique() == 5
    assert both["level_x"].tolist() == both["level_y"].tolist()

    steps = pd.read_csv("out/next.csv", dtype={"learner": "str"}).query("rank == 1")
    chosen = [roster.next(learner).reason for learner in steps["learner"]]
    is_same = [f"“{skill}”" in reason for skill, reason in zip(steps["skill"], chosen, strict=True)]
    assert np.mean(is_same) > 0.9  # the page passes over a skill whose questions are all too easy


def test_knowing_one_answer_by_heart_is_not_mastery():
    def mastery_after(items):
        roster = Roster()
        for number in range(3):
            roster.record("ann", False, f"early {number}", "Area")
        before = roster.mastery("ann")["probability"][0]
        for item in items:
            roster.record("ann", True, item, "Area")
        after = roster.mastery("ann").iloc[0]
        return after["probability"] - before, after["level"]

    by_heart, two_others = mastery_after(["q"] * 20), mastery_after(["q", "r"])
    assert 0 < by_heart[0] < two_others[0] and by_heart[1] == "too few answers"
    assert mastery_after(range(20))[1] == "secure"

    alone = Roster()
    for _ in range(20):
        alone.record("ann", True, "q", "Area")
        alone.record("ann", True, "drill")
    assert levels(alone, "ann") == {"Area": "too few answers", "drill": "secure"}


@pytest.fixture(scope="module")
def item_bank():
    """A roster that has seen 400 simulated learners. The odd items do not discriminate."""
    rng = np.random.default_rng(0)
    ease, slope = rng.normal(size=120), np.tile([1.6, 0.2], 60)
    correct = rng.random((400, 120)) < expit(rng.normal(size=(400, 1)) * slope + ease)
    learner, item = np.divmod(np.arange(correct.size), 120)
    log = pd.DataFrame({"learner": learner, "item": item, "correct": correct.ravel()})
    roster = Roster()
    forecast = roster.record_log(log.sample(frac=1, random_state=0))
    return roster, ease, slope, log.assign(forecast=forecast)


def test_placement_asks_what_tells_most_and_stops_with_an_honest_interval(item_bank):
    roster, ease, slope, _ = item_bank
    roster, rng, asked, covered = copy.copy(roster), np.random.default_rng(1), [], []
    for number, truth in enumerate(rng.normal(size=150)):
        learner, own = f"new {number}", []
        while choice := roster.next(learner, "placement"):
            own.append(item := int(choice.item))
            roster.record(learner, rng.random() < expit(truth * slope[item] + ease[item]), item)
        assert len(set(own)) == len(own)
        _, low, high = roster.ability(learner)
        asked.append(own)
        covered.append(low < truth < high)
    assert 8 < np.median(list(map(len, asked))) < 25
    assert np.mean(np.concatenate(asked) % 2 == 0) > 0.95
    assert 0.82 < np.mean(covered) < 0.97


def test_ability_is_unknown_at_first_and_less_sure_after_a_pause():
    roster = Roster()
    assert roster.ability("ann") == pytest.approx((0, -1.645, 1.645))
    for item in range(10):
        roster.record("ann", True, item, time=START)
    now, later = roster.ability("ann"), roster.ability("ann", START + 200 * DAY)
    assert later.low < now.low < now.estimate == later.estimate and now.estimate > 0


def test_calibration_is_that_of_the_forecasts_before_each_answer(item_bank):
    roster, *_, log = item_bank
    tenths = log.groupby((log["forecast"].astype(float) * 10).astype(int))
    expected = tenths.agg(n=("correct", "size"), p=("forecast", "mean"), y=("correct", "mean"))
    found = roster.calibration()
    np.testing.assert_allclose(found[["answers", "forecast", "observed"]], expected, atol=1e-5)
    assert Roster().calibration().empty


def test_review_brings_back_what_is_about_to_be_forgotten():
    roster = Roster()
    for day in (0, 1, 3, 7, 20, 50, 100):
        roster.record("ann", True, "rehearsed", time=START + day * DAY)
    roster.record("ann", True, "seen once", time=START + 100 * DAY)
    roster.record("ann", False, "never learnt", time=START + 100 * DAY)

    def due(day, items=None):
        choice = roster.next("ann", "review", items, START + day * DAY)
        return choice and choice.item

    assert [due(100.1), due(110), due(102, ["rehearsed"])] == [None, "seen once", None]
    assert due(2000, ["rehearsed"]) == "rehearsed"
    assert "answered it 10 days ago" in roster.next("ann", "review", time=START + 110 * DAY).reason
    assert roster.next("ann", "review").item == "seen once"  # by the clock
    assert roster.next("bob", "review") is None


@pytest.mark.parametrize("item", ["q0", "a new one", None])
@pytest.mark.parametrize("tries", [1, 3])
def test_a_forecast_falls_over_days_and_months(item, tries):
    roster = Roster()
    for number in range(3 * tries):
        roster.record("ann", True, f"q{number % 3}", "Area", START + 60 * number)
    days = np.array([0.01, 1, 7, 30, 180, 720])
    chances = [roster.predict("ann", item, "Area", time) for time in START + DAY * days]
    assert (np.diff(chances) < 0).all() and chances[0] - chances[-1] > 0.1


def worded_items():
    words = ["add the two small numbers", "prove the integral converges"]
    return pd.DataFrame(
        {"item": range(60), "skills": "Maths", "text": [f"{n}: {words[n % 2]}" for n in range(60)]}
    )


@pytest.mark.parametrize("up_front", [True, False])
def test_a_new_item_starts_from_its_text(up_front):
    learner, item = np.divmod(np.arange(30 * 40), 40)
    correct = np.random.default_rng(0).random(len(item)) < np.where(item % 2, 0.3, 0.85)
    log = pd.DataFrame({"learner": learner, "item": item, "correct": correct})
    roster, single = Roster.open("tutor.db"), Roster()
    for each in (roster, single):
        if up_front:
            each.add_items(worded_items())
        if each is roster:
            each.record_log(log)
        else:
            each.record_batch(log.to_dict("records"))
        if not up_front:
            each.add_items(worded_items())
        each.add_items(
            [{"item": "last", "skills": "Maths", "text": "61: prove the integral diverges"}]
        )
    new = roster.difficulty()[40:].to_numpy()
    assert new[1:20:2].min() > new[:20:2].max() + 1 and new[-1] > new[0] + 0.5
    assert_same(single, roster)
    assert_same(Roster.open("tutor.db"), roster)


def test_items_and_a_graph_are_read_as_users_save_them():
    Path("items.csv").write_text(
        "Our questions\n\nQuestion ID;Topic;Difficulty\nq1;Area;1,5\nq2;Ratio;n/a\nq3;Area|Ratio;-1\n"
    )
    Path("graph.csv").write_text("Skill\tPrerequisite\nratio\tArea\n")
    roster = Roster()
    roster.add_items("items.csv")
    roster.add_items(pd.DataFrame({"item": ["q1", "q4"]}))
    roster.add_graph("graph.csv")
    assert roster.items()["skills"].tolist() == [["Area"], ["Ratio"], ["Area", "Ratio"], ["q4"]]
    assert roster.difficulty().tolist() == pytest.approx([1.5, -0.5, -1, -0.5])
    assert roster.graph().to_numpy().tolist() == [["Area", "Ratio"]]
    with pytest.raises(InputError, match="difficulty of 'q2' is 'about 2'"):
        roster.add_items(pd.DataFrame({"item": ["q1", "q2"], "difficulty": ["1", "about 2"]}))
    with pytest.raises(InputError, match="cycle"):
        roster.add_graph([("Ratio", "Area")])
    roster.add_graph([("Ratio", "Area")], replace=True)
    assert roster.next("ann", items=["q1", "q2"]).item == "q2"


def test_asking_changes_nothing():
    roster, untouched = Roster(), Roster()
    for record in answers(100):
        for goal in ("practice", "placement", "review"):
            roster.next(record["learner"], goal, time=record["time"])
            roster.next(record["learner"], goal, ["q1", "unknown"])
        roster.record(**record)
    untouched.record_batch(answers(100))
    assert_same(roster, untouched)


def test_ten_chosen_questions_place_real_learners_as_well_as_fifteen_random_ones():
    roster, public = choices.eedi_roster(real_data("eedi/valid_task_4.csv").parent)
    chosen, random = (
        np.mean([choices.placed_auc(roster, public, mask, *how) for mask in choices.MASKS])
        for how in ((10, True), (15, False))
    )
    assert chosen >= max(0.755, random)


def test_a_real_persons_reviews_are_forecast_well():
    log = choices.anki_reviews(real_data("samples/reviews/anki_one_person.csv"))
    forecast = Roster().record_log(log[["learner", "item", "correct", "time"]])
    scored = log["is_scored"]
    assert scored.sum() == 4441 and log_loss(log["correct"][scored], forecast[scored]) < 0.427
