from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import ktbench
from ktbench.data.graph import inferred_graph
from ktbench.data.origin import Origin
from ktbench.paths.episodes import Answers
from ktbench.paths.gym import StudyEnv
from ktbench.paths.kss import GRAPH, KSS, new_learners, random_walk
from ktbench.paths.log_data import Sessions
from ktbench.paths.navigation import Goals
from ktbench.paths.simulator import SimulatedLearners
from ktbench.paths.tracer import FrozenDKT
from ktbench.tracing.models.dkt import DKT
from tests.support import demo_frame, source

pytestmark = pytest.mark.xdist_group("kes_run")  # so that one process trains it

SESSIONS = Sessions(gap_minutes=30, run_answers=50, least_answers=10)


def test_kss_follows_the_check_trajectory():
    goals = Goals.of(GRAPH, np.eye(10, dtype=bool)[[9]])
    learners = SimulatedLearners(KSS(), -1 - 0.1 * np.arange(10)[None], goals, np.array([0]))
    for action in (0, 0, 0, 6, 1, 2):
        learners.study(np.array([action]), np.random.default_rng(0))
    expected = [4.25, 2.345737, 2.269355, 0.422868, 1.196112, -1.5, -1.6, -1.7, 1.232734, -0.383633]
    np.testing.assert_allclose(learners.hidden[0], expected, atol=1e-5, rtol=0)
    assert (learners.candidate_steps[0], learners.focus[0]) == (5, 2)


def test_kss_draws_the_answer_before_the_learning():
    goals = Goals.of(GRAPH, np.ones((4000, 10), dtype=bool))
    learners = SimulatedLearners(KSS(), np.zeros((4000, 10)), goals, np.zeros(4000, dtype=int))
    correct = learners.study(np.zeros(4000, dtype=int), np.random.default_rng(0))
    assert correct.mean() == pytest.approx(0.25, abs=0.02)
    assert (learners.effectiveness() == 1 / 8).all()  # item 0 is gained; 6 and 7 were passed


def test_random_paths_in_kss_gain_more_with_navigation():
    rng = np.random.default_rng(0)
    learners = new_learners(6000, rng)
    free, guided = SimulatedLearners.of(KSS(), learners), SimulatedLearners.of(KSS(), learners)
    for skill in rng.integers(10, size=(20, 6000)):
        free.study(skill, rng)
    random_walk(guided, 20, rng)
    assert 0.11 < free.effectiveness().mean() < 0.135
    assert 0.32 < guided.effectiveness().mean() < 0.355


def test_kss_learners_follow_the_rules_of_their_making():
    learners = new_learners(1000, np.random.default_rng(0))
    assert set(learners.goals.targets.sum(axis=1)) == set(range(3, 11))
    assert set((learners.ability + 0.1 * np.arange(10)).round(6).ravel()) == {-3, -2, -1, 0}
    history = learners.history
    assert history.lengths.max() == 20
    assert np.mean(history.skill[history.starts] == 6) == pytest.approx(0.91, abs=0.03)
    skill, right = history.skill, history.correct > 0
    at = np.flatnonzero(right & (history.position > 0) & (history.position < 18))
    at = at[skill[at] != skill[at - 1]]
    assert (
        len(at) > 100 and (skill[at + 1] == skill[at]).all() and (skill[at + 2] == skill[at]).all()
    )


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
def test_the_tracer_agrees_with_the_dkt_it_wraps(kes_run, cell):
    loaded = ktbench.load(kes_run)
    dkt = DKT(**loaded.task.tracer | {"cell": cell})
    dkt.skill_count_ = len(loaded.graph.skills)
    torch.manual_seed(0)
    dkt.build_layers()
    dkt.outputs.own.data *= 100  # so that a wrong state would show
    tracer = FrozenDKT(dkt.eval())
    log = source(path=demo_frame(learners=8), skill_separator=";").load()
    answers = Answers.of_log(log, loaded.graph.skills)
    examples = answers.examples()
    expected = dkt.predict(examples.history, examples.questions)
    single = np.diff(answers.skills.indptr) == 1
    rows = np.flatnonzero(single & np.roll(single, 1) & (answers.position > 0))
    assert not single.all()

    memory = tracer.read(answers.cut(rows - answers.position[rows], answers.position[rows] - 1))
    memory = tracer.advance(memory, answers.skill[rows - 1], answers.correct[rows - 1] > 0)
    logits = tracer.logits(memory)[np.arange(len(rows)), answers.skill[rows]]
    np.testing.assert_allclose(1 / (1 + np.exp(-logits)), expected[rows], atol=1e-5)


