"""Programs and commands that were written against 0.1.0 keep working."""

import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import ktbench
from tests.release.usage import (
    LOG,
    blocks,
    command,
    pinned,
    read_json,
    settings_of,
)

SMALL_SCHOOL = ["data.learners=40", "data.answers=20", "trainer.max_epochs=1"]


def shown(page, start):
    """The arguments of the command in a page of the manual that begins so."""
    lines = Path("docs", page).read_text(encoding="utf-8").splitlines()
    line = next(line for line in lines if f"ktbench {start}" in line and "`" not in line)
    return shlex.split(line.partition("ktbench ")[2], comments=True)


def test_every_setting_is_accepted():
    for choice, before in pinned("settings").items():
        now = settings_of(choice.split())
        # A key that has left the config must still be taken on the command line.
        gone = [f"{key}={json.dumps(before[key])}" for key in before.keys() - now.keys()]
        if gone:
            command(*choice.split(), *gone, "--cfg", "job")


def test_the_commands_of_the_manual_compose():
    for line in pinned("commands"):
        assert command(*shlex.split(line), "--cfg", "job")


def test_the_commands_that_only_list():
    assert "assist2009" in command("data") and "leaderboard" in command("reproduce")
    assert command("--version").startswith("ktbench ")
    for name in ("train", "evaluate", "predict", "report", "reproduce", "data"):
        assert name in command("--help") and name in command(name, "--help")


def test_a_fault_is_an_input_error_and_exit_code_2():
    command("train", "data=file", "data.path=absent.csv", code=2)
    with pytest.raises(ktbench.InputError):
        ktbench.load("absent")


def test_from_an_export_to_a_result():
    frame = pd.read_csv("answers.csv")[["learner", "item", "skill", "correct", "time"]]
    frame["time"] = pd.to_datetime(frame["time"], unit="s").dt.strftime("%d/%m/%Y %H:%M")
    frame["correct"] = frame["correct"].map({1: "yes", 0: "no"})
    header = blocks("your-data.md", "csv")[0].splitlines()[0].split(",")
    frame.to_csv("my answers.csv", index=False, header=header)
    command(*shown("your-data.md", "data"))
    command(*shown("your-data.md", "train"), "trainer.max_epochs=2")
    command(*shown("your-data.md", "predict"))
    forecast = pd.read_csv("forecast/predictions.csv")
    assert list(forecast)[:5] == header and forecast["probability"].count() == len(frame)
    for name in ("config.yaml", "history.csv", "train.log", "report.html", "panels.json"):
        assert Path("outputs/mine", name).is_file()


@pytest.mark.parametrize("run", ["momentum", "item_mean", "item_network"])
def test_a_users_own_model_trains(run):
    arguments = ["--config-dir", "my_configs", f"model={run}", *LOG, "trainer.max_epochs=2"]
    command("train", *arguments, "hydra.run.dir=run")
    now, before = (read_json(f"{each}/metrics.json") for each in ("run", f"runs/{run}"))
    assert now["test"]["auc"] == pytest.approx(before["test"]["auc"], abs=0.02)
    assert (
        now["leaks"] == [] and set(now) >= set(before) and set(now["test"]) >= set(before["test"])
    )
    history = pd.read_csv("run/history.csv")
    assert set(history) >= set(pd.read_csv(f"runs/{run}/history.csv"))
    assert ktbench.load("run").predict(pd.read_csv("new.csv"))["probability"].between(0, 1).all()


def test_a_users_own_table():
    Path("my_configs/table").mkdir()
    Path("my_configs/table/mine.yaml").write_text(blocks("reproduce.md", "yaml")[0])
    command("reproduce", "--config-dir", "my_configs", "table=mine")
    assert "BKT beats the marginal." in Path("outputs/tables/mine.md").read_text("utf-8")
    assert all(Path(f"outputs/tables/mine.{kind}").is_file() for kind in ("csv", "tex", "html"))


def test_a_grid_and_its_comparison():
    grid = [each for each in shown("sweeps.md", "train -m") if each != "data=assist2009"]
    grid[grid.index("data.fold=range(5)")] = "data.fold=range(1)"
    command(*grid, *SMALL_SCHOOL)
    command(*shown("sweeps.md", "report"), "resamples=20")
    assert len(pd.read_csv("comparison/report.csv")) == 2


@pytest.mark.parametrize(
    ("page", "run", "table", "columns"),
    [
        ("dgkt", "dgkt", "need", "learner concept probability flag answers_seen materials"),
        ("cseal", "cseal", "paths", "learner step skill probability target_mastery"),
        ("focor", "focor", "recommendations", "student rank course probability reasons"),
    ],
)
def test_predict_as_a_models_page_shows_it(page, run, table, columns):
    shutil.copytree(f"runs/{run}", "RUN")
    shutil.copy("new.csv", "class.csv")
    Path("targets.csv").write_text(blocks("models/cseal.md", "csv")[0])
    Path("materials.csv").write_text("concept,title,url\nFractions,Worksheet 4,\n")
    command(*shown(f"models/{page}.md", "predict"))
    written = pd.read_csv(f"DIR/{table}.csv")
    assert len(written) and set(written) >= set(columns.split())


def test_the_program_that_predicts():
    shutil.copytree("runs/dkt", "outputs/my-run")
    names = {"frame": pd.read_csv("new.csv")}
    exec(blocks("commands.md", "python")[0], names)
    expected = pd.read_csv("expected/dkt/predictions.csv")["probability"].tolist()
    assert names["predictions"]["probability"].tolist() == pytest.approx(expected, abs=1e-5)
    assert len(names["mastery"]) == len(pd.read_csv("expected/dkt/mastery.csv"))


@pytest.mark.parametrize("correct", [True, False])
def test_the_program_that_tutors(correct):
    answers = pd.read_csv("new.csv").dropna().head(10)
    names = {"RUN": "runs/cseal", "answers": answers, "ask": lambda skill: correct}
    exec(blocks("models/cseal.md", "python")[0], names)
    assert names["tutor"].mastery().between(0, 1).all()


def test_the_program_that_plays_a_simulator():
    program = blocks("models/simulators.md", "python")[0]
    program = program.replace("ktbench.paths.environment", "ktbench.paths.gym")  # its upgrade step
    names = {"RUN": "runs/cseal"}
    program = program.replace("paths.environment", "paths.gym")  # the changelog's upgrade step
    exec(program.replace('"assist2009"', '"demo"'), names)
    assert names["observation"]["step"] == 1 and not names["ended"]
