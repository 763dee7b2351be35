"""Lightning's hooks, schedulers, callbacks and loggers work beside ours."""

import threading

import pandas as pd
import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import (
    EarlyStopping,
    ModelCheckpoint,
    RichProgressBar,
    TQDMProgressBar,
)
from pytorch_lightning.loggers import CSVLogger
from torch.nn import functional as F

import ktbench
from ktbench.core.run import Run, TrainerSettings
from ktbench.tracing.models.dkt import DKT
from ktbench.training.callbacks import EpochTracker
from ktbench.training.trainer_options import make_trainer
from tests.support import SMALL_SCHOOL, train

pytestmark = pytest.mark.usefixtures("no_figures")

SETTINGS = {
    "data.learners": 60,
    "data.answers": 30,
    "task.audit": 0,
    "trainer.max_epochs": 6,
    "trainer.patience": None,
}


class Scheduled(DKT):
    """Its rate halves whenever its own validation loss does not halve, and so in every epoch."""

    def validation_step(self, batch, batch_idx):
        loss = F.binary_cross_entropy_with_logits(self(batch), batch.label)
        self.log("own_loss", loss, batch_size=len(batch.label))

    def on_train_epoch_start(self):
        self.log("rate", self.optimizers().param_groups[0]["lr"])

    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimizer, "min", 0.5, 0, threshold=0.5
        )
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": plateau, "monitor": "own_loss"},
        }


class Interrupt(Callback):
    epoch = None

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == self.epoch:
            raise KeyboardInterrupt


@pytest.fixture(scope="module")
def unbroken():
    return ktbench.train(Scheduled(), "demo", SETTINGS)


def test_a_validation_step_logs_and_drives_a_plateau_scheduler(unbroken):
    history = unbroken.history
    assert history["own_loss"].tolist() == pytest.approx(
        history["valid_log_loss"].tolist(), abs=1e-5
    )
    assert history["rate"].tolist() == pytest.approx([0.01, *(0.01 / 2**step for step in range(5))])


def test_a_scheduled_run_resumes_to_the_same_metrics(unbroken, monkeypatch):
    settings = SETTINGS | {"trainer.lightning.callbacks": [Interrupt()]}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Interrupt, "epoch", 3)
        ktbench.train(Scheduled(), "demo", settings, out="run")
    first = pd.read_csv("run/history.csv")
    resumed = ktbench.train(Scheduled(), "demo", settings, out="run")
    assert len(first) == 3 and resumed.history["seconds"][:3].tolist() == first["seconds"].tolist()
    assert resumed.metrics == unbroken.metrics
    for name in ("rate", "train_loss"):
        assert resumed.history[name].tolist() == pytest.approx(unbroken.history[name].tolist())


def test_a_second_fit_follows_the_first_ones_schedule():
    own = {"task.refit": True, "trainer.lightning.callbacks": [EarlyStopping("own_loss")]}
    own["model.lr"] = 0.001  # so that later epochs are better, and the rate falls before the best
    rates = (
        ktbench.train(Scheduled(), "demo", SETTINGS | own)
        .history.groupby("stage")["rate"]
        .agg(list)
    )
    assert len(rates["model.refit"]) > 2
    assert rates["model.refit"] == rates["model"][: len(rates["model.refit"])]


def test_patience_counts_validations_and_no_epoch_repeats_anothers_scores():
    own = {"trainer.lightning.check_val_every_n_epoch": 3, "trainer.patience": 2}
    history = ktbench.train("dkt", "demo", SETTINGS | own).history
    assert history["valid_auc"].notna().tolist() == [False, False, True] * 2


def test_accumulating_gradients_does_not_shrink_the_reported_loss():
    own = {"trainer.max_epochs": 1, "model.lr": 1e-9}  # so that the weights stay as they began
    plain, accumulated = (
        ktbench.train("dkt", "demo", SETTINGS | own | more).history["train_loss"][0]
        for more in ({}, {"trainer.lightning.accumulate_grad_batches": 4})
    )
    assert accumulated == pytest.approx(plain, rel=1e-4)


def test_a_run_that_is_resumed_before_min_epochs_goes_on_to_them(monkeypatch):
    stop = EarlyStopping("train_loss", min_delta=9, patience=1)  # from the second epoch on
    own = {"trainer.lightning.min_epochs": 4, "trainer.lightning.callbacks": [stop, Interrupt()]}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Interrupt, "epoch", 3)
        ktbench.train("dkt", "demo", SETTINGS | own, out="run")
    assert len(ktbench.train("dkt", "demo", SETTINGS | own, out="run").history) == 4


