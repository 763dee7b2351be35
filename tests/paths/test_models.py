import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ktbench
from ktbench.paths.agent import Rollout
from ktbench.paths.environment import Environment, mean_and_error
from ktbench.paths.episodes import Answers
from ktbench.paths.kes import KES
from ktbench.paths.kss import KSS, new_learners
from ktbench.paths.models.cog import Cog
from ktbench.paths.models.cseal import actor_critic_loss
from ktbench.paths.models.dqn import DQN
from ktbench.paths.models.knn import KNN
from ktbench.paths.models.mcs import MCS
from ktbench.paths.models.one_skill import OneSkill
from ktbench.paths.models.random_path import RandomPath
from ktbench.paths.observation import Observation
from tests.support import demo_frame, source

pytestmark = pytest.mark.xdist_group("kes_run")  # so that one process trains it


@pytest.fixture(scope="module")
def predictor(kes_run):
    return ktbench.load(kes_run)


@pytest.fixture(scope="module")
def environment(predictor):
    log = source(path=demo_frame(answers=50), skill_separator=";").load()
    episodes = predictor.sessions.episodes(log, predictor.graph)[0]
    return Environment.of(KES(predictor.dkt), episodes, Observation.of(predictor.dkt, episodes, 5))


def test_the_loss_and_its_gradients_worked_out_on_paper():
    log_chosen, value = (torch.tensor([each], requires_grad=True) for each in (-2.0, 0.25))
    loss = actor_critic_loss(log_chosen, value, torch.tensor([1.0]), alpha=2, beta=0.5)
    loss.backward()
    assert loss.item() == 0.5625 + 2 * 2 * 0.75 + 2 * 0.5
    # A better return than expected raises the action's probability; only the first term moves the value.
    assert (log_chosen.grad.item(), value.grad.item()) == (-2.0, -1.5)


def test_returns_discount_the_later_rewards(predictor):
    rollout = Rollout(None, None, None, torch.tensor([[0.25], [0], [0.5]]))
    np.testing.assert_allclose(
        predictor.model.returns(rollout)[:, 0], [0.74005, 0.495, 0.5], rtol=1e-6
    )


def test_dqn_values_the_online_networks_best_candidate_by_the_target_network():
    dqn = SimpleNamespace(
        lookahead=1,
        discount=0.5,
        returns=lambda rollout: torch.tensor([[2 + 0.5 * 9], [9.0]]),  # rewards of 2 and 9
        target=lambda states: torch.tensor([[[10.0, 20.0, 30.0]]]),
    )
    candidates = torch.tensor([False, True, True]).expand(2, 1, 3)
    online = torch.tensor([3.0, 2.0, 1.0]).expand(2, 1, 3)
    targets = DQN.td_targets(dqn, Rollout(torch.zeros(2), candidates, None, None), online)
    assert targets[:, 0].tolist() == [2 + 0.5 * 20, 9]


def test_navigation_keeps_every_step_to_the_candidates(predictor, environment):
    for model in (predictor.model, Cog(hops=2), RandomPath(hops=2)):
        assert (environment.play(model, seed=0).learners.candidate_steps == 5).all()
    assert environment.play(RandomPath(hops=None), seed=0).learners.candidate_steps.mean() < 4


def test_cog_prefers_the_skills_least_mastered():
    mastery = np.tile(np.linspace(0.05, 0.95, 12), (8000, 1))
    observation = SimpleNamespace(mastery=mastery, candidates=lambda hops: np.arange(12) % 2 == 0)
    weights = (1 - observation.mastery[0]) * observation.candidates(2)
    shares = np.bincount(
        Cog(hops=2).choose(observation, None, np.random.default_rng(0)), minlength=12
    )
    np.testing.assert_allclose(shares / 8000, weights / weights.sum(), atol=0.02)


def test_more_searches_find_better_paths_when_the_tracer_is_the_simulator(environment):
    environment = environment.take(np.tile(np.arange(len(environment)), 10))
    one, many = (environment.play(MCS(searches=n), seed=0).target_mastery[-1, 0] for n in (1, 30))
    assert many > one


def test_one_skill_finds_the_skill_that_pays():
    class Batch:
        def study(self, skill):
            self.skill = skill

        def effectiveness(self):
            return -abs(self.skill - 3)

    batches = SimpleNamespace(load=lambda seed: Batch())
    model = OneSkill()
    model.fit(
        SimpleNamespace(graph=range(6), steps=2, batches=lambda size, count: batches),
        SimpleNamespace(seed=0),
    )
    assert model.choose(range(2), None, None).tolist() == [3, 3]


def test_knn_follows_the_same_learner_when_they_are_in_the_log(environment):
    rng, observation = np.random.default_rng(0), environment.observation.take(np.arange(8))
    logged = rng.integers(12, size=(8, 3))
    knn, after = (
        KNN(target_weight=1, focus_weight=1),
        Answers.of_grid(logged, logged * 0, observation.goals.graph),
    )
    knn.fit(SimpleNamespace(demonstrations=lambda: (observation, after)), None)
    followed = environment.take(np.arange(8)).play(knn, seed=0).path
    np.testing.assert_array_equal(followed, logged[:, [0, 1, 2, 0, 1]])


def test_nothing_that_a_model_is_given_depends_on_the_hidden_abilities():
    class Spy(RandomPath):
        def prepare(self, history, observation, rng):
            self.given = [pickle.dumps(history)]

        def choose(self, observation, prepared, rng):
            self.given.append(pickle.dumps(replace(observation, tracer=None)))
            return np.full(len(observation), 9)

    tracer = SimpleNamespace(
        read=lambda history: history.counts(),
        advance=lambda memory, skill, correct, item: memory + correct[:, None],
        logits=lambda memory: memory,
    )
    spies = [Spy(), Spy()]
    for spy, shift in zip(spies, (0, -1), strict=True):  # item 9 stays a guess either way
        episodes = new_learners(20, np.random.default_rng(0))
        episodes = replace(episodes, ability=episodes.ability + shift)
        Environment.of(KSS(), episodes, Observation.of(tracer, episodes, 4)).play(spy, seed=0)
    assert len(spies[0].given) == 5 and spies[0].given == spies[1].given


def test_the_standard_error_does_not_shrink_when_a_learner_is_repeated():
    values, learner = np.array([0, 1, 0.5, 1, np.nan]), np.arange(5)
    expected = (0.625, np.nanstd(values, ddof=1) / 2)
    assert mean_and_error(values, learner) == pytest.approx(expected)
    assert mean_and_error(np.tile(values, 3), np.tile(learner, 3)) == pytest.approx(expected)
