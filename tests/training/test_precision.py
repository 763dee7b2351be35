"""Training in other precisions than float32."""

from collections import defaultdict

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.plugins import MixedPrecision
from torch.utils._python_dispatch import TorchDispatchMode

import ktbench
from ktbench.component import find_class
from ktbench.config_files import group_config, options
from ktbench.core.model import Model
from ktbench.training.neural import NeuralModel
from tests.contract.models import task_of

pytestmark = pytest.mark.usefixtures("no_figures")

BRIEF = {"trainer.max_epochs": 1, "trainer.gradient_clip_val": 5.0, "test": False}
SCHOOL = {"data.learners": 20, "data.answers": 12, "task.audit": 0}
KSS = {"data": "kss", "task.dkt_epochs": 1, "task.steps": 4, "data.logged_steps": 5}
KSS |= {f"data.{part}_learners": 20 for part in ("logged", "train", "valid", "test")}
CLASSES = {
    name: find_class(group_config("model", name)["_target_"], Model) for name in options("model")
}
ONE_OF_EACH_BASE = ["dkt", "fm", "dgkt", "cseal", "gru4rec", "focor"]
OTHER_NETWORKS = {
    cls: name
    for name, cls in CLASSES.items()
    if issubclass(cls, NeuralModel) and cls not in map(CLASSES.get, ONE_OF_EACH_BASE)
}.values()


class Operations(TorchDispatchMode):
    """Notes the type of what each of torch's operations returns, whichever layer calls it."""

    def __init__(self):
        super().__init__()
        self.types = defaultdict(set)

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        output = operation(*arguments, **named or {})
        if isinstance(output, torch.Tensor):
            self.types[operation.overloadpacket.__name__].add(output.dtype)
        return output


class Watcher(Callback):
    """Watches the first step's forward pass, and stops the run before an epoch."""

    stop_at = loss_type = None

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == self.stop_at:
            raise KeyboardInterrupt

    def on_train_start(self, trainer, module):
        def first_step(*arguments):
            del module.training_step
            with Operations() as operations:
                loss = module.training_step(*arguments)
            self.products = operations.types["mm"] | operations.types["addmm"]
            self.loss_type, self.autocast = loss.dtype, torch.is_autocast_enabled("cpu")
            return loss

        module.training_step = first_step


def trained(model, precision, settings, out=None):
    lightning = {"precision": precision, "callbacks": [watcher := Watcher()]}
    return ktbench.train(model, None, settings | {"trainer.lightning": lightning}, out=out), watcher


def small(model):
    if model == "focor":
        return {"classifier": "dnn", "selector": "none", "data.learners": 100}
    if task_of(model) == "paths":
        own = {"model.epoch_updates": 3, "model.batch_episodes": 8} if model != "gru4rec" else {}
        return KSS | own
    return {"data.learners": 80, "data.answers": 60} if task_of(model) == "need" else SCHOOL


@pytest.mark.parametrize(
    "model, precision",
    [(model, "bf16-mixed") for model in (*ONE_OF_EACH_BASE, *OTHER_NETWORKS)]
    + [(model, "64-true") for model in ONE_OF_EACH_BASE],
)
def test_every_network_trains_in_it(model, precision):
    result, watcher = trained(model, precision, BRIEF | small(model))
    assert np.isfinite(result.history["train_loss"].dropna().iloc[-1])
    if precision == "64-true":
        assert watcher.loss_type == torch.float64 and watcher.products <= {torch.float64}
        return
    assert watcher.autocast and watcher.loss_type == torch.float32
    # dkt and fm have no matrix product for autocast to narrow, other than in an LSTM.
    has_products = model != "dkt" and not issubclass(CLASSES[model], CLASSES["fm"])
    assert (torch.bfloat16 in watcher.products) == has_products


@pytest.mark.parametrize("precision", ["bf16-mixed", "64-true"])
def test_a_run_resumes_passes_the_audit_and_loads_in_float32(precision, monkeypatch):
    settings = SCHOOL | {"trainer.max_epochs": 3, "trainer.patience": None, "task.audit": 20}
    unbroken, _ = trained("hybrid", precision, settings)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Watcher, "stop_at", 1)
        trained("hybrid", precision, settings, "run")
    resumed, _ = trained("hybrid", precision, settings, "run")
    assert resumed.history["train_loss"].tolist() == pytest.approx(
        unbroken.history["train_loss"].tolist(), abs=1e-12
    )
    assert resumed.metrics["test"] == unbroken.metrics["test"] and not resumed.metrics["leaks"]
    log = ktbench.read("demo", {"data.learners": 5})
    loaded = ktbench.load("run")
    assert loaded.predict(log).equals(unbroken.predictor.predict(log))
    assert {each.dtype for each in unbroken.predictor.model.parameters()} == {torch.float32}


def test_a_prior_keeps_its_weight_when_gradients_are_scaled():
    """16-mixed scales the gradients on a GPU. Given as a plugin, it does so on a CPU too."""
    settings = SCHOOL | {"trainer.max_epochs": 3, "model.l2": 50.0, "test": False}
    plugin = {"trainer.lightning.plugins": MixedPrecision("16-mixed", "cpu")}
    plain, scaled = (ktbench.train("fm", None, settings | own) for own in ({}, plugin))
    assert torch.allclose(plain.predictor.model.linear, scaled.predictor.model.linear, atol=1e-3)


def test_a_cpu_says_that_it_has_no_16_mixed(caplog):
    trained("dkt", "16-mixed", BRIEF | SCHOOL)
    assert "training is in bf16-mixed" in caplog.text


@pytest.mark.parametrize("precision", ["bf16-true", "16-true"])
def test_weights_of_16_bits_are_refused(precision):
    with pytest.raises(ktbench.InputError, match=f"trainer.lightning.precision={precision}"):
        trained("dkt", precision, BRIEF | SCHOOL)
