"""`ktbench.read`, `train` and `load` from Python."""

import logging
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import ktbench
from ktbench.component import build, find_class
from ktbench.config_files import about_data, compose, data_config, group_config, options
from ktbench.core.model import Model, name_of
from ktbench.core.run import TrainerSettings
from ktbench.core.task import Task
from ktbench.storage.folder import RunFolder, as_stored
from ktbench.tracing.models.dkt import DKT
from ktbench.tracing.models.ensemble import Ensemble
from tests.support import SMALL_SCHOOL, demo_frame, read_json, succeed, train, typed

pytestmark = pytest.mark.usefixtures("no_figures")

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
    assert result.metrics == train("command", f"model={model}", *typed(settings))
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
    assert RunFolder(Path("saved")).config() == RunFolder(Path("command")).config()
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


def test_it_leaves_logging_and_the_disk_alone(caplog):
    def state():
        loggers = [logging.getLogger(name) for name in ("", "ktbench", "pytorch_lightning")]
        return Path.cwd(), [(each.level, list(each.handlers), each.propagate) for each in loggers]

    import pytorch_lightning  # noqa: F401 (which sets its logger up)

    for name in ("ktbench", "pytorch_lightning"):
        caplog.set_level(25, name)  # a level that no earlier test can have left
    before, settings = state(), {"data.learners": 30, "trainer.max_epochs": 1, "task.audit": 0}
    ktbench.train("dkt", "demo", settings)
    assert not list(Path().iterdir())
    ktbench.train("dkt", "demo", settings, out="run")
    assert state() == before and "epoch 1" in Path("run/train.log").read_text()


HYDRA_APP = """
from concurrent.futures import ThreadPoolExecutor
import hydra, ktbench
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from omegaconf.basecontainer import BaseContainer

def state():
    singletons = {kind: (each, dict(vars(each))) for kind, each in Singleton._instances.items()}
    return singletons, dict(BaseContainer._resolvers), ConfigStore.instance().list("hydra")

def train(trainer):
    settings = {"trainer": trainer, "data.learners": 20, "data.answers": 12, "task.audit": 0}
    return ktbench.train("marginal", "demo", settings).config["trainer"]["accelerator"]

before = state()
assert train("default") == "auto" and state() == before

ConfigStore.instance().store("train", {"seed": "mine", "colour": "red"})

@hydra.main(config_name="train", version_base="1.3")
def app(config):
    before = state()
    with ThreadPoolExecutor() as threads:
        layouts = ["file", "datashop", "sequences", "ednet"]
        assert len(list(threads.map(ktbench.config_files.data_config, layouts))) == 4
        assert threads.submit(train, "cpu").result() == "cpu"
    assert state() == before and HydraConfig.get().job.name == "app"
    assert hydra.compose("train") == config == {"seed": "mine", "colour": "red"}
    print("done")

app()
"""


def test_it_leaves_hydra_as_it_was_also_in_a_users_hydra_app_and_in_threads():
    Path("app.py").write_text(HYDRA_APP)
    done = subprocess.run([sys.executable, "app.py"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.endswith("done\n"), done.stderr


def test_a_users_text_and_objects_reach_the_config_as_they_are():
    frame, texts = demo_frame(2, 2), ["${x}", "${model.crosses}", "???", "a,b=[c] 'é\\", "null"]
    for text in texts:
        given = {"data.path": frame, "data.sheet": text, "model.selector.features": text}
        config, _ = compose({"model": "focor", "data": "file"}, given)
        assert config["data"]["path"] is frame
        assert config["data"]["sheet"] == config["model"]["selector"]["features"] == text


def test_what_one_call_does_to_its_config_does_not_reach_the_next():
    data_config("file")["folds"].append("mine.csv")
    assert data_config("file")["folds"] == []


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
    assert isinstance(loaded.model, Narrow) and loaded.model.hidden_size == 4
    pd.testing.assert_frame_equal(loaded.predict(frame), result.predictor.predict(frame))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: DKT(hidden_size=0), "DKT.hidden_size=0 is not allowed"),
        (lambda: DKT(hiden_size=8), "Did you mean 'hidden_size'"),
        (lambda: ktbench.train("dtk"), "no model 'dtk'"),
        (lambda: ktbench.train("a b,${c}"), "no model 'a b,"),
        (lambda: ktbench.train("dkt", None, {"selector": "none"}), "do not go together"),
        (lambda: ktbench.train("bkt", None, {"task": 3}), "task=3 is not allowed"),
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


@pytest.mark.parametrize(
    ("chosen", "settings"),
    [
        ({"model": "ensemble", "trainer": "cpu"}, {"model.members.gbdt.lr": 0.5}),
        ({"experiment": "focor_paper", "selector": "none"}, {"model.crosses": 3}),
        ({"model": "focor"}, {"model.crosses": 3, "model.new_courses.crosses": 1}),
    ],
)
def test_python_composes_the_config_that_the_command_does(chosen, settings):
    shown = yaml.safe_load(
        succeed("train", *typed(chosen | settings), "--cfg", "job", "--resolve").out
    )
    for key in ("resume", "repeat", "optimize", "prune", "workers"):
        del shown[key]
    assert compose(chosen, settings)[0] == shown


def test_the_catalogue_lists_what_each_data_set_says_of_itself():
    for name in options("data"):
        assert about_data(name) == data_config(name).get("about")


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
    settings = [*SMALL_SCHOOL, "task.audit=0", "task.cutoff=2", "model.penalties=[5]"]
    own = train("own", "--config-dir", "mine", "model=own", *settings)
    assert own == train("built-in", "model=need_logistic", *settings)
    assert "own" in succeed("report", "runs=.", "out=both", "resamples=10").out
