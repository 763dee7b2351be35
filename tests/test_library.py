"""`ktbench.read`, `train` and `load` from Python."""

import subprocess
import sys
from pathlib import Path

import hydra
import pandas as pd
import pytest
from omegaconf import OmegaConf

import ktbench
from ktbench.component import build, find_class
from ktbench.config_files import CONFIGS, compose, group_config, options
from ktbench.core.model import Model, name_of
from ktbench.core.run import TrainerSettings
from ktbench.core.task import Task
from ktbench.storage.folder import as_stored
from ktbench.tracing.models.dkt import DKT
from ktbench.tracing.models.ensemble import Ensemble
from tests.support import SMALL_SCHOOL, demo_frame, read_json, succeed, train

SHORT = {"trainer.max_epochs": 2}
SMALL = {
    "dkt": {"data.learners": 40, "data.answers": 20},
    "need_logistic": {"data.learners": 100, "data.answers": 60},
    "focor": {"data.learners": 60, "selector": "none", "model.crosses": 2},
    "cog": {"data.learners": 40, "data.answers": 40, "task.dkt_epochs": 1},
}


@pytest.mark.parametrize("model", SMALL)
def test_python_gives_the_commands_numbers_and_the_same_run_folder(model):
    settings = SMALL[model] | SHORT
    result = ktbench.train(model, "demo", settings)
    assert not list(Path().iterdir())
    typed = [f"{key}={value}" for key, value in settings.items()]
    assert result.metrics == train("command", f"model={model}", *typed)
    pd.testing.assert_frame_equal(
        result.predictions, pd.read_parquet("command/predictions.parquet")
    )

    result.save("saved")
    saved, command = ({each.name for each in Path(name).iterdir()} for name in ("saved", "command"))
    assert saved >= command - {"checkpoints"}
    assert read_json("saved/run.json")["code"] == read_json("command/run.json")["code"]
    school = {key[5:]: value for key, value in settings.items() if key.startswith("data.")}
    evaluated = ktbench.load("saved").evaluate("demo", school)
    assert evaluated.metrics["test"] == pytest.approx(result.metrics["test"], abs=1e-6)
    assert train("again", "repeat=saved")["test"] == result.metrics["test"]
    with pytest.raises(ktbench.InputError, match="already holds a run"):
        result.save("command")


def test_a_path_a_frame_and_what_read_gives_all_train_alike():
    frame, joined = demo_frame(), {"data.skill_separator": ";"}
    frame.to_csv("log.csv", index=False)
    log = ktbench.read("log.csv", joined)
    assert log["skill"].tolist() == frame["skill"].str.split(";").tolist()
    expected = train("run", "model=bkt", "data=file", "data.path=log.csv", "data.skill_separator=;")
    for data, settings in ((Path("log.csv"), joined), (frame, joined), (log, None)):
        assert ktbench.train("bkt", data, settings).metrics == expected


def test_a_predictor_takes_dotted_data_settings():
    frame = demo_frame()
    predictor = ktbench.train("bkt", frame).predictor
    renamed = predictor.predict(
        frame.rename(columns={"learner": "who"}), {"columns.learner": "who"}
    )
    assert renamed["probability"].equals(predictor.predict(frame)["probability"])


def test_enrolments_are_read_into_one_table_that_trains():
    table = ktbench.read(
        "university", {"data.student_count": 300, "data.course_count": 40, "data.programmes": 4}
    )
    assert {"student", "course", "programme"} <= set(table)
    metrics = ktbench.train("group_popularity", table).metrics
    assert metrics["test"]["auc"] > metrics["baseline"]["auc"] + 0.05


