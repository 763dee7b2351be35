"""The base of every model that is trained by gradient."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional as F

from ktbench.component import Fraction, Range, Rate, SearchRanges, Weight, is_fitted_name
from ktbench.core.model import Model
from ktbench.core.run import Run
from ktbench.errors import InputError, listing
from ktbench.training.batches import Batches
from ktbench.training.callbacks import Validation
from ktbench.training.fitting import fit
from ktbench.training.trainer_options import check_options, is_mixed


class NeuralModel(Model, LightningModule):
    """A subclass's `fit` sets what `build_layers` needs, such as sizes, and then calls `train_on`.

    The weights are saved and loaded with the model.
    """

    largest_seed = 2**64 - 1

    optimizer: Literal["adam", "sgd", "adagrad", "rmsprop"] = "adam"
    lr: Rate = 0.005
    weight_decay: Weight = 0.0
    average_decay: Fraction = 0.98  # of the weights' moving average, which is scored; 0 for none

    search_ranges: ClassVar[SearchRanges] = {
        "lr": Range(0.001, 0.03, log=True),
        "weight_decay": [0.0, 0.01, 0.1],
    }

    def __post_init__(self) -> None:
        LightningModule.__init__(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_current_fx_name":  # Lightning sets it 45 times a step, and torch's way is slow
            vars(self)[name] = value
            return
        # Torch would register the layer, but `self.name` would still give the class's attribute.
        if isinstance(value, nn.Module) and hasattr(type(self), name):
            raise InputError(
                f"{type(self).__name__}.{name} is a setting or a method, which would hide a layer "
                "of that name. Give the layer another."
            )
        super().__setattr__(name, value)

    def check_trainer(self, run: Run) -> None:
        """Refuse, before any work, trainer settings that Lightning would not take."""
        if run.trainer.lightning or run.trainer.tensorboard:
            check_options(run)

    @abstractmethod
    def build_layers(self) -> None:
        """Make the layers from the settings and the fitted attributes."""

    def train_on(
        self,
        run: Run,
        batches: Batches,
        validate: Validation,
        monitor: str = "auc",
    ) -> None:
        """Train fresh layers, and end with the weights of the epoch with the best `monitor`.

        `validate` is `HeldOut` batches, or a function that gives the metrics (for several devices it
        must pickle, as a `partial` does). With none, the last epoch's weights are kept.
        """
        torch.set_num_threads(run.network_threads)
        torch.manual_seed(run.seed)
        self.build_layers()
        fit(self, batches, validate, monitor, self.average_decay, run)
        self.eval()

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        if device.type == "cpu":  # where it was made; Lightning would rebuild it at every step
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    def labels_and_logits(self, batch: Any) -> tuple[Tensor, Tensor]:
        """Labels (rows,) and logits (rows,): all that is needed to train a binary classifier."""
        raise NotImplementedError(
            f"{type(self).__name__} needs labels_and_logits or training_step."
        )

    def training_step(self, batch: Any, batch_idx: int = 0) -> Tensor:
        labels, logits = self.labels_and_logits(batch)
        return F.binary_cross_entropy_with_logits(logits.flatten(), labels.flatten())

    def validation_step(self, batch: Any, batch_idx: int = 0) -> None:
        """Override this to log more. The usual metrics are logged beside yours, as `valid_auc` and so on."""

    def configure_optimizers(self) -> Any:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        if self.optimizer == "adam":
            # In mixed precision, Lightning neither clips nor unscales a fused optimizer's gradients.
            fused = None if is_mixed(self._trainer) else True
            return torch.optim.AdamW(weights, self.lr, weight_decay=self.weight_decay, fused=fused)
        kind = {
            "sgd": torch.optim.SGD,
            "adagrad": torch.optim.Adagrad,
            "rmsprop": torch.optim.RMSprop,
        }
        return kind[self.optimizer](weights, self.lr, weight_decay=self.weight_decay)

    def fitted(self) -> dict[str, Any]:
        parts = {name: part for name, part in self.named_children() if is_fitted_name(name)}
        weights = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        return super().fitted() | parts | {"weights": weights}

    def restore(self, fitted: dict[str, Any]) -> None:
        weights = fitted.pop("weights")
        super().restore(fitted)
        self.build_layers()
        saved = {name: torch.from_numpy(value) for name, value in weights.items()}
        try:
            self.load_state_dict(saved)
        except RuntimeError as error:
            raise InputError(
                f"The saved model has other layers than {type(self).__name__} now builds: "
                f"{_differences(saved, self.state_dict()) or error}. Load it with the code that "
                "trained it, or train again."
            ) from error
        self.eval()


def _differences(saved: dict[str, Tensor], built: dict[str, Tensor]) -> str:
    """How the names and shapes of two sets of weights differ, for a message."""
    found = {
        "it has no": [name for name in built if name not in saved],
        "the class has no": [name for name in saved if name not in built],
        "the shape differs for": [
            name for name in saved if name in built and saved[name].shape != built[name].shape
        ],
    }
    return "; ".join(f"{fault} {listing(names, 4)}" for fault, names in found.items() if names)
