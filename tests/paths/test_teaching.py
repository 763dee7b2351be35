"""What runs on a log report, beside what their paths truly teach in a school with known laws."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.data.catalogue.school import School
from ktbench.data.folds import TEST, TRAIN, VALID
from ktbench.paths.agent import Agent
from ktbench.paths.models.in_turn import InTurn
from ktbench.paths.task import Paths
from tests.support import demo_frame, read_json, source

pytestmark = [pytest.mark.usefixtures("no_figures"), pytest.mark.xdist_group("kes_run")]

GATED = {"data.learners": 1000, "data.skills": 8, "data.edges": 9, "data.answers": 50}


def lead(result, other):
    """In standard errors."""
    leads = result.predictions["true_effectiveness"] - other.predictions["true_effectiveness"]
    return leads.mean() / leads.sem()


def test_where_prerequisites_matter_both_methods_truly_beat_the_targets_in_turn():
    settings = GATED | {"data.gate": "product", "trainer.max_epochs": 3}
    in_turn = ktbench.train("in_turn", "gated_school", settings)
    for model in ("planner", "cseal"):
        result = ktbench.train(model, "gated_school", settings)
        test = result.metrics["test"]
        assert lead(result, in_turn) > 5
        assert test["effectiveness"] == pytest.approx(test["true_effectiveness"], abs=0.05)
        assert result.metrics["baseline"] == in_turn.metrics["test"]
        assert result.predictor.dkt is None


def test_the_true_effectiveness_is_what_the_public_tutor_achieves():
    """For new learners and four steps in turn, in which the answers change nothing."""
    sizes = {"learners": 60, "answers": 40}
    settings = {f"data.{name}": size for name, size in sizes.items()} | {"task.steps": 4}
    result, school = (
        ktbench.train("in_turn", "gated_school", settings),
        source("gated_school", **sizes).true_school(),
    )
    assert len(result.predictions) == 12
    for row in result.predictions.itertuples():
        targets = row.targets.split(";")
        tutor = result.predictor.tutor(targets)
        start = state = school.states([row.learner], np.array([0]))
        for _ in range(4):
            state = school.learn(state, school.skills.get_indexer([tutor.next_skill()]))
            tutor.record(tutor.next_skill(), False)
        before, now = (
            school.chances(x)[0, school.skills.isin(targets)].sum() for x in (start, state)
        )
        assert row.true_effectiveness == pytest.approx((now - before) / (3 - before))


@pytest.mark.parametrize("name", ["demo", "gated_school", "kss_log"])
def test_a_schools_states_are_those_behind_its_log(name):
    data = source(name, learners=500, answers=30)
    school, log = data.true_school(), data.load()
    rows = np.flatnonzero(np.diff(log.skills.indptr) == 1)
    states = school.states(log.learner_names[log.learner[rows]], log.position[rows])
    skill = school.skills.get_indexer(log.skill_labels()[rows])
    chance = school.chances(states)[np.arange(len(rows)), skill]
    found = pd.DataFrame({"chance": chance, "right": log.correct[rows]})
    means = found.groupby(pd.qcut(chance, 4, duplicates="drop")).mean()
    np.testing.assert_allclose(means["right"], means["chance"], atol=0.03)


def test_each_fit_rests_on_its_own_learners_alone():
    frame = demo_frame(100, 40)
    log = source(path=frame, skill_separator=";").load()
    part = frame["learner"].map(dict(zip(log.learner_names, log.learner_parts(), strict=True)))

    def rates(spoilt):
        correct = frame["correct"].mask(part == spoilt, np.arange(len(frame)) % 2)
        settings = {"data.skill_separator": ";", "task.steps": 2}
        found = ktbench.train("in_turn", frame.assign(correct=correct), settings).predictor
        return [each.laws.parameters["rate"] for each in (found.practice, found.judge.model)]

    usual = rates(None)
    for spoilt, expected in ((TRAIN, [False, True]), (VALID, [True, False]), (TEST, [True, True])):
        assert list(map(np.array_equal, usual, rates(spoilt))) == expected


def test_a_model_is_given_neither_the_second_fit_nor_the_true_laws():
    class Spy(InTurn):
        def fit(self, training, run):
            seen.append(pickle.dumps(training))

    seen = []
    predictor = ktbench.train(Spy(), "demo", {"data.learners": 50, "task.steps": 2}).predictor
    first, second = (x.laws.parameters["rate"] for x in (predictor.practice, predictor.judge.model))
    assert first.tobytes() in seen[0]
    assert second.tobytes() not in seen[0] and b"DemoLaws" not in seen[0]


def test_with_no_graph_the_learnt_one_is_used():
    log, edges, _ = School(1500, 40, 5, 3, rates=(0.15, 0.3)).simulate(1)
    graph = ktbench.train("planner", log, {"task.steps": 2}).tables["graph"]
    assert set(graph.itertuples(index=False, name=None)) == edges


def test_where_nothing_is_learnt_no_gain_is_claimed():
    reported, lower_ends, sure_gains = [], [], []
    for seed in range(6):
        log, edges, _ = School(150, 40, 6, 5, rates=(0, 0)).simulate(seed)
        graph = pd.DataFrame(sorted(edges), columns=["from", "to"])
        result = ktbench.train("planner", log, {"data.graph": graph})
        reported.append(result.metrics["test"]["effectiveness"])
        lower_ends.append(result.metrics["intervals"]["effectiveness"][0])
        path = result.predictor.tutor(["skill 1", "skill 3", "skill 5"]).path()
        sure_gains.append(path["gain_low"].iloc[-1] > 0)
    assert np.mean(reported) < 0.02 and max(lower_ends) < 0.002 and sum(sure_gains) <= 1


def test_the_error_allows_for_the_fit_and_the_report_names_the_baseline(planner_run):
    metrics = read_json(planner_run / "metrics.json")
    episodes = pd.read_parquet(planner_run / "predictions.parquet")
    error, (low, high) = metrics["test"]["effectiveness_se"], metrics["intervals"]["effectiveness"]
    assert error > 1.5 * episodes.groupby("learner")["effectiveness"].mean().sem()
    assert high - low == pytest.approx(3.92 * error, rel=0.2)
    assert "The baseline is the targets in turn" in (planner_run / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("model", "data", "settings", "expected"),
    [
        ("cog", "demo", {}, []),
        ("cog", "demo", {"task.train_in_bkt": True}, []),
        ("cog", "demo", {"task.train_in_kes": True}, ["tracer", "simulator", "second_simulator"]),
        ("planner", "demo", {"task.train_in_kes": True}, ["simulator", "second_simulator"]),
        ("cog", "kss", {}, ["tracer"]),
        ("cn_random", "kss", {}, []),
    ],
)
def test_only_the_dkts_that_a_run_uses_are_trained(model, data, settings, expected, monkeypatch):
    def watched(self, stage, *others):
        trained.append(stage)
        return fit_dkt(self, stage, *others)

    trained, fit_dkt = [], Paths._fit_dkt
    monkeypatch.setattr(Paths, "_fit_dkt", watched)
    sizes = {f"data.{part}_learners": 20 for part in ("logged", "train", "valid", "test")}
    sizes = sizes if data == "kss" else {"data.learners": 30, "data.answers": 30}
    ktbench.train(model, data, settings | sizes | {"task.dkt_epochs": 1, "task.steps": 2})
    assert trained == expected


def test_the_rules_stop_the_targets_in_turn_from_wasting_steps_in_bkt(planner_run):
    baseline = read_json(planner_run / "metrics.json")["baseline"]
    assert baseline["tutored_effectiveness"] > baseline["bkt_effectiveness"] + 0.03


def test_the_planner_keeps_to_navigation_where_the_simulator_refuses_other_steps():
    sizes = {f"data.{part}_learners": 100 for part in ("logged", "train", "valid", "test")}
    assert ktbench.train("planner", "kss", sizes).metrics["test"]["prerequisites_respected"] == 1


def test_on_a_log_an_agent_is_paid_at_every_step_and_can_reach_any_target(monkeypatch):
    def watched(self, batch, act):
        open_targets = batch.observation.goals.targets & batch.observation.allowed
        rollout = roll_out(self, batch, act)
        assert rollout.candidates[0].numpy()[open_targets].all()
        assert (rollout.rewards > 0).float().mean(axis=1).min() > 0.3
        np.testing.assert_allclose(rollout.rewards.sum(axis=0), batch.effectiveness(), atol=1e-6)
        rollouts.append(rollout)
        return rollout

    rollouts, roll_out = [], Agent.roll_out
    monkeypatch.setattr(Agent, "roll_out", watched)
    settings = {"data.learners": 100, "model.epoch_updates": 2, "trainer.max_epochs": 1}
    ktbench.train("cseal", "demo", settings | {"task.steps": 4})
    assert len(rollouts) == 2