def log_of(count, **columns):
    frame = pd.DataFrame({"learner": "a", "skill": range(count), "correct": 1, **columns})
    return source(path=frame).load()


def test_sessions_come_from_a_column_else_from_gaps_else_from_runs():
    minutes = np.arange(115) + 29 * (np.arange(115) >= 20) + 28 * (np.arange(115) >= 40)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, unit="min")
    session = np.repeat(["x", "y", "z"], [12, 9, 94])
    assert SESSIONS.of(log_of(115, time=time, session=session))[1].tolist() == [12, 94]
    assert SESSIONS.of(log_of(115, time=time))[1].tolist() == [20, 95]
    assert SESSIONS.of(log_of(115))[1].tolist() == [50, 50, 15]


def test_an_episode_hides_the_answers_between_its_history_and_its_targets():
    log = log_of(10)
    graph = inferred_graph(log, 1, Origin("test"))
    episodes, after = SESSIONS.episodes(log, graph)
    assert list(graph.names[episodes.history.skill]) == list("012345")
    assert list(graph.names[episodes.goals.targets[0]]) == list("89")
    assert list(graph.names[after.skill]) == list("6789")


def test_an_episode_on_a_log_has_all_the_earlier_answers_and_targets_from_the_later_ones():
    log = log_of(300, session=np.arange(300) // 20)
    graph = inferred_graph(log, 1, Origin("test"))
    episodes, after = SESSIONS.episodes(log, graph, targets=3)
    assert len(episodes) == 4 and (episodes.history.lengths % 20 == 0).all()
    for at, seen in enumerate(episodes.history.lengths):
        row, names = np.array([at]), graph.names.astype(int)
        assert list(names[episodes.history.take(row).skill]) == list(range(seen))
        assert list(names[after.take(row).skill]) == list(range(seen, seen + 20))
        targets = names[episodes.goals.targets[at]]
        assert len(targets) == 3 and targets.min() >= seen


def test_the_simulators_pass_gymnasiums_checker(kes_run, planner_run):
    fitted = [
        ktbench.load(run).environment(demo_frame(answers=50)) for run in (kes_run, planner_run)
    ]
    for environment in (StudyEnv(KSS(), new_learners(50, np.random.default_rng(0))), *fitted):
        check_env(environment, skip_render_check=True)


def test_the_environment_pays_the_effectiveness_at_the_last_step():
    goals = Goals.of(GRAPH, np.ones((1, 10), dtype=bool))
    learner = replace(new_learners(1, np.random.default_rng(3)), goals=goals)
    learner = replace(learner, history=learner.history.cut(np.array([0]), np.array([0])))
    environment, learners = StudyEnv(KSS(), learner), SimulatedLearners.of(KSS(), learner)
    _, info = environment.reset(seed=0)
    rewards = []
    for _ in range(20):
        action = info["candidates"].argmax()
        _, reward, ended, _, info = environment.step(action)
        learners.study(np.array([action]), np.random.default_rng(0))
        rewards.append(reward)
    assert ended and rewards == [0] * 19 + [learners.effectiveness()[0]] and reward > 0
    with pytest.raises(ResetNeeded):
        environment.step(action)
