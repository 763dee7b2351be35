"""Training in another precision than float32. A trained model is always float32, and scores in it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from pytorch_lightning import Trainer
from torch import Tensor, nn

from ktbench.errors import InputError, warn


def check_precision(trainer: Trainer, asked: object) -> None:
    if trainer.precision in ("bf16-true", "16-true"):
        raise InputError(
            f"trainer.lightning.precision={trainer.precision} is not supported: weights of 16 bits "
            "lose small updates, and so does their moving average. Use bf16-mixed."
        )
    if str(asked) in ("16", "16-mixed") and trainer.precision == "bf16-mixed":
        warn("Lightning has no 16-mixed on a CPU, so training is in bf16-mixed.")


def is_mixed(trainer: Trainer | None) -> bool:
    return trainer is not None and trainer.precision.endswith("-mixed")


@contextmanager
def in_precision(module: nn.Module, trainer: Trainer) -> Iterator[None]:
    """Ready the module for the trainer's precision, and afterwards leave it in float32."""
    with ExitStack() as stack:
        if trainer.precision == "64-true":
            module.double()  # Lightning would do so only after loading a checkpoint, and so round it
            stack.callback(module.float)
        if is_mixed(trainer) and trainer.strategy.root_device.type == "cpu":
            for layer in module.modules():
                if isinstance(layer, nn.LSTM):  # most CPUs have no kernel for it in 16 bits
                    _keep_in_float32(layer, stack)
        yield


def _keep_in_float32(layer: nn.Module, stack: ExitStack) -> None:
    without_autocast = ExitStack()

    def before(_: nn.Module, inputs: Any) -> Any:
        without_autocast.enter_context(torch.autocast("cpu", enabled=False))
        return _as_float32(inputs)

    stack.enter_context(layer.register_forward_pre_hook(before))
    stack.enter_context(
        layer.register_forward_hook(lambda *_: without_autocast.close(), always_call=True)
    )


def _as_float32(value: Any) -> Any:
    if isinstance(value, nn.utils.rnn.PackedSequence | Tensor):
        return value.float()
    return tuple(map(_as_float32, value)) if isinstance(value, tuple | list) else value
