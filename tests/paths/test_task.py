from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.data.splits import TEST
from ktbench.errors import InputError
from ktbench.paths import tracer
from ktbench.paths.agent import Agent
from ktbench.paths.kes import LogWorld
from tests.support import command, demo_frame, read_json, refuse, source, succeed, train


def episodes_of(run):
    return pd.read_parquet(Path(run) / "predictions.parquet")


def test_kes_scores_test_learners_on_two_different_simulators(kes_run):
    test, episodes = read_json(kes_run / "metrics.json")["test"], episodes_of(kes_run)
    data = source("demo", learners=100, answers=50).load()
    assert set(episodes["learner"]) <= set(data.log.learner_names[data.learner_parts() == TEST])
    assert test["second_effectiveness"] == pytest.approx(episodes["second_effectiveness"].mean())
    assert episodes["effectiveness"].notna().all()
    first, second = (each.tracer.dkt.outputs.own for each in ktbench.load(kes_run).simulators_)
    assert not np.allclose(first.detach(), second.detach(), atol=1e-3)
    page = (kes_run / "report.html").read_text(encoding="utf-8")
    for text in ("Return during training", "paths on the graph", "along a path", "not on people"):
        assert text in page


def test_simulators_and_episodes_are_the_same_for_any_model_and_seed_reused_or_not(kes_run, school):
    tracer._finished.clear()
    other = ["model=cog", *school, "seed=7", "trainer.max_epochs=1"]
    assert train("fresh", *other) == train("reused", *other)
    fresh, reused = (pd.read_csv(f"{each}/history.csv") for each in ("fresh", "reused"))
    pd.testing.assert_frame_equal(fresh, reused)  # with the seconds, so it was not trained again
    assert (
        read_json("fresh/run.json")["scored_rows"] == read_json(kes_run / "run.json")["scored_rows"]
    )
    for one, two in zip(
        *(ktbench.load(run).simulators_ for run in (kes_run, "fresh")), strict=True
    ):
        assert (one.tracer.dkt.outputs.own == two.tracer.dkt.outputs.own).all()


@pytest.mark.parametrize("model", ["cseal", "dqn"])
def test_an_interrupted_run_resumes_to_the_same_result(model, school, agent, monkeypatch):
    overrides = [f"model={model}", "model.state=rich", *school, *agent]
    unbroken = train("unbroken", *overrides)
    roll_out = Agent.roll_out

    def interrupted(self, *arguments):
        if self.global_step == 6:
            raise KeyboardInterrupt
        return roll_out(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Agent, "roll_out", interrupted)
        assert command("train", *overrides, "hydra.run.dir=broken").code
    succeed("train", "resume=broken")
    assert read_json("broken/metrics.json") == unbroken
    whole, resumed = (pd.read_csv(f"{each}/history.csv") for each in ("unbroken", "broken"))
    assert resumed["train_loss"].tolist() == pytest.approx(whole["train_loss"].tolist(), abs=1e-9)


def test_tuning_never_reads_a_test_learner(school, monkeypatch):
    parts = []
    for name in ("log", "episodes"):
        real = getattr(LogWorld, name)
        monkeypatch.setattr(
            LogWorld, name, lambda self, part, real=real: parts.append(part) or real(self, part)
        )
    metrics = train("run", "model=gru4rec", *school, "test=false", "trainer.max_epochs=1")
    assert parts and TEST not in parts and metrics["test"] == {}
    assert len(episodes_of("run")) == metrics["valid"]["count"]


def test_evaluate_on_the_training_log_scores_its_test_learners(kes_run, school):
    succeed("evaluate", f"run={kes_run}", "data=demo", *school[:2], "out=again")
    pd.testing.assert_frame_equal(episodes_of("again"), episodes_of(kes_run))
    assert "response log" in refuse("evaluate", f"run={kes_run}", "data=kss")


