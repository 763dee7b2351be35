from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ktbench
from ktbench.paths.agent import Rollout
from ktbench.paths.episodes import Answers
from ktbench.paths.kes import KES
from ktbench.paths.kss import KSS, new_learners
from ktbench.paths.models.cog import Cog
from ktbench.paths.models.cseal import actor_critic_loss
from ktbench.paths.models.dqn import DQN
from ktbench.paths.models.knn import KNN
from ktbench.paths.models.mcs import MCS
from ktbench.paths.models.random_path import RandomPath
from ktbench.paths.trial import Trial, mean_and_error
from ktbench.paths.view import View
from tests.support import demo_frame, source


@pytest.fixture(scope="module")
def task(kes_run):
    return ktbench.load(kes_run)


@pytest.fixture(scope="module")
def trial(task):
    log = source(path=demo_frame(answers=50), skill_separator=";").load().log
    episodes = task.sessions.episodes(log, task.graph_)[0]
    return Trial.of(KES(task.tracer_), episodes, View.of(task.tracer_, episodes, 5))


def test_the_loss_and_its_gradients_worked_out_on_paper():
    log_chosen, value = (torch.tensor([each], requires_grad=True) for each in (-2.0, 0.25))
    loss = actor_critic_loss(log_chosen, value, torch.tensor([1.0]), alpha=2, beta=0.5)
    loss.backward()
    assert loss.item() == 0.5625 + 2 * 2 * 0.75 + 2 * 0.5
    # A better return than expected raises the action's probability; only the first term moves the value.
    assert (log_chosen.grad.item(), value.grad.item()) == (-2.0, -1.5)


def test_returns_discount_the_last_steps_reward(task):
    rollout = Rollout(None, None, torch.zeros(3, 1), torch.tensor([0.5]))
    np.testing.assert_allclose(task.model_.returns(rollout)[:, 0], [0.49005, 0.495, 0.5], rtol=1e-6)


def test_dqn_values_the_online_networks_best_candidate_by_the_target_network():
    dqn = SimpleNamespace(
        lookahead=1,
        discount=0.5,
        returns=lambda rollout: torch.tensor([[7.0], [9.0]]),
        target=lambda states: torch.tensor([[[10.0, 20.0, 30.0]]]),
    )
    candidates = torch.tensor([False, True, True]).expand(2, 1, 3)
    online = torch.tensor([3.0, 2.0, 1.0]).expand(2, 1, 3)
    wanted = DQN.wanted_values(dqn, Rollout(torch.zeros(2), candidates, None, None), online)
    assert wanted[:, 0].tolist() == [10, 9]


def test_navigation_keeps_every_step_to_the_candidates(task, trial):
    for model in (task.model_, Cog(hops=2), RandomPath(hops=2)):
        assert (trial.play(model, seed=0).cohort.respected == 5).all()
    assert trial.play(RandomPath(hops=None), seed=0).cohort.respected.mean() < 4


def test_cog_prefers_the_skills_least_mastered():
    mastery = np.tile(np.linspace(0.05, 0.95, 12), (8000, 1))
    view = SimpleNamespace(mastery=mastery, candidates=lambda hops: np.arange(12) % 2 == 0)
    weights = (1 - view.mastery[0]) * view.candidates(2)
    shares = np.bincount(Cog(hops=2).choose(view, None, np.random.default_rng(0)), minlength=12)
    np.testing.assert_allclose(shares / 8000, weights / weights.sum(), atol=0.02)


def test_more_searches_find_better_paths_when_the_tracer_is_the_simulator(trial):
    trial = trial.take(np.tile(np.arange(len(trial)), 10))
    one, many = (trial.play(MCS(searches=n), seed=0).target_mastery[-1, 0] for n in (1, 30))
    assert many > one


def test_knn_follows_the_same_learner_when_they_are_in_the_log(trial):
    rng, view = np.random.default_rng(0), trial.view.take(np.arange(8))
    logged = rng.integers(12, size=(8, 3))
    knn, after = (
        KNN(target_weight=1, focus_weight=1),
        Answers.of_grid(logged, logged * 0, view.goals.graph),
    )
    knn.fit(SimpleNamespace(demonstrations=lambda: (view, after)), None)
    followed = trial.take(np.arange(8)).play(knn, seed=0).path
    np.testing.assert_array_equal(followed, logged[:, [0, 1, 2, 0, 1]])


def test_nothing_that_a_model_is_given_depends_on_the_hidden_abilities():
    class Spy(RandomPath):
        def prepare(self, history, view, rng):
            self.given = [history.correct, view.memory, view.focus, view.goals.targets]
            assert set(vars(view)) <= {
                "tracer",
                "memory",
                "goals",
                "focus",
                "path",
                "steps",
                "logits",
            }

        def choose(self, view, prepared, rng):
            self.given += [view.memory, view.focus]
            return np.full(len(view), 9)

    tracer = SimpleNamespace(
        read=lambda history: history.counts(),
        advance=lambda memory, skill, correct: memory + correct[:, None],
        logits=lambda memory: memory,
    )
    learners, spies = new_learners(20, np.random.default_rng(0)), [Spy(hops=None), Spy(hops=None)]
    for spy, shift in zip(spies, (0, -1), strict=True):  # item 9 stays a guess either way
        episodes = replace(learners, ability=learners.ability + shift)
        Trial.of(KSS(), episodes, View.of(tracer, episodes, 4)).play(spy, seed=0)
    for one, other in zip(spies[0].given, spies[1].given, strict=True):
        np.testing.assert_array_equal(one, other)


def test_the_standard_error_does_not_shrink_when_a_learner_is_repeated():
    values, learner = np.array([0, 1, 0.5, 1, np.nan]), np.arange(5)
    expected = (0.625, np.nanstd(values, ddof=1) / 2)
    assert mean_and_error(values, learner) == pytest.approx(expected)
    assert mean_and_error(np.tile(values, 3), np.tile(learner, 3)) == pytest.approx(expected)
