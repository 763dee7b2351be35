"""The programs and commands that the manual of 0.2.0 shows keep working."""

import shlex
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd
import pytest

import ktbench
from tests.release.usage import LOG, blocks, command, read_json
from tests.release_0_2.usage import HERE

pytestmark = pytest.mark.usefixtures("no_figures")


def run_page(page, **names):
    for block in blocks(page, "python"):
        exec(block, names)
    return names


def test_the_commands_compose():
    Path("my_configs/model").mkdir(parents=True)
    Path("my_configs/model/momentum.yaml").write_text(blocks("extending.md", "yaml")[0])
    for line in read_json(HERE / "commands.json"):
        assert command(*shlex.split(line), "--cfg", "job")


def test_the_page_on_python():
    pd.read_csv("new.csv").dropna().to_csv("other_class.csv", index=False)
    names = run_page("python.md")
    assert names["elsewhere"]["count"] > 30 and len(names["forecast"]) == len(names["log"])
    assert names["need"].query("tested == 1")["probability"].between(0, 1).all()


def test_the_page_on_extending(monkeypatch):
    def train(model, data, settings=None):
        small = {"data.learners": 60, "data.answers": 50, "trainer.max_epochs": 1}
        results.append(whole_train(model, data, small | (settings or {})))
        return results[-1]

    whole_train, results, notebook = ktbench.train, [], ModuleType("notebook")
    monkeypatch.setattr(ktbench, "train", train)
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    for block in blocks("extending.md", "python"):
        exec(block, vars(notebook))
    assert {each.record.names["task"] for each in results} == {
        "tracing",
        "need",
        "paths",
        "courses",
    }
    assert [each.leaks for each in results] == [[]] * len(results)


def test_a_tutors_loop():
    run_page("models/live.md")
    assert ktbench.Roster.load("class.roster").mastery("ann")["answers"].sum() >= 4


def test_a_tutor_of_study_paths_and_its_simulator():
    log = pd.read_csv("answers.csv")
    answers = log[log["learner"] == log["learner"][0]].head(10)
    names = run_page("models/cseal.md", RUN="runs/cseal", answers=answers, ask=lambda skill: True)
    assert names["tutor"].mastery().between(0, 1).all()
    (block,) = blocks("models/simulators.md", "python")
    exec(block.replace('"assist2009"', "log"), names := {"RUN": "runs/cseal", "log": log})
    assert names["observation"] in names["env"].observation_space


def test_the_class_page():
    command("advise", *LOG, "need=runs/dgkt", "paths=runs/cseal", "out=advice")
    assert Path("advice/class.html").is_file()
    for name, columns in {
        "next": "learner rank skill item probability reason",
        "mastery": "learner skill probability answers right low high level note",
        "items": "item answers share_right difficulty discrimination flag",
    }.items():
        assert set(pd.read_csv(f"advice/{name}.csv")) >= set(columns.split())
