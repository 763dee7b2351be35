"""What `analyse` finds in simulated schools whose truth is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest

import ktbench
from ktbench.analysis import analysis, curves
from ktbench.data.catalogue.school import School
from ktbench.tracing.learning.edges import _log_odds
from tests.support import real_data

SMALL = School(learners=600, answers=40, skills=5, edges=0, rates=(0.1, 0.25))


def skills_of(log):
    return ktbench.analyse(log).tables["skills"].set_index("skill")


def edges_of(table):
    return set(zip(table["from"], table["to"], strict=True))


def test_finds_the_edges_and_ranks_the_rates():
    log, true, rates = School(skills=8, edges=8, answers=60).simulate(0)
    found = ktbench.analyse(log)
    edges = found.tables["prerequisites"]
    assert len(edges_of(edges.head(8)) & true) >= 6
    assert edges["strength"].is_monotonic_decreasing
    assert found.tables["skills"].set_index("skill")["rate"].corr(rates, "spearman") >= 0.6

    found.save("out")  # the file is a valid graph
    settings = {"data.graph": "out/prerequisites.csv", "task.audit": 0}
    taken = ktbench.train("practice", log[log["learner"] < 500], settings).tables["practice_edges"]
    assert edges_of(taken) == edges_of(edges)

    turned = edges.head(2).assign(**{"from": edges["to"], "to": edges["from"]})
    given = pd.concat([edges.head(1), turned.tail(1)])[["from", "to"]]
    compared = ktbench.analyse(log, {"data.graph": given}).tables["prerequisites"]
    assert list(compared["in_given_graph"].head(3)) == ["yes", "reversed", "no"]


def test_an_edge_that_a_fifth_of_the_learners_alone_show_fails_on_the_others(monkeypatch):
    """Scores of a regression whose one candidate is as strong overall in both cases."""
    rng, fold = np.random.default_rng(0), np.arange(5000) % 5
    noise = rng.normal(0, 0.1, (5000, 6))
    noise -= pd.DataFrame(noise).groupby(fold).transform("mean").to_numpy()
    own_prior, found = np.array([[0.0] * 5, [1.0] * 5]), []
    for pull in (np.full(5000, 0.006), 0.03 * (fold == 0)):
        columns = noise + pull[:, None] * (np.arange(6) == 5)
        odds = _log_odds(columns, fold, own_prior, np.zeros(1))[1][:, 0]
        found.append((odds[0], (odds[0] - odds[1:]).sum()))
    (shared_odds, shared_gain), (lone_odds, lone_gain) = found
    assert min(shared_odds, lone_odds) > 3
    assert shared_gain > 5 and lone_gain < 1

    log = replace(SMALL, edges=3, learners=1000).simulate(1).log
    assert len(ktbench.analyse(log).tables["prerequisites"])
    learn = analysis.learn_edges
    monkeypatch.setattr(
        analysis, "learn_edges", lambda fit: learn(fit).assign(held_out_gain=lone_gain)
    )
    assert ktbench.analyse(log).tables["prerequisites"].empty


@cache
def nothing_learnt():
    school = replace(SMALL, learners=1500, rates=(0, 0), mastery=True, own_spread=1.2, guess=0)
    return ktbench.analyse(school.simulate(0).log).tables


def test_where_nothing_is_learnt_the_skills_are_flagged_and_no_edge_is_found():
    tables = nothing_learnt()
    assert tables["skills"]["flag"].str.contains(curves.NO_LEARNING).sum() >= 4
    assert tables["prerequisites"].empty


def test_the_curve_is_corrected_for_strong_learners_leaving():
    table = nothing_learnt()["curves"]

    def fall(column):
        early, late = (table[table["opportunity"].between(*each)] for each in ((1, 2), (9, 14)))
        return np.subtract(
            *(np.average(each[column], weights=each["answers"]) for each in (early, late))
        )

    assert fall("observed") > 0.03
    assert abs(fall("everyone")) < 0.015
    assert abs(fall("everyone_fitted")) < 0.015


def test_counts_and_intervals_of_the_curve():
    log = replace(SMALL, learners=40).simulate(0).log
    table = ktbench.analyse(log).tables["curves"].set_index(["skill", "opportunity"])
    opportunity = log.groupby(["learner", "skill"]).cumcount() + 1
    marks = log.groupby(["skill", opportunity])["correct"].agg(["size", "sum"])
    assert len(table) == len(marks)
    for key, (size, right) in marks.iterrows():
        interval = binomtest(right, size).proportion_ci(method="wilson")
        found = table.loc[key, ["answers", "observed", "observed_low", "observed_high"]]
        np.testing.assert_allclose(found, [size, right / size, *interval], atol=1e-4)


def test_the_intervals_of_rates_cover_the_truth():
    school = School(150, 48, 8, 0, items=4, law="line", rates=(0, 0.25), guess=0, mastery=True)
    holds = []
    for seed in range(20):
        log, _, rates = school.simulate(seed)
        skills = skills_of(log)
        holds += list(rates[skills.index].between(skills["rate_low"], skills["rate_high"]))
    assert 0.9 <= np.mean(holds) <= 0.98


def made_to_order(levels, learners=400):
    """Each learner answers on each skill once for each of its levels, in logits."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        [(s, x) for s, each in levels.items() for x in each], columns=["skill", "level"]
    )
    log = pd.DataFrame({"learner": range(learners), "ability": rng.normal(0, 0.7, learners)})
    log = log.merge(rows, how="cross")
    log["correct"] = (rng.random(len(log)) < expit(log["level"] + log["ability"])).astype(int)
    return log[["learner", "skill", "correct"]]


