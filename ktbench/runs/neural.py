"""The base of every model that is trained by gradient."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from pytorch_lightning import LightningModule

from ktbench.component import Fraction, is_fitted_name
from ktbench.runs.batches import Batches
from ktbench.runs.fitting import fit
from ktbench.runs.metrics import Metrics
from ktbench.runs.run import Run
from ktbench.runs.task import Model


class NeuralModel(Model, LightningModule):
    """A subclass fits what sizes its layers, then calls `train_on`. Its weights are saved for it."""

    optimizer: Literal["adam", "sgd", "adagrad", "rmsprop"]
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    average_decay: Fraction  # of the moving average of the weights that is scored; 0 for none

    def __post_init__(self) -> None:
        LightningModule.__init__(self)

    @abstractmethod
    def build_layers(self) -> None:
        """Make the layers from the settings and the fitted attributes."""

    def train_on(
        self,
        run: Run,
        batches: Batches,
        validate: Callable[[], Metrics] | None,
        monitor: str = "auc",
    ) -> None:
        """Train fresh layers, and end with the weights of the epoch with the best `monitor`.

        With no `validate`, the last epoch's. For several devices it must pickle, as a `partial` does.
        """
        torch.set_num_threads(run.threads)
        torch.manual_seed(run.seed)
        self.build_layers()
        fit(self, batches, validate, monitor, self.average_decay, run)
        self.eval()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        if self.optimizer == "adam":
            return torch.optim.AdamW(weights, self.lr, weight_decay=self.weight_decay, fused=True)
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
        self.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
        self.eval()
