"""`practice` and `afm`, against slow versions that are written straight from their formulas."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ktbench
from ktbench.data.catalogue.school import School
from ktbench.tracing.examples import Codes
from ktbench.tracing.learning import edges as search
from ktbench.tracing.learning.fitting import Estimate
from ktbench.tracing.learning.laws import PracticeFit
from tests.support import demo_frame, real_data, source

JOINED = {"data.skill_separator": ";"}
ABILITIES, OFFSETS = np.linspace(-3, 3, 16), np.linspace(-2.4, 2.4, 7)


def normal(points):
    return np.exp(-(points**2) / 2) / np.exp(-(points**2) / 2).sum()


@cache
def trained(model):
    return ktbench.train(model, "demo", {"data.learners": 150, "data.answers": 60, "task.audit": 0})


def coded(log):
    log = source(path=log, skill_separator=";").load()
    codes = Codes.of(log)
    return codes, codes.encode(log)[0]


def slow_forecasts(logits, chains, correct, spread):
    """`logits` (answers, abilities). Each forecast is a ratio of two whole likelihoods."""

    def likelihood(answers):
        given_ability = np.ones(len(ABILITIES))
        for chain in set(chains[: len(answers)]):
            given_both = np.ones((len(ABILITIES), len(OFFSETS)))
            for at, right in enumerate(answers):
                if chains[at] == chain:
                    chance = expit(logits[at][:, None] + spread * OFFSETS)
                    given_both *= chance if right else 1 - chance
            given_ability *= given_both @ normal(OFFSETS)
        return given_ability @ normal(ABILITIES)

    return [likelihood([*correct[:at], 1]) / likelihood(correct[:at]) for at in range(len(correct))]


def slow_practice(predictor, answers):
    laws, codes = predictor.model.laws_, predictor.codes
    fitted, sides = laws.parameters, np.array([-1.0, 1.0])
    practice, last_time = {}, {}

    def level(skill):
        done, bend = practice.get(skill, 0), expit(fitted["bend"][skill])
        gain = fitted["rate"][skill] * done * (1 + bend) / (1 + bend * done)
        return fitted["start"][skill] + fitted["slope"][skill] * sides + gain

    logits, chains = [], []
    for answer in answers.itertuples():
        skills = list(codes.skills.lookup(pd.Index(answer.skill.split(";"))))
        item = codes.items.lookup(pd.Index([answer.item]))[0]
        gates = {skill: 1 + np.tanh(fitted["pace"]) * sides for skill in skills}
        for (before, after), weight in zip(laws.edges, fitted["weight"], strict=True):
            if after in skills:
                gates[after] = gates[after] * (expit(level(before)) / 0.8) ** weight
        for skill in practice.keys() & skills:
            days = (answer.time - last_time[skill]).total_seconds() / 86_400
            practice[skill] = practice[skill] * (1 + days) ** -expit(fitted["forgetting"])
        weak, strong = np.mean([level(skill) for skill in skills], axis=0)
        slope = (strong - weak) / 2 + fitted["item_slope"][item]
        logits.append((strong + weak) / 2 + fitted["ease"][item] + slope * ABILITIES)
        chains.append(min(skills, key=lambda skill: (laws.answers[skill], skill)))
        for skill in skills:
            practice[skill], last_time[skill] = practice.get(skill, 0) + gates[skill], answer.time
    return slow_forecasts(logits, chains, list(answers["correct"]), fitted["offset"][0])


def slow_afm(predictor, answers):
    fitted, met, logits = predictor.model.parameters_, [], []
    for answer in answers.itertuples():
        skills = list(predictor.codes.skills.lookup(pd.Index(answer.skill.split(";"))))
        parts = [fitted["start"][each] + fitted["rate"][each] * met.count(each) for each in skills]
        logits.append(fitted["base"] + sum(parts) + fitted["ability"] * ABILITIES)
        met += skills
    return slow_forecasts(logits, [0] * len(logits), list(answers["correct"]), 0)


@pytest.mark.parametrize(("model", "slow"), [("practice", slow_practice), ("afm", slow_afm)])
def test_forecasts_follow_the_formulas(model, slow):
    predictor, log = trained(model).predictor, demo_frame(learners=3, answers=50, seed=4)
    log["time"] = pd.to_datetime(log["time"])
    assert log["skill"].str.contains(";").any()
    expected = np.concatenate([slow(predictor, own) for _, own in log.groupby("learner")])
    found = predictor.predict(log, data={"skill_separator": ";"})["probability"]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@cache
def gated_fit():
    codes, history = coded(demo_frame(learners=120, answers=60))
    fit = PracticeFit(history, len(codes.items))
    fit.refit(np.array([[1, 2], [2, 3], [1, 3], [4, 5]]))
    return fit


def test_the_gradient_is_that_of_the_cost():
    fit, rng = gated_fit(), np.random.default_rng(0)
    model = partial(fit.growth.linearised, ready=fit.ready)
    point = {name: each + rng.normal(0, 0.1, len(each)) for name, each in fit.parameters.items()}
    point["ease"][0], point["item_slope"][:], point["forgetting"][0] = 0, 0, -1

    def estimate(parameters):
        return Estimate(fit.chains, fit.priors, parameters, *model(parameters))

    gradient = estimate(point).cost()[1]
    for name, place in estimate(point).places.items():
        way = rng.normal(size=len(point[name]))
        if name == "item_slope":  # only a common item has one
            way *= np.bincount(fit.history.item, minlength=len(way)) >= 100
        up, down = (estimate(point | {name: point[name] + by * way}) for by in (1e-5, -1e-5))
        slope = (up.cost()[0] - down.cost()[0]) / 2e-5
        assert gradient[place] @ way == pytest.approx(slope, rel=1e-4, abs=1e-4), name


def test_a_candidate_has_the_score_that_it_would_have_as_an_edge():
    fit = gated_fit()
    found = search._Search(fit)
    scores = found._scores()[1]
    readiness = fit.growth.readiness(fit.parameters, fit.ready)
    terms = fit.growth.linearised(fit.parameters, readiness[:, fit.growth.links.source])[1]
    by_weight = sum(
        np.bincount(term.member, term.scores(fit.estimate.evidence))
        for term in terms
        if term.group == "weight"
    )
    for (before, after), expected in zip(fit.edges, by_weight, strict=True):
        pairs = slice(*found.starts[after : after + 2])
        assert scores[pairs, before].sum() == pytest.approx(expected, abs=0.1)
    assert np.abs(by_weight).max() > 1


def edges_of(result):
    return set(result.tables["practice_edges"][["from", "to"]].itertuples(index=False, name=None))


@cache
def small_school():
    return School(learners=1200, answers=40, skills=5, edges=3, rates=(0.15, 0.3)).simulate(1)


@pytest.mark.parametrize("all_pairs_up_to", [100, 2])
def test_learns_the_true_edges(monkeypatch, all_pairs_up_to):
    monkeypatch.setattr(search, "_ALL_PAIRS_UP_TO", all_pairs_up_to)
    log, true, _ = small_school()
    learnt = edges_of(ktbench.train("practice", log, {"task.audit": 0}))
    assert true <= learnt
    assert len(learnt) <= len(true) + 2


def test_draws_of_the_parameters_have_the_spread_of_the_standard_errors():
    codes, history = coded(School(150, 30, 4, 0, items=5).simulate(0).log)
    fit = PracticeFit(history, len(codes.items))
    draws = fit.draws(4000, np.random.default_rng(0))
    for group in ("start", "rate"):
        errors = fit.standard_errors(group, np.arange(5))
        np.testing.assert_allclose(draws[group].std(axis=0), errors, rtol=0.05)
        np.testing.assert_allclose(draws[group].mean(axis=0), fit.parameters[group], atol=0.06)


def test_takes_a_given_graph_unless_told_otherwise():
    log, true, _ = small_school()
    given = pd.DataFrame(sorted(true)[:1], columns=["from", "to"])
    run = partial(ktbench.train, "practice", log[log["learner"] < 400])
    settings = {"data.graph": given, "task.audit": 0}
    assert edges_of(run(settings)) == set(sorted(true)[:1])
    assert edges_of(run(settings | {"model.graph": "none"})) == set()
    assert len(edges_of(run(settings | {"model.graph": "learnt"})) & true) > 1


def test_a_cycle_is_refused_only_by_a_model_that_takes_the_graph():
    log = demo_frame()
    cycle = pd.DataFrame({"from": ["Counting", "Addition"], "to": ["Addition", "Counting"]})
    settings = JOINED | {"data.graph": cycle, "task.audit": 0}
    ktbench.train("bkt", log, settings)
    with pytest.raises(ktbench.InputError, match="cycle"):
        ktbench.train("practice", log, settings)
    directed = ktbench.train("practice", log, settings | {"task.direct_edges": True})
    assert edges_of(directed) == {("Counting", "Addition")}


def test_learnt_edges_never_make_a_cycle():
    evidence = pd.DataFrame({"from": [1, 2, 3], "to": [2, 3, 1], "log_odds": [5, 1, 3]})
    assert set(search._without_cycles(evidence.assign(probability=0.9))) == {(1, 2), (3, 1)}


def test_a_long_break_lowers_the_forecast():
    predictor = trained("practice").predictor
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(range(13), "min")
    log = pd.DataFrame({"learner": "a", "skill": "Counting", "correct": 1, "time": times})
    later = log.assign(time=log["time"].mask(log.index == 12, pd.Timestamp("2026-01-01")))
    soon, late = (predictor.predict(each)["probability"].iloc[-1] for each in (log, later))
    assert late < soon - 0.001


def test_afm_recovers_the_rates_of_its_own_law():
    school = School(1500, 40, 5, 0, law="line", guess=0, own_spread=0, pace_spread=0)
    log, _, rates = school.simulate(0)
    table = ktbench.train("afm", log, {"task.audit": 0}).tables["afm_parameters"]
    np.testing.assert_allclose(table["rate"], rates[table["skill"]], atol=0.025)


def test_practice_beats_bkt_and_pfa_on_assistments():
    real_data("assist2009")
    scores = {
        model: ktbench.train(model, "assist2009", {"task.audit": 0}).metrics["test"]["auc"]
        for model in ("practice", "pfa", "bkt")
    }
    assert scores["practice"] > max(scores["pfa"], scores["bkt"]) + 0.04
