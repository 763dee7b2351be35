"""What the models of all tasks have in common."""

from abc import ABC
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ktbench.component import Component
from ktbench.errors import InputError
from ktbench.evaluation.panels import Panel
from ktbench.machine import one_torch_thread


class Model(Component, ABC):
    """A model only fits and predicts. Each task has a subclass that adds those two methods."""

    task_name: ClassVar[str] = "tracing"
    trainer_defaults: ClassVar[dict[str, Any]] = {}  # the `trainer.*` settings that it prefers

    def tables(self) -> dict[str, pd.DataFrame]:
        """What people read from the fitted model, by file name, under the user's own names."""
        return {}

    def panels(self) -> list[Panel]:
        """The model's own figures for the report."""
        return []


def predicted(model: Any, *inputs: Any) -> np.ndarray:
    """`model.predict(*inputs)` as an array, with a number for each row of the last input."""
    with one_torch_thread():
        values = model.predict(*inputs)
    if hasattr(values, "detach"):  # a tensor
        values = values.detach().cpu().float()
    try:
        array = np.asarray(values)
        array = array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{type(model).__name__}.predict must return numbers: {error}") from error
    return one_each(array, len(inputs[-1]), f"{type(model).__name__}.predict")


def one_each(values: Any, count: int, source: str) -> Any:
    """An array or a tensor of shape (count,), from that or from a column. `source` made it."""
    shape = tuple(getattr(values, "shape", ["no array"]))
    is_lone_number = shape == () and count == 1
    if shape not in ((count,), (count, 1)) and not is_lone_number:
        raise InputError(
            f"{source} must return one number for each of the {count:,} rows that it is asked about, "
            f"and returned the shape {shape}."
        )
    return values.reshape(count)


def name_of(model: Model) -> str:
    """What results call a model that was given as an object."""
    package, _, module = type(model).__module__.rpartition(".")
    is_built_in = package.startswith("ktbench.")  # and so named as its module and its YAML are
    return module if is_built_in else type(model).__name__
