"""Bringing a network's checkpoint of 0.1.0 or 0.2.0 up to date, when its run is resumed."""

from typing import Any

import torch


def migrate_checkpoint(checkpoint: dict[str, Any], module: torch.nn.Module) -> None:
    """Move the averaged weights, in place, to where Lightning's `WeightAveraging` keeps them.

    Those releases kept them in a list, with an entry for each trainable parameter of `module`.
    """
    average = checkpoint["callbacks"]["epochs"].pop("average", None)
    if not (average and average["weights"]):
        return
    trainable = [weight for weight in module.parameters() if weight.requires_grad]
    averaged = dict(zip(trainable, average["weights"], strict=True))
    current = checkpoint["current_model_state"] = checkpoint["state_dict"]
    checkpoint["state_dict"] = {
        name: averaged.get(weight, current[name])
        for name, weight in module.state_dict(keep_vars=True).items()
    }
    checkpoint["averaging_state"] = {"n_averaged": torch.tensor(average["steps"])}
