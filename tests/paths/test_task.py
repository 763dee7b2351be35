import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import ktbench
from ktbench.data.folds import TEST, TRAIN
from ktbench.errors import InputError
from ktbench.evaluation.outcome import Outcome, Scores
from ktbench.paths.agent import Agent
from ktbench.paths.episodes import Answers
from ktbench.paths.log_data import LogData, learners_of
from ktbench.paths.models.random_path import RandomPath
from ktbench.paths.task import reversed_lead_warnings
from tests.support import command, demo_frame, read_json, refuse, source, succeed, train

pytestmark = [pytest.mark.usefixtures("no_figures"), pytest.mark.xdist_group("kes_run")]

TINY_SCHOOL = ["data.learners=30", "data.answers=30", "task.dkt_epochs=1", "task.steps=3"]


def episodes_of(run):
    return pd.read_parquet(Path(run) / "predictions.parquet")


def test_kes_scores_test_learners_on_different_simulators(kes_run):
    test, episodes = read_json(kes_run / "metrics.json")["test"], episodes_of(kes_run)
    data = source("demo", learners=100, answers=50).load()
    assert set(episodes["learner"]) <= set(data.learner_names[data.learner_parts() == TEST])
    for name in ("second_effectiveness", "bkt_effectiveness", "tutored_effectiveness"):
        assert test[name] == pytest.approx(episodes[name].mean())
    assert test["tutored_effectiveness"] > test["bkt_effectiveness"]
    different = episodes["path"].str.split(";").map(set).map(len)
    assert test["different_skills"] == pytest.approx(different.mean())
    assert episodes["effectiveness"].notna().all()
    first, second = (each.tracer.dkt.outputs.own for each in ktbench.load(kes_run).simulators)
    assert not np.allclose(first.detach(), second.detach(), atol=1e-3)
    page = (kes_run / "report.html").read_text(encoding="utf-8")
    for text in ("Return during training", "paths on the graph", "along a path", "not on people"):
        assert text in page


def test_simulators_and_episodes_are_the_same_for_any_model_and_seed_reused_or_not(kes_run, school):
    other = ["model=cog", "task.train_in_kes=true", *school, "seed=7", "trainer.max_epochs=1"]
    train("fresh", *other)
    train("reused", *other, "task.tracer.lr=0.01")
    taken = [line for line in Path("reused/train.log").read_text().splitlines() if "taken" in line]
    assert len(taken) == 2 and not any("tracer:" in line for line in taken)

    def simulators_history(run):
        history = pd.read_csv(f"{run}/history.csv")
        return history[history["stage"].str.contains("simulator")].reset_index(drop=True)

    # The seconds are the same too, so the simulators were not trained again.
    pd.testing.assert_frame_equal(simulators_history("fresh"), simulators_history("reused"))
    first = ktbench.load(kes_run)
    for run in (Path("fresh"), Path("reused")):
        scored = read_json(run / "run.json")["scored_rows"]
        assert scored == read_json(kes_run / "run.json")["scored_rows"]
        for one, two in zip(first.simulators, ktbench.load(run).simulators, strict=True):
            assert (one.tracer.dkt.outputs.own == two.tracer.dkt.outputs.own).all()


def test_an_interrupted_run_resumes_to_the_same_result(agent, monkeypatch):
    """Of the agents, DQN has the most to restore: a target network beside its own."""
    overrides = ["model=dqn", *TINY_SCHOOL, *agent]
    unbroken = train("unbroken", *overrides)
    roll_out = Agent.roll_out

    def interrupted(self, *arguments):
        if self.global_step == 6:
            raise KeyboardInterrupt
        return roll_out(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Agent, "roll_out", interrupted)
        assert command("train", *overrides, "hydra.run.dir=broken").code
    first_epoch = pd.read_csv("broken/history.csv").query("stage == 'model'")["seconds"].tolist()
    succeed("train", "resume=broken")
    assert read_json("broken/metrics.json") == unbroken
    whole, resumed = (pd.read_csv(f"{each}/history.csv") for each in ("unbroken", "broken"))
    assert resumed["train_loss"].tolist() == pytest.approx(whole["train_loss"].tolist(), abs=1e-9)
    assert resumed.query("stage == 'model'")["seconds"].tolist()[:1] == first_epoch  # not run again


def test_tuning_never_reads_a_test_learner(monkeypatch):
    parts = []
    for name in ("log", "episodes"):
        real = getattr(LogData, name)
        monkeypatch.setattr(
            LogData, name, lambda self, part, real=real: parts.append(part) or real(self, part)
        )
    metrics = train("run", "model=gru4rec", *TINY_SCHOOL, "test=false", "trainer.max_epochs=1")
    assert parts and TEST not in parts and metrics["test"] == {}
    assert len(episodes_of("run")) == metrics["valid"]["count"]


