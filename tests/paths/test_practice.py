"""The practice model as a tracer, a simulator and a thing to plan in."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import ktbench
from ktbench.data.folds import TEST
from ktbench.data.graph import SkillGraph
from ktbench.data.vocabulary import Vocabulary
from ktbench.paths.episodes import Answers, Episodes
from ktbench.paths.log_data import learners_of
from ktbench.paths.navigation import Goals
from ktbench.paths.practice.foresight import GAIN, WORTH, best_plans, prospects
from ktbench.paths.practice.model import DRAWS, PracticeModel
from ktbench.paths.practice.simulator import PracticeSimulator
from ktbench.paths.practice.steps import LEVEL, LOADING, VARIANCE
from ktbench.tracing.learning.laws import Laws
from tests.support import source

pytestmark = pytest.mark.xdist_group("kes_run")  # so that one process trains its runs

GRAPH = SkillGraph(Vocabulary(pd.Index(list("abcd"))), np.array([[0, 1], [1, 2], [1, 3]]))


def model_of(start, rate, weight, slope=0.0, offset=0.0, bend=-30.0):
    """On GRAPH, with no uncertainty in the parameters."""
    given = {"start": start, "rate": rate, "slope": slope, "bend": bend}
    parameters = {name: np.append(0.0, np.resize(each, 4)) for name, each in given.items()}
    others = {"pace": 0.0, "offset": offset, "forgetting": -30.0, "ease": 0.0, "item_slope": 0.0}
    parameters |= {name: np.array([each]) for name, each in others.items()}
    parameters["weight"] = np.resize(weight, 3).astype(float)
    draws = {
        name: np.tile(parameters[name], (DRAWS, 1)) for name in ("rate", "bend", "weight", "pace")
    }
    return PracticeModel(
        Laws(parameters, GRAPH.edges + 1, np.ones(5), True), draws, Vocabulary.of(None), 0.0
    )


def learners(count, *answers, targets="c"):
    grid = np.tile(np.array(answers, int).reshape(1, -1, 2), (count, 1, 1))
    goals = Goals.of(GRAPH, np.tile(GRAPH.names.isin(list(targets)), (count, 1)))
    return Episodes(np.arange(count), Answers.of_grid(grid[..., 0], grid[..., 1], GRAPH), goals)


def after(simulator, hidden, path, correct=True):
    for skill in path:
        hidden = simulator.learn(hidden, np.full(len(hidden), skill), np.full(len(hidden), correct))
    return hidden


def test_a_step_worked_out_on_paper_and_answers_cause_nothing():
    # a is at 0.4, so b's gate is (0.4 / 0.8)² = 1/4. Two steps make a practice of 1/2.
    simulator = PracticeSimulator(model_of([logit(0.4), 0, 0, 0], 0.6, 2, bend=0))
    start = simulator.begin(learners(1))
    end = after(simulator, start, [1, 1])
    gain = 0.6 * 0.5 * 1.5 / 1.25
    np.testing.assert_allclose(simulator.probabilities(end)[0], [0.4, expit(gain), 0.5, 0.5], 1e-6)
    assert simulator.exam(end, learners(1, targets="ab").goals)[0] == pytest.approx(
        0.4 + expit(gain)
    )
    np.testing.assert_array_equal(end, after(simulator, start, [1, 1], correct=False))


def test_practice_never_lowers_a_level():
    simulator = PracticeSimulator(model_of(0, -0.5, 1))
    start = simulator.begin(learners(1))
    np.testing.assert_array_equal(after(simulator, start, [0, 1])[:, LEVEL], start[:, LEVEL])


def test_episodes_start_from_the_posterior_that_rejection_sampling_gives():
    model, answers = (
        model_of(0.3, 0, 0, slope=0.9, offset=0.7),
        [(0, 1), (0, 1), (1, 0), (0, 1), (2, 1)],
    )
    rng = np.random.default_rng(0)
    levels = 0.3 + 0.9 * rng.normal(size=(600_000, 1)) + 0.7 * rng.normal(size=(600_000, 4))
    for skill, right in answers:
        levels = levels[(rng.random(len(levels)) < expit(levels[:, skill])) == right]
    drawn = PracticeSimulator(model).begin(learners(20_000, *answers))[:, LEVEL, :4]
    np.testing.assert_allclose(drawn.mean(axis=0), levels.mean(axis=0), atol=0.04)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(levels.T), atol=0.05)


def test_the_tracer_forecasts_as_the_fitted_model_does(planner_run):
    loaded = ktbench.load(planner_run)
    model = loaded.practice
    log = Answers.of_log(learners_of(source("demo").load(), TEST), loaded.graph.skills, model.items)
    # Where no time has passed since the last answer, which the tracer takes as now.
    rows = np.flatnonzero((np.diff(log.skills.indptr) == 1) & (np.diff(log.time, prepend=0) < 600))[
        ::9
    ]
    history = log.history()
    exact = model.laws.forecast(history, history.as_questions(["time"]))[rows]
    beliefs = model.read(log.cut(rows - log.position[rows], log.position[rows]))
    ours = model.item_chances(beliefs, log.skill[rows], log.item[rows, None])[:, 0]
    assert np.abs(ours - exact).mean() < 0.012


def test_a_break_loses_practice_as_the_laws_say():
    model = model_of(0, 0.5, 0)
    model.laws.parameters["forgetting"][0] = 0  # a power of a half, so three days keep half
    history = replace(
        learners(1, (0, 1), (0, 1), (3, 1)).history, time=np.array([0, 0, 3 * 86_400.0])
    )
    np.testing.assert_allclose(model.read(history)[0, LEVEL, :4], [0.5, 0, 0, 0.5], atol=1e-6)


def test_training_learners_differ_in_their_rates_and_the_judges_do_not(planner_run):
    loaded = ktbench.load(planner_run)
    nobody = np.empty((200, 0), int)
    history = Answers.of_grid(nobody, nobody, loaded.graph)
    episodes, spreads = Episodes(np.arange(200), history, None), []
    for simulator in (loaded.simulators[0], loaded.judge):
        start = simulator.begin(episodes)
        start[:, LEVEL] = 0
        spreads.append(after(simulator, start, [0])[:, LEVEL, 0].std())
    assert 0.005 < spreads[0] < 0.05 and spreads[1] < 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_the_search_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    model = model_of(
        rng.normal(-0.5, 1, 4), rng.uniform(0.3, 1.5, 4), rng.uniform(0, 3, 3), bend=-2
    )
    simulator, episodes = (
        PracticeSimulator(model),
        learners(4**6, targets=["c", "cd", "ad"][seed % 3]),
    )
    goals, hidden = episodes.goals, simulator.begin(episodes)
    for skill in np.array(list(product(range(4), repeat=6))).T:
        hidden = simulator.learn(hidden, skill, None)
    beliefs = model.read(episodes.history)[:1]
    (plan,) = best_plans(model, beliefs, goals.targets[:1], goals.useful[:1], 6)
    planned = after(simulator, simulator.begin(episodes), np.repeat(np.arange(4), plan))
    assert plan.sum() == 6
    assert simulator.exam(planned, goals)[0] == pytest.approx(
        simulator.exam(hidden, goals).max(), abs=1e-4
    )


def test_a_skills_worth_is_the_derivative_of_the_exam_when_little_is_learnt():
    model, episodes = model_of([-1, 0.5, 0, 0], 0.02, [1.5, 2, 1]), learners(1)
    simulator, goals = PracticeSimulator(model), episodes.goals
    beliefs = model.read(episodes.history)
    assert not beliefs[:, VARIANCE].any() and not beliefs[:, LOADING, :4].any()
    (seen,) = prospects(model, beliefs, goals.targets, goals.useful, steps=5)

    def exam(path):
        return simulator.exam(after(simulator, simulator.begin(episodes), path), goals)[0]

    for skill, rest in ((2, []), (1, [2] * 5)):
        gain = exam([skill, *rest]) - exam(rest)
        assert seen[GAIN, skill] * seen[WORTH, skill] == pytest.approx(gain, rel=0.05)
    assert not seen[:, 3].any()  # d leads to no target


def test_a_chain_that_pays_only_as_a_whole_is_found():
    model, episodes = model_of([-4, -4, 0, 0], 2.0, 6), learners(1)
    goals = episodes.goals
    (plan,) = best_plans(model, model.read(episodes.history), goals.targets, goals.useful, 12)
    assert (plan[:3] >= 2).all()


def test_rates_that_the_log_leaves_open_are_alike_to_plan_by_and_nothing_to_score_by():
    model = model_of(0, [-0.02, 0.02, 0.01, 0], 0)
    model.draws["rate"] += np.resize([0.15, -0.15], (DRAWS, 1)) * [1, 1, 1, 1, 1]
    model.draws["rate"] += np.resize([0.1, 0.1, -0.1, -0.1], (DRAWS, 1)) * [1, 1, -1, 1, -1]
    np.testing.assert_allclose(model.expected.rate, 0.075, atol=0.015)
    assert not model.cautious.rate.any()
    sure = model_of(0, [-0.1, 0.2, 0.3, 0.4], 0)
    np.testing.assert_allclose(sure.cautious.rate[0], [0, 0.2, 0.3, 0.4])