def test_says_why_data_does_not_suit():
    demo_frame(answers=4).to_csv("short.csv", index=False)
    short = ["data=file", "data.path=short.csv", "data.skill_separator=;"]
    assert "task.sessions.least_answers" in refuse("train", "model=cog", *short)
    assert "task.most_skills=3" in refuse("train", "model=cog", *short, "task.most_skills=3")
    assert "data.fold=9" in refuse("train", "model=cog", "data=kss", "data.fold=9")


@pytest.fixture
def predict(kes_run):
    demo_frame(learners=3).to_csv("new.csv", index=False)

    def arguments(targets):
        Path("targets.csv").write_text(targets)
        files = ["data.path=new.csv", "data.skill_separator=;", "targets=targets.csv"]
        return ["predict", f"run={kes_run}", *files, "out=out"]

    return arguments


def test_predict_writes_a_path_for_each_learner_with_targets(predict):
    succeed(*predict("student,goal\nlearner-0002,Area\nnew,Area;Decimals\nlearner-0002,Division\n"))
    paths = pd.read_csv("out/paths.csv")
    assert list(paths) == ["learner", "step", "skill", "probability", "target_mastery"]
    assert paths["learner"].tolist() == ["learner-0002"] * 5 + ["new"] * 5
    succeed(*predict("skill\nShapes\n"), "steps=2")
    paths = pd.read_csv("out/paths.csv")
    assert paths["skill"].tolist() == ["Shapes"] * 6  # nothing else leads to it
    succeed(*predict(""), "steps=2", "targets=[shapes]")
    assert pd.read_csv("out/paths.csv").equals(paths)
    assert "not 'also'" in succeed(*predict("learner,skill,also\na,Area,Shapes\n")).err


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (
            "learner,skill\na,Area\nb,Fractons\n",
            "line 3, column 'skill': 'Fractons' is not a skill",
        ),
        ("learner,skill\na,Area;Fractons\n", "Did you mean 'Fractions'"),
        ("learner,skill\n,Area\n", "Name the learner"),
        ("who,skill\na,Area\n", "recognised as the learner"),
        ("learner,skill\na,\n", "has no targets"),
    ],
)
def test_predict_refuses_bad_targets(predict, targets, expected):
    assert expected in refuse(*predict(targets))


def test_predict_asks_for_targets(kes_run):
    assert "targets=targets.csv" in refuse("predict", f"run={kes_run}", "data.path=new.csv")


def test_a_tutors_answers_count_as_history_does(kes_run):
    task = ktbench.load(kes_run)
    history = pd.DataFrame({"learner": "a", "skill": ["Counting", "Addition"], "correct": [1, 0]})
    whole, stepped = task.tutor(["Area"], history), task.tutor(["Area"])
    stepped.record("Counting", True)
    stepped.record("Addition", False)
    np.testing.assert_allclose(stepped.mastery(), whole.mastery(), atol=1e-6)
    assert stepped.next_skill() == whole.next_skill()
    with pytest.raises(InputError, match="'Aria' is not a skill"):
        task.tutor(["Aria"])
    with pytest.raises(InputError, match="is not an answer"):
        whole.record("Area", pd.NA)
    with pytest.raises(InputError, match="Did you mean 'kss'"):
        task.environment("ksss")
    with pytest.raises(InputError, match="follows one learner"):
        task.tutor(["Area"], history.assign(learner=["a", "b"]))


def test_a_planned_step_weighs_both_answers_by_their_chances(kes_run):
    task = ktbench.load(kes_run)
    history = pd.DataFrame({"learner": ["a"], "skill": "Counting", "correct": 1})
    step = task.predict(history, targets=["Area"], steps=1).iloc[0]
    logits = []
    for answer in (False, True):
        tutor = task.tutor(["Area"], history)
        tutor.record(step["skill"], answer)
        logits.append(np.log(tutor.target_mastery() / (1 - tutor.target_mastery())))
    expected = np.average(logits, weights=[1 - step["probability"], step["probability"]])
    assert step["target_mastery"] == pytest.approx(1 / (1 + np.exp(-expected)), abs=1e-5)