def test_the_library_gives_the_commands_numbers_and_a_model_no_test_learner(kes_run):
    class Spy(RandomPath):
        def fit(self, training, run):
            seen.append(pickle.dumps(training))

    seen, settings = [], {"data.learners": 100, "data.answers": 50, "task.dkt_epochs": 2}
    settings |= {"task.steps": 5, "task.train_in_kes": True}
    result = ktbench.train(Spy(hops=2), "demo", settings=settings)
    assert list(Path().iterdir()) == []
    assert result.metrics["test"] == read_json(kes_run / "metrics.json")["baseline"]

    def reaches(name):
        return name.encode() in seen[0] or name.encode("utf-32-le") in seen[0]

    data = source("demo", learners=100, answers=50).load()
    names, is_test = data.learner_names, data.learner_parts() == TEST
    assert any(map(reaches, names[~is_test])) and not any(map(reaches, names[is_test]))


def test_the_simulator_predicts_answers_better_than_each_skills_average(kes_run):
    loaded, data = ktbench.load(kes_run), source("demo", learners=100, answers=50).load()
    log = Answers.of_log(learners_of(data, TEST), loaded.graph.skills)
    train = Answers.of_log(learners_of(data, TRAIN), loaded.graph.skills)
    average = pd.Series(train.correct).groupby(train.skill).mean()[log.skill]
    examples = log.examples()
    chances = loaded.simulators[0].tracer.dkt.predict(examples.history, examples.questions)
    assert log_loss(log.correct, chances) < log_loss(log.correct, average)


def test_warns_of_a_lead_that_is_reversed_in_the_other_simulator():
    def warnings(dkt, bkt):
        rows = pd.DataFrame(columns=["second_effectiveness"])
        baseline = Scores(rows, {"effectiveness": 0.2, "bkt_effectiveness": 0.2})
        own = {"effectiveness": dkt, "bkt_effectiveness": bkt}
        return reversed_lead_warnings(Outcome({}, own, rows, baseline=baseline))

    assert "(0.100 against 0.200)" in warnings(0.5, 0.1)[0]
    assert warnings(0.5, 0.3) == warnings(0.5, 0.2) == warnings(0.1, 0.1) == []


def test_evaluate_on_the_training_log_scores_its_test_learners(kes_run, planner_run, school):
    succeed("evaluate", f"run={planner_run}", "data=demo", "out=planned")
    pd.testing.assert_frame_equal(episodes_of("planned"), episodes_of(planner_run))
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
    assert list(paths)[:5] == ["learner", "step", "skill", "probability", "target_mastery"]
    assert paths["learner"].tolist() == ["learner-0002"] * 5 + ["new"] * 5
    succeed(*predict("skill\nShapes\n"), "steps=2")
    paths = pd.read_csv("out/paths.csv")
    assert set(paths["skill"]) == {"Shapes"}  # nothing else leads to it
    assert paths["learner"].nunique() == 2 and paths["step"].max() == 2  # the third has mastered it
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
def test_predict_refuses_bad_targets(kes_run, targets, expected):
    Path("targets.csv").write_text(targets)
    history = pd.DataFrame({"learner": "a", "skill": "Counting", "correct": [1, 0]})
    with pytest.raises(InputError, match=expected):
        ktbench.load(kes_run).predict(history, targets="targets.csv")


def test_predict_asks_for_targets(kes_run):
    assert "targets=targets.csv" in refuse("predict", f"run={kes_run}", "data.path=new.csv")


def test_a_tutors_answers_count_as_history_does(kes_run):
    loaded = ktbench.load(kes_run)
    history = pd.DataFrame({"learner": "a", "skill": ["Counting", "Addition"], "correct": [1, 0]})
    whole, stepped = loaded.tutor(["Area"], history), loaded.tutor(["Area"])
    stepped.record("Counting", True)
    stepped.record("Addition", False)
    np.testing.assert_allclose(stepped.mastery(), whole.mastery(), atol=1e-6)
    assert stepped.next_skill() == whole.next_skill()
    with pytest.raises(InputError, match="'Aria' is not a skill"):
        loaded.tutor(["Aria"])
    with pytest.raises(InputError, match="is not an answer"):
        whole.record("Area", pd.NA)
    with pytest.raises(InputError, match="Did you mean 'kss'"):
        loaded.environment("ksss")
    with pytest.raises(InputError, match="follows one learner"):
        loaded.tutor(["Area"], history.assign(learner=["a", "b"]))


@pytest.mark.parametrize("in_bkt", [False, True])
def test_train_in_bkt_changes_the_simulator_that_a_model_trains_in(in_bkt):
    """KSS refuses a skill that is not a candidate, so the focus stays. BKT refuses none."""

    class Spy(RandomPath):
        def fit(self, training, run):
            batch = training.batches(32, 1).load(0)
            batch.study(np.full(32, 9))
            focus.extend(batch.observation.focus)

    focus, settings = [], {"task.dkt_epochs": 1, "task.steps": 2, "task.train_in_bkt": in_bkt}
    settings |= {f"data.{part}_learners": 20 for part in ("logged", "train", "valid", "test")}
    ktbench.train(Spy(), "kss", settings | {"test": False})
    assert (focus == [9] * 32) == in_bkt