def test_it_leaves_hydra_logging_and_the_disk_alone():
    program = """
import logging, os, sys, ktbench, pytorch_lightning
def state():
    loggers = [logging.getLogger(name) for name in ("", "ktbench", "pytorch_lightning")]
    return os.getcwd(), [(each.level, list(each.handlers), each.propagate) for each in loggers]
before, settings = state(), {"data.learners": 30, "trainer.max_epochs": 1}
ktbench.train("dkt", "demo", settings)
assert os.listdir() == []
ktbench.train("dkt", "demo", settings, out="run")
assert state() == before and "hydra" not in sys.modules
assert "epoch 1" in open("run/train.log").read()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout == "", done.stderr


def test_an_object_trains_as_its_name_does_and_an_earlier_result_keeps_its_model():
    settings, model = SMALL["dkt"] | SHORT, DKT(hidden_size=8)
    first = ktbench.train(model, "demo", settings)
    assert (
        first.metrics == ktbench.train("dkt", "demo", settings | {"model.hidden_size": 8}).metrics
    )
    before = first.predictor.predict(demo_frame())
    second = ktbench.train(model, "demo", settings | {"seed": 1, "model.lr": 0.1})
    ktbench.train(Ensemble(members={"one": model}), "demo", settings | {"seed": 2})
    assert first.predictor.model is model and second.predictor.model.lr == 0.1
    pd.testing.assert_frame_equal(first.predictor.predict(demo_frame()), before)


def test_a_class_of_a_notebook_trains_shows_saves_and_loads():
    class Narrow(DKT):
        hidden_size = 4

    frame = demo_frame().assign(skill=lambda log: "<b>" + log["skill"])
    result = ktbench.train(Narrow(), frame, SHORT)
    auc = f"{result.metrics['test']['auc']:.4f}"
    assert "Narrow on" in repr(result) and auc in repr(result) and auc in result._repr_html_()
    assert "<b>" not in result._repr_html_() and "<b>" not in result.report()
    loaded = ktbench.load(result.save("run"))
    assert loaded.model.recurrent.hidden_size == 4
    pd.testing.assert_frame_equal(loaded.predict(frame), result.predictor.predict(frame))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: DKT(hidden_size=0), "DKT.hidden_size=0 is not allowed"),
        (lambda: DKT(hiden_size=8), "Did you mean 'hidden_size'"),
        (lambda: ktbench.train("dtk"), "no model 'dtk'"),
        (lambda: ktbench.train(object()), "is not a model"),
        (lambda: ktbench.train("dkt", "asist2009"), "Did you mean 'assist2009'"),
        (lambda: ktbench.train("dkt", [1, 2]), "is not data"),
        (lambda: ktbench.train("bkt", None, {"trainer.max_epoch": 1}), "Did you mean 'max_epochs'"),
        (lambda: ktbench.train("bkt", None, {"task.spilt": "time"}), "Did you mean 'split'"),
        (lambda: ktbench.train("bkt", None, {"sede": 1}), "Did you mean 'seed'"),
        (lambda: ktbench.train("bkt", None, {"metrics": ["no.such"]}), "not a ktbench.Metric"),
        (lambda: ktbench.train("bkt", None, {"model": "fm"}), "first argument"),
        (
            lambda: ktbench.train("marginal", None, {"metrics": [ktbench.Metric("auc", max)]}),
            "already",
        ),
        (lambda: ktbench.read("demo", {"seed": 1}), "only data settings"),
    ],
)
def test_a_fault_is_an_input_error_that_names_it(call, cause):
    with pytest.raises(ktbench.InputError, match=cause):
        call()


def test_every_packaged_config_composes_as_hydra_has_it():
    choices = [
        {group: name}
        for group in ("model", "data", "experiment", "trainer")
        for name in options(group)
    ]
    choices += [
        {"model": "focor", group: name}
        for group in ("selector", "classifier")
        for name in options(group)
    ]
    with hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"):
        for chosen in choices:
            typed = [f"{group}={name}" for group, name in chosen.items()]
            expected = OmegaConf.to_container(hydra.compose("train", typed), resolve=True)
            config, _ = compose(chosen, {})
            assert config == {
                key: expected[key] for key in expected.keys() - {"resume", "repeat", "optimize"}
            }


def test_each_yaml_shows_the_defaults_of_its_class():
    classes = set()
    for name in options("model"):
        config, names = compose({"model": name}, {})
        cls = find_class(config["model"]["_target_"], Model)
        assert cls.task_name == names["task"]
        if name_of(cls()) == name:  # the others are variants, such as irt of fm
            classes.add(cls)
            assert as_stored(cls()) == as_stored(build(config["model"], Model, "model")), name
            assert TrainerSettings(**cls.trainer_defaults) == TrainerSettings(**config["trainer"])
    assert len(classes) > 20
    for name in options("task"):
        task = build(group_config("task", name), Task, "task")
        assert as_stored(task) == as_stored(type(task)())


def test_a_users_yaml_needs_only_a_target():
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/own.yaml").write_text("_target_: ktbench.need.models.need_logistic.Logistic\n")
    settings = [*SMALL_SCHOOL, "task.cutoff=2", "model.penalties=[5]"]
    own = train("own", "--config-dir", "mine", "model=own", *settings)
    assert own == train("built-in", "model=need_logistic", *settings)
    assert "own" in succeed("report", "runs=.", "out=both", "resamples=10").out