def test_each_flag_goes_to_its_skill():
    rise = np.linspace(-0.8, 1.4, 6)
    levels = {
        "fine": np.linspace(-0.5, 1.5, 10),
        "flat": [0.6] * 10,
        "known": [3.0] * 10,
        "hard": np.linspace(-2.5, -1, 10),
        "two": [*rise, *rise],
        "once": [0.0],
    }
    assert skills_of(made_to_order(levels))["flag"].to_dict() == {
        "fine": "",
        "flat": curves.NO_LEARNING,
        "known": curves.KNOWN,
        "hard": curves.STAYS_HARD,
        "two": curves.TWO_SKILLS,
        "once": curves.TOO_FEW,
    }


def test_questions_in_one_order_are_not_taken_for_a_lack_of_learning():
    log = made_to_order({"a": [0.5] * 8, "b": [1.0] * 8})
    log["item"] = log.groupby("learner").cumcount()
    assert set(skills_of(log)["flag"]) == {curves.SAME_ORDER}


def test_two_merged_skills_are_flagged_and_told_apart():
    log = replace(SMALL, items=5).simulate(0).log.replace({"skill": {"skill 3": "skill 1"}})
    skills = skills_of(log)
    assert list(skills.index[skills["flag"].str.contains(curves.TWO_SKILLS)]) == ["skill 1"]
    parts = skills.at["skill 1", "split"].split("; against ")
    assert sorted((part.count("skill 1."), part.count("skill 3.")) for part in parts) == [
        (0, 5),
        (5, 0),
    ]


def test_a_second_skill_that_learners_begin_at_different_tries_is_found_without_items():
    rng = np.random.default_rng(0)
    log = made_to_order({"merged": [0.0] * 16, "single": [0.0] * 16}, learners=1500)
    step = log.groupby(["learner", "skill"]).cumcount()
    switch = rng.integers(5, 10, 1500)[log["learner"]]
    practice = step.mask((log["skill"] == "merged") & (step >= switch), step - switch)
    log["correct"] = (rng.random(len(log)) < expit(2.5 - 3 * 0.8**practice)).astype(int)
    assert skills_of(log)["flag"].to_dict() == {"merged": curves.TWO_SKILLS, "single": ""}