class Averaged(DKT):
    """Works out the moving average of one weight, and notes that weight in each validation hook."""

    def on_train_start(self):
        self.expected, self.seen = None, []

    def on_train_batch_end(self, *_):
        weight = self.recurrent.weight_hh_l0.detach().clone()
        decay = min(self.average_decay, self.global_step / (self.global_step + 4))
        earlier = weight if self.expected is None else self.expected
        self.expected = decay * earlier + (1 - decay) * weight

    def on_validation_start(self):
        self.seen.append(torch.allclose(self.recurrent.weight_hh_l0, self.expected, atol=1e-6))

    on_validation_epoch_end = on_validation_start


@pytest.mark.parametrize("validation", [True, False])
def test_the_moving_average_is_what_is_validated_and_kept(validation):
    own = {"trainer.max_epochs": 1, "task.validation": validation}
    model = Averaged(average_decay=0.6, batch_answers=100)
    model = ktbench.train(model, "demo", SETTINGS | own).predictor.model
    assert model.global_step > 6  # where the decay reaches its limit
    assert model.seen == [True, True] * validation
    assert torch.allclose(model.recurrent.weight_hh_l0, model.expected, atol=1e-6)


def test_the_average_moves_once_for_each_update_and_has_the_last_buffers():
    class Counting(Averaged):
        def build_layers(self):
            super().build_layers()
            self.register_buffer("updates", torch.tensor(0.0))

        def on_train_batch_end(self, *given):
            if self.global_step > self.updates:
                super().on_train_batch_end(*given)
            self.updates.fill_(self.global_step)

    own = {"trainer.max_epochs": 1, "trainer.lightning.accumulate_grad_batches": 2}
    model = Counting(average_decay=0.6, batch_answers=100)
    model = ktbench.train(model, "demo", SETTINGS | own).predictor.model
    assert torch.allclose(model.recurrent.weight_hh_l0, model.expected, atol=1e-6)
    assert model.updates == model.global_step - 1  # the callback comes before the model's hook


def test_a_time_limit_that_allows_no_epoch_is_named():
    with pytest.raises(ktbench.InputError, match="ends training before its first epoch"):
        ktbench.train("dkt", "demo", SETTINGS | {"trainer.lightning.max_time": "00:00:00:00"})


def test_a_model_that_cannot_be_copied_is_told_how_to_train():
    class Locked(DKT):
        def build_layers(self):
            super().build_layers()
            self.lock = threading.Lock()

    with pytest.raises(ktbench.InputError, match="average_decay=0"):
        ktbench.train(Locked(), "demo", SETTINGS)
    ktbench.train(Locked(average_decay=0), "demo", SETTINGS | {"trainer.max_epochs": 1})


def test_a_users_callbacks_and_loggers_work_beside_ours():
    callbacks = [
        EarlyStopping("valid_auc", min_delta=1, patience=2, mode="max"),
        ModelCheckpoint("kept", monitor="valid_log_loss"),
    ]
    logger = CSVLogger("logs")
    lightning = {"trainer.lightning.callbacks": callbacks, "trainer.lightning.logger": logger}
    history = ktbench.train("dkt", "demo", SETTINGS | lightning).history
    assert len(history) == 3
    assert callbacks[1].best_model_score == pytest.approx(history["valid_log_loss"].min())
    logged = pd.read_csv(f"{logger.log_dir}/metrics.csv")
    for name in ("valid_auc", "train_loss"):
        assert logged[name].dropna().tolist() == pytest.approx(history[name].tolist())


@pytest.mark.parametrize("on_a_terminal", [False, True])
def test_the_progress_bar_can_be_turned_off_or_replaced(on_a_terminal):
    def bar(**options):
        run = Run(trainer=TrainerSettings(lightning=options), show_progress=on_a_terminal)
        return make_trainer(EpochTracker(run, None)).progress_bar_callback

    own = TQDMProgressBar()
    assert isinstance(bar(), RichProgressBar) == on_a_terminal
    assert bar(enable_progress_bar=False) is None and bar(callbacks=[own]) is own


def test_a_callback_can_be_named_on_the_command_line():
    stop = "{_target_:pytorch_lightning.callbacks.EarlyStopping,monitor:train_loss,min_delta:1,patience:1}"
    train("run", *SMALL_SCHOOL, "trainer.patience=null", f"+trainer.lightning.callbacks=[{stop}]")
    assert len(pd.read_csv("run/history.csv")) == 2
