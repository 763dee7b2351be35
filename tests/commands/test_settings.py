"""Every setting with absurd values. They are found from the configs, so new ones join unasked."""

import dataclasses
import re
from pathlib import Path

import pytest

import ktbench
from ktbench.component import Component, build
from ktbench.config_files import CONFIGS, compose, data_config, options, with_settings
from ktbench.core.run import TrainerSettings
from ktbench.data.catalogue.demo import DemoSchool
from ktbench.errors import InputError, RunError
from ktbench.tracing.models.dkt import DKT
from tests.contract.models import task_of
from tests.support import QUICKER, TINY, refuse

NUMBER = re.compile(r"\b(int|float)\b")
ONE_EPOCH = {"trainer.max_epochs": 1}
# However high, these are only the most to do. With another that is huge, there would be no end.
ENDS = ("patience", "max_generations", "tolerance")
# A preset has no class, and so no settings, of its own.
MODELS = [
    name
    for name in options("model")
    if b"_target_" in (CONFIGS / f"model/{name}.yaml").read_bytes()
]
CHOICES = [{"model": name} for name in MODELS if name != "focor"]
CHOICES += [{"model": "focor", "selector": name} for name in options("selector")]
CHOICES += [
    {"model": "focor", "selector": "none", "classifier": name} for name in options("classifier")
]


def settings_in(value, key):
    """The dotted key and the type of each numeric setting of an object, and of those inside it."""
    for field in dataclasses.fields(value):
        inner, name = getattr(value, field.name), f"{key}.{field.name}"
        if dataclasses.is_dataclass(inner):
            yield from settings_in(inner, name)
        elif isinstance(inner, int | float | None) and (kind := NUMBER.search(str(field.type))):
            yield name, kind[1]


def numbers_in(config, section):
    return dict(settings_in(build(config[section], Component, section), section))


def is_taken(config, key, value):
    """False if it is refused, which must be by its key."""
    section = key.partition(".")[0]
    try:
        build(with_settings(config, {key: value})[section], Component, section)
    except InputError as error:
        assert key in str(error)
        return False
    return True


def huge(kind):
    return float("inf") if kind == "float" else 10**20


def test_a_number_that_is_negative_or_none_at_all_is_refused_by_its_key():
    configs = [compose(chosen, {})[0] for chosen in CHOICES]
    cases = [(config, "model") for config in configs]
    cases += [
        ({"task": task}, "task") for task in {repr(c["task"]): c["task"] for c in configs}.values()
    ]
    cases += [({"data": data_config(name)}, "data") for name in options("data")]
    tried = [(config, key) for config, section in cases for key in numbers_in(config, section)]
    assert len(tried) > 400
    taken = {
        (key, str(value))
        for config, key in tried
        for value in (-1, float("nan"), "banana", "", [1])
        if is_taken(config, key, value)
    }
    # These two are checked against the data.
    assert taken == {("data.fold", "-1"), ("data.threshold", "-1"), ("data.threshold", "nan")}


# One model of each base class, and each of FOCoR's stages.
TRAINED = [
    "dkt",
    "sakt",
    "fm",
    "bkt",
    "gbdt",
    "hybrid",
    "live",
    "dgkt",
    "need_gbdt",
    "cseal",
    "cog",
    "focor",
]


@pytest.mark.parametrize(
    "chosen",
    [chosen for chosen in CHOICES if chosen["model"] in TRAINED],
    ids=lambda chosen: "-".join(chosen.values()),
)
def test_a_model_trains_with_every_huge_setting_that_it_takes(chosen):
    config = compose(chosen, {})[0]
    numbers = numbers_in(config, "model")
    settings = {key: value for key, value in QUICKER.items() if key in numbers}
    for key, value in numbers.items():
        if not key.endswith(ENDS) and is_taken(config, key, huge(value)):
            settings[key] = huge(value)
    settings |= TINY[task_of(chosen["model"])] | ONE_EPOCH | chosen
    model = settings.pop("model")
    try:
        ktbench.train(model, settings=settings | {"seed": 10**20})
    except InputError as error:
        assert str(error).startswith("seed=")
        ktbench.train(model, settings=settings)


@pytest.mark.parametrize("model", ["marginal", "need_rule", "popularity", "random_path"])
def test_a_huge_setting_of_a_task_or_its_data_trains_or_is_refused_by_its_key(model):
    settings = TINY[task_of(model)]
    config = compose({"model": model, "data": settings.get("data", "demo")}, {})[0]
    unnamed, named_by = {}, {"data.course_count": "data.limits.courses"}
    for key, kind in (numbers_in(config, "task") | numbers_in(config, "data")).items():
        if key.startswith("data.limits") or key in ("task.audit", "task.dkt_epochs"):
            continue
        try:
            ktbench.train(model, settings=settings | {key: huge(kind)})
        except InputError as error:
            if named_by.get(key, key) not in str(error):
                unnamed[key] = str(error)
    assert unnamed == {}


@pytest.fixture
def _with_no_reading(monkeypatch):
    monkeypatch.setattr(DemoSchool, "load", lambda *_, **__: pytest.fail("The data was read."))


@pytest.mark.usefixtures("_with_no_reading")
@pytest.mark.parametrize(
    "arguments",
    [
        "+trainer.lightning.precision=banana",
        "seed=99999999999999999999",
        "model=gbdt model.leaves=200000",
        "model.hidden_size=1000000",
        "model=cog task.tracer.hidden_size=0",
    ],
)
def test_the_command_refuses_before_it_reads_or_writes(arguments):
    assert arguments.split()[-1].lstrip("+") in refuse("train", *arguments.split())
    assert not list(Path().glob("outputs/*"))


@pytest.mark.usefixtures("_with_no_reading")
def test_so_does_python_for_the_trainers_settings():
    wrong = [(f"trainer.{each.name}", "banana") for each in dataclasses.fields(TrainerSettings)]
    wrong += [("trainer.threads", 10**9), ("trainer.devices", 10**9)]
    lightning = {"precision": 12, "strategy": "banana", "max_time": "soon", "callbacks": "banana"}
    lightning |= {"accumulate_grad_batches": 0, "max_steps": 0, "precison": 16, "logger": 3}
    wrong += [(f"trainer.lightning.{key}", value) for key, value in lightning.items()]
    for key, value in wrong:
        with pytest.raises(InputError, match=key) as refusal:
            ktbench.train(settings={"trainer.lightning.min_epochs": 1, key: value}, out="run")
        assert "min_epochs=" not in str(refusal.value) and not Path("run").exists()


@pytest.mark.parametrize(
    ("chosen", "key"),
    [
        ({"model": "gbdt"}, "model.trees"),
        ({"model": "focor", "classifier": "decision_tree"}, "model.classifier.depth"),
        ({"model": "focor", "classifier": "random_forest"}, "model.classifier.leaf_rows"),
    ],
)
def test_a_huge_limit_still_means_none(chosen, key):
    assert is_taken(compose(chosen, {})[0], key, 10**10)


def test_an_option_that_only_the_data_can_refute_is_named_too():
    settings = TINY["tracing"] | {"trainer.lightning.val_check_interval": 1000}
    with pytest.raises(InputError, match=r"trainer\.lightning\.val_check_interval=1000"):
        ktbench.train(settings=settings)


def test_sizes_that_together_exhaust_the_memory_are_named(monkeypatch):
    import torch

    monkeypatch.setattr(DKT, "build_layers", lambda _: torch.empty(2**58))
    with pytest.raises(RunError, match=r"not enough memory. Lower .*model\.hidden_size=60000"):
        ktbench.train(settings=TINY["tracing"] | {"model.hidden_size": 60000})