def test_start_and_end_are_the_counts_where_nobody_leaves_whatever_the_items():
    log = made_to_order({"a": [-1, 2, 0, 1.0], "b": [2, -1, 0, -2.0]})
    log["item"] = log.groupby("learner").cumcount()
    counted = log.groupby("item")["correct"].mean()
    found = skills_of(log)[["start", "end"]]
    np.testing.assert_allclose(found, [counted[[0, 3]], counted[[4, 7]]], atol=0.02)


def test_a_skill_that_is_always_right_is_not_split():
    log = replace(SMALL, learners=80, items=4).simulate(0).log
    flags = skills_of(log.assign(correct=(log.index > 0).astype(int)))["flag"]
    assert set(flags) == {curves.KNOWN}


def shuffled(log, item, skill):
    of_items = log.groupby(item)[skill].first()
    return log[item].map(
        dict(zip(of_items.index, np.random.default_rng(0).permutation(list(of_items)), strict=True))
    )


def test_the_true_skill_model_ranks_first():
    log = replace(SMALL, learners=300, items=5).simulate(0).log
    log = log.assign(truth=log["skill"], skill=shuffled(log, "item", "skill"))
    found = ktbench.analyse(log, {"skill_models": ["truth"]})
    table = found.tables["skill_models"].set_index("model")
    assert table.index[0] == table["aic"].idxmin() == table["bic"].idxmin() == "truth"
    assert set(table.index[1:]) == {"skill", "one skill for everything", "one skill for each item"}
    assert table["in_use"].idxmax() == "skill"
    assert (
        table.at["truth", "difference_low"]
        < table.at["truth", "difference"]
        < table.at["truth", "difference_high"]
        < 0
    )
    assert table.at["truth", "parameters"] == 25 + 5 + 2
    assert "Group the questions by 'truth'" in str(found)


def test_skill_models_are_scored_on_learners_that_they_were_not_fitted_to():
    """Answers are coin tosses, which a skill for each item could fit and cannot predict."""
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"learner": np.repeat(range(30), 100), "item": np.tile(range(100), 30)})
    table = ktbench.analyse(log.assign(correct=rng.integers(0, 2, 3000))).tables["skill_models"]
    assert (table["log_loss"] > np.log(2)).all()


def test_shuffled_skills_rank_below_both_real_models_of_the_cloze_log():
    log = pd.read_csv(real_data("samples/reviews/cloze_statistics.csv.gz"))
    log["shuffled"] = shuffled(log, "Step Name", "KC (Default)")
    names = ["KC (Cluster)", "KC (Default)", "shuffled"]
    ranked = ktbench.analyse(log, {"skill_models": names}).tables["skill_models"]["model"]
    assert set(ranked.head(2)) == set(names[:2])


@pytest.mark.parametrize("layout", ["joined", "a row for each skill", "a table of items"])
def test_a_named_skill_model_is_read_as_the_skills_would_be(layout):
    log = replace(SMALL, learners=60, items=4).simulate(0).log
    log["answer_id"] = range(len(log))
    log["parts"] = log["skill"].mask(log["item"].str.endswith("0"), log["skill"] + ";extra")
    settings = {"skill_models": ["parts"], "data.skill_separator": ";"}
    settings["data.columns.answer_id"] = "answer_id"
    own = ktbench.analyse(log, {"data.columns.skill": "parts", "data.skill_separator": ";"})
    if layout == "a row for each skill":
        log = log.assign(parts=log["parts"].str.split(";")).explode("parts")
    elif layout == "a table of items":
        settings["data.items"] = log[["item", "skill", "parts"]].drop_duplicates()
        log = log.drop(columns=["skill", "parts"])
    losses = [
        each.tables["skill_models"].set_index("model").at["parts", "log_loss"]
        for each in (own, ktbench.analyse(log, settings))
    ]
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)
